"""Failure probabilities by plain enumeration in exact rationals, sharing nothing with the product."""

from fractions import Fraction
from math import comb

PERTURBATION = Fraction(1, 10**30)


def is_failure(average, mean, epsilon, side):
    too_low, too_high = mean - average > epsilon, average - mean > epsilon
    return {"upper": too_low, "lower": too_high, "both": too_low or too_high}[side]


def compute_binomial_failure(n, rate, epsilon, side):
    hit, miss = rate.numerator, rate.denominator - rate.numerator
    counts = (k for k in range(n + 1) if is_failure(Fraction(k, n), rate, epsilon, side))
    return Fraction(sum(comb(n, k) * hit**k * miss ** (n - k) for k in counts), rate.denominator**n)


def maximize_binomial_failure(n, epsilon, side, max_distance=Fraction(1, 2)):
    """Both sides of every jump and a grid between them, for rates within `edge` of 0 or 1."""
    jumps = [Fraction(j, n) + sign * epsilon for j in range(n + 1) for sign in (-1, 1)]
    rates = [jump + offset for jump in jumps for offset in (-PERTURBATION, PERTURBATION)] + [
        Fraction(i, 37) for i in range(38)
    ]
    return max(
        compute_binomial_failure(n, rate, epsilon, side)
        for rate in [*rates, max_distance, 1 - max_distance]
        if 0 <= min(rate, 1 - rate) <= max_distance
    )


def maximize_hypergeometric_failure(n, population, epsilon, side):
    def count_failing_samples(ones):
        counts = (k for k in range(n + 1) if is_failure(Fraction(k, n), Fraction(ones, population), epsilon, side))
        return sum(comb(ones, k) * comb(population - ones, n - k) for k in counts)

    return Fraction(max(map(count_failing_samples, range(population + 1))), comb(population, n))


def maximize_adaptive_failure(n, mean, get_radius, side, points=8):
    """The maximum failure probability over adaptive two-point steps on a grid in [0, 1], all of one mean."""
    target = mean * points
    actions = [((int(target), 1.0),)] if target.denominator == 1 else []
    for low in range(points + 1):
        for high in range(points + 1):
            if low < target < high:
                up = float((target - low) / (high - low))
                actions.append(((low, 1 - up), (high, up)))
    values = [0.0] * (n * points + 1)
    for step in range(n, 0, -1):
        radius = get_radius(step)
        for total in range(step * points + 1):
            if radius is not None and is_failure(Fraction(total, step * points), mean, radius, side):
                values[total] = 1.0
        values = [
            max(sum(probability * values[total + increment] for increment, probability in action) for action in actions)
            for total in range((step - 1) * points + 1)
        ]
    return values[0]
