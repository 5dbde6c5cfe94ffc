"""Independent computations in exact rationals."""

from collections import defaultdict
from fractions import Fraction
from math import comb


def compute_count_cdf(count, n, rate, population=None):
    if population is None:
        return sum(comb(n, j) * rate**j * (1 - rate) ** (n - j) for j in range(min(count, n) + 1))
    success_count = int(rate * population)
    combination_count = sum(
        comb(success_count, j) * comb(population - success_count, n - j) for j in range(min(count, n) + 1)
    )
    return Fraction(combination_count, comb(population, n))


def evaluate_table(guarantee, rate, population=None):
    """Return the pass probability at `rate` and the expected length, from `guarantee.boundary` alone."""
    table = {int(row.at): row.count for row in guarantee.boundary}
    distribution, pass_probability, length = {0: Fraction(1)}, Fraction(0), Fraction(0)
    for step in range(1, max(table) + 1):
        length += sum(distribution.values())
        next_distribution = defaultdict(Fraction)
        for count, probability in distribution.items():
            success_probability = rate if population is None else (rate * population - count) / (population - step + 1)
            next_distribution[count + 1] += probability * success_probability
            next_distribution[count] += probability * (1 - success_probability)
        distribution = {}
        for count, probability in next_distribution.items():
            if step in table and (count <= table[step] if guarantee.side == "upper" else count >= table[step]):
                pass_probability += probability
            elif probability:
                distribution[count] = probability
    return pass_probability, length


def compute_max_pass_probability(is_passing, n, values, transitions):
    """Maximize the probability of `is_passing` over adaptive choices among `transitions` on `values`."""
    memo = {}

    def compute_value(step, total):
        if step and is_passing(step, total):
            return Fraction(1)
        if step < n and (step, total) not in memo:
            next_values = [compute_value(step + 1, total + value) for value in values]
            memo[step, total] = max(
                sum(p * next_value for p, next_value in zip(transition, next_values, strict=True))
                for transition in transitions
            )
        return memo.get((step, total), Fraction(0))

    return compute_value(0, Fraction(0))
