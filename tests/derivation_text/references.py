"""Reference computations for the derivations about sums, written from the definitions."""

from collections import defaultdict
from fractions import Fraction
from functools import cache

from mpmath import binomial, erfc, exp, factorial, inf, log, mpf, npdf, quad, sqrt

from tests.derivation_text.printed import assert_prints, read_number


def convert_to_mpf(value):
    return mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else mpf(value)


def read_mpf(text, after):
    return convert_to_mpf(read_number(text, after))


def assert_prints_all(text, *values, min_digits=10, rel=0, **values_by_symbol):
    """Assert that `text` prints each of `values`, and `symbol = value` for each of `values_by_symbol`."""
    __tracebackhide__ = True
    for value in values:
        assert_prints(text, value, min_digits=min_digits, rel=rel)
    for symbol, value in values_by_symbol.items():
        assert_prints(text, value, after=f"{symbol} =", min_digits=min_digits, rel=rel)


def compute_normal_tail(z_score):
    return erfc(z_score / sqrt(2)) / 2


def compute_normal_partial_moment(order, knot):
    return quad(lambda z: (z - knot) ** order * npdf(z), [knot, knot + 4, inf])


def compute_binomial_pmf(trial_count, probability):
    probability = convert_to_mpf(probability)
    return [
        binomial(trial_count, count) * probability**count * (1 - probability) ** (trial_count - count)
        for count in range(trial_count + 1)
    ]


def compute_poisson_pmf(mean, length=250):
    return [exp(-mean) * mpf(mean) ** count / factorial(count) for count in range(length)]


def compute_two_point_cumulant(decrement, increment, rate):
    """Return ln E exp(`rate` D) for the D of mean zero on {-`decrement`, `increment`}."""
    total = decrement * exp(rate * increment) + increment * exp(-rate * decrement)
    return log(total / (decrement + increment))


def compute_crossing_probabilities(pmf, step_count, level, two_sided=False):
    """Return P(S_j >= `level` for some j <= k) for k = 0..`step_count`. `pmf` maps integers to floats."""
    surviving, probabilities = {0: 1.0}, [0.0]
    for _ in range(step_count):
        successors, absorbed = defaultdict(float), 0.0
        for total, mass in surviving.items():
            for value, probability in pmf.items():
                if (abs(total + value) if two_sided else total + value) >= level:
                    absorbed += mass * probability
                else:
                    successors[total + value] += mass * probability
        surviving = successors
        probabilities.append(probabilities[-1] + absorbed)
    return probabilities


def compute_truncated_crossing_probability(decrement, increment, step_count, level):
    """Return P(max S >= `level`) for two-point steps of mean zero that never overshoot `level`."""

    @cache
    def compute_probability(distance, remaining_count):
        if distance <= 0 or remaining_count == 0:
            return Fraction(distance <= 0)
        jump = min(distance, increment)
        return (
            decrement * compute_probability(distance - jump, remaining_count - 1)
            + jump * compute_probability(distance + decrement, remaining_count - 1)
        ) / (decrement + jump)

    return compute_probability(Fraction(level), step_count)


def compute_tilted_tail_bound(pmf, step_count, level):
    """Return the Berry–Esseen lower bound on P(S_n > `level`) under the tilt whose mean is `level`."""
    rate = mpf(0)
    for _ in range(8):
        mgf = sum(probability * exp(rate * value) for value, probability in pmf)
        tilted = [(value, probability * exp(rate * value) / mgf) for value, probability in pmf]
        mean = sum(value * probability for value, probability in tilted)
        variance, third_moment = (
            step_count * sum(abs(value - mean) ** order * probability for value, probability in tilted)
            for order in (2, 3)
        )
        rate += (level - step_count * mean) / variance
    normal_term = quad(lambda z: exp(-rate * sqrt(variance) * z) * npdf(z), [0, 4, inf])
    return mgf**step_count * exp(-rate * level) * (normal_term - mpf("1.12") * third_moment / variance**1.5)
