from fractions import Fraction
from math import comb

import mpmath
import pytest

from tailcert.methods.confidence_intervals.procedure import Counts, Design
from tests.methods.confidence_intervals.helpers import compute_limit

BINARY_DESIGN = Design("iid", binary=True)


def test_clopper_pearson_matches_the_beta_quantiles():
    with mpmath.workdps(30):
        expected = mpmath.findroot(lambda p: mpmath.betainc(5, 96, 0, p, regularized=True) - 0.05, 0.02)
    actual = compute_limit("clopper-pearson", Counts(100, 5), "1/20", BINARY_DESIGN)
    assert 0 <= expected - mpmath.mpf(actual.numerator) / actual.denominator < 1e-13


@pytest.mark.parametrize("n", [1, 20, 10**6, 10**12])
@pytest.mark.parametrize("delta", [Fraction(1, 20), Fraction(1, 10**300)])
def test_no_events_give_the_closed_form(n, delta):
    upper = 1 - compute_limit("clopper-pearson", Counts(n, n), delta, BINARY_DESIGN)
    with mpmath.workdps(60):
        expected = -mpmath.expm1(mpmath.log(mpmath.mpf(delta.numerator) / delta.denominator) / n)
        assert expected <= mpmath.mpf(upper.numerator) / upper.denominator <= expected * (1 + 1e-10)
    assert compute_limit("clopper-pearson", Counts(n, 0), delta, BINARY_DESIGN) == 0


def test_clopper_pearson_miss_probability_attains_delta():
    n, delta = 12, Fraction(1, 10)
    limits = [compute_limit("clopper-pearson", Counts(n, k), delta, BINARY_DESIGN) for k in range(n + 1)]
    # The miss probability is largest just below a limit.
    for rate in limits[1:]:
        miss_probability = sum(comb(n, k) * rate**k * (1 - rate) ** (n - k) for k in range(n + 1) if limits[k] >= rate)
        assert delta - Fraction(1, 10**9) < miss_probability <= delta


def test_hypergeometric_limit_is_the_smallest_count_not_rejected():
    population, n, delta = 30, 9, Fraction(1, 10)
    design = Design("without-replacement", binary=True, population=population)

    def compute_tail(k, successes):
        sample_count = sum(comb(successes, j) * comb(population - successes, n - j) for j in range(k, n + 1))
        return Fraction(sample_count, comb(population, n))

    for k in range(n + 1):
        expected_count = min(successes for successes in range(population + 1) if compute_tail(k, successes) > delta)
        assert compute_limit("hypergeometric-interval", Counts(n, k), delta, design) == Fraction(
            expected_count, population
        )


def test_census_gives_the_exact_proportion():
    design = Design("without-replacement", binary=True, population=40)
    assert compute_limit("hypergeometric-interval", Counts(40, 7), "1/20", design) == Fraction(7, 40)
