from fractions import Fraction
from itertools import combinations_with_replacement
from math import factorial, prod

import numpy as np
import pytest
from scipy.special import betaincinv

from tailcert.methods.confidence_intervals.procedure import Counts, Design
from tests.methods.confidence_intervals.helpers import compute_limit

IID_DESIGN = Design("iid")


def compute_dirichlet_cdf(values, level):
    """Return P(weighted average < `level`) by a recursion on competing exponentials, exact on rationals."""
    knots = [0, *values]
    gains, losses = [level - x for x in knots if x < level], [x - level for x in knots if x > level]
    row = [0] * (len(losses) + 1)
    for gain in gains:
        row[0] = 1
        for j, loss in enumerate(losses, 1):
            row[j] = (gain * row[j - 1] + loss * row[j]) / (gain + loss)
    return row[-1]


@pytest.mark.parametrize("seed", range(12))
def test_limit_is_a_tight_lower_bound_on_the_quantile(seed):
    generator = np.random.default_rng(seed)
    values = np.round(generator.beta(*generator.choice([0.3, 1, 20], 2), size=generator.integers(2, 16)), 3)
    delta = Fraction(generator.choice(["1/20", "1/2", "1/10000"]))
    limit, exact = compute_limit("gaffke", values, delta, IID_DESIGN), [Fraction(value) for value in values]
    assert compute_dirichlet_cdf(exact, limit) <= delta < compute_dirichlet_cdf(exact, limit + Fraction(1, 10**6))


@pytest.mark.parametrize("shape", [(0.4, 3), (3, 0.1), (400, 2)])
def test_merged_knots_give_nearly_the_exact_quantile(shape):
    values = np.random.default_rng(0).beta(*shape, 2000)
    limit = float(compute_limit("gaffke", values, "1/40", IID_DESIGN))
    assert 0.02499 < compute_dirichlet_cdf(values.tolist(), limit) <= 0.025


@pytest.mark.parametrize(("n", "events"), [(1, 1), (100, 5), (10**7, 3), (10**7, 10**7 - 3), (10**6, 400_000)])
def test_limit_equals_clopper_pearson_on_binary_data(n, events):
    exact = betaincinv(events, n - events + 1, 0.05)
    actual = float(compute_limit("gaffke", Counts(n, events), "1/20", IID_DESIGN))
    assert -1e-12 < exact - actual < 1e-5 * min(exact, 1 - exact)


def test_all_zeros_give_a_limit_of_zero():
    assert compute_limit("gaffke", np.zeros(5), "1/20", IID_DESIGN) == 0


def test_coverage_by_enumeration():
    support, n, delta = (0, Fraction(3, 10), 1), 5, Fraction(1, 5)
    samples = list(combinations_with_replacement(range(3), n))
    limits = [compute_limit("gaffke", [support[i] for i in sample], delta, IID_DESIGN) for sample in samples]
    for a, b in combinations_with_replacement(range(11), 2):
        distribution = (Fraction(a, 10), Fraction(b - a, 10), Fraction(10 - b, 10))
        mean = sum(value * probability for value, probability in zip(support, distribution, strict=True))
        miss_probability = sum(
            factorial(n) * prod(distribution[i] ** sample.count(i) / factorial(sample.count(i)) for i in range(3))
            for sample, limit in zip(samples, limits, strict=True)
            if limit > mean
        )
        assert miss_probability <= delta
