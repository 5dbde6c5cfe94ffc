import random
from fractions import Fraction
from math import comb, isqrt

import mpmath
import pytest

from tailcert.numerics import tails
from tailcert.numerics.balls import get_lower_bound, get_upper_bound, to_ball


def is_tight_enclosure(enclosure, reference, accuracy=1e-9):
    with mpmath.workdps(80):
        low, high = (
            mpmath.mpf(end.numerator) / end.denominator
            for end in (get_lower_bound(enclosure), get_upper_bound(enclosure))
        )
        slack = reference * mpmath.mpf(10) ** -45
        return low - slack <= reference <= high + slack and high - low <= accuracy * reference


def test_small_binomial_tails_are_exact():
    for p in (Fraction(0), Fraction(1, 20), Fraction(1, 2), Fraction(5, 7), Fraction(1)):
        for n in (0, 1, 7, 12):
            masses = [comb(n, j) * p**j * (1 - p) ** (n - j) for j in range(n + 1)]
            assert [tails.compute_binomial_pmf(j, n, p) for j in range(n + 1)] == masses
            for k in range(-1, n + 2):
                assert tails.compute_binomial_cdf(k, n, p) == sum(masses[: k + 1])
                assert tails.compute_binomial_upper_tail(k, n, p) == sum(masses[max(k, 0) :])


def test_small_hypergeometric_tails_are_exact():
    population = 9
    for successes in range(population + 1):
        for n in range(population + 1):
            subset_counts = [comb(successes, j) * comb(population - successes, n - j) for j in range(n + 1)]
            masses = [Fraction(count, comb(population, n)) for count in subset_counts]
            assert [tails.compute_hypergeometric_pmf(j, n, successes, population) for j in range(n + 1)] == masses
            for k in range(-1, n + 2):
                assert tails.compute_hypergeometric_cdf(k, n, successes, population) == sum(masses[: k + 1])
                assert tails.compute_hypergeometric_upper_tail(k, n, successes, population) == sum(masses[max(k, 0) :])


@pytest.mark.parametrize("seed", range(8))
def test_balls_enclose_exact_sums(seed):
    generator = random.Random(seed)
    n, tenths = generator.randint(1500, 2500), generator.randint(1, 9)
    k = max(0, n * tenths // 10 + generator.randint(-12, 2) * isqrt(n) // 3)
    total = sum(comb(n, j) * tenths**j * (10 - tenths) ** (n - j) for j in range(k + 1))
    assert to_ball(tails.compute_binomial_cdf(k, n, Fraction(tenths, 10))).overlaps(to_ball(Fraction(total, 10**n)))
    successes = 600 * tenths
    total = sum(comb(successes, j) * comb(6000 - successes, n - j) for j in range(k + 1))
    actual = to_ball(tails.compute_hypergeometric_cdf(k, n, successes, 6000))
    assert actual.overlaps(to_ball(Fraction(total, comb(6000, n))))
    assert actual.rel_accuracy_bits() > 38


@pytest.mark.parametrize("deviations", [-36, -7, -2, 0])
@pytest.mark.parametrize("n", [10**5, 10**9, 10**12])
def test_large_binomial_tails_match_the_beta_integral(n, deviations):
    k = n // 5 + deviations * 2 * isqrt(n) // 5
    with mpmath.workdps(70):
        constant = mpmath.loggamma(n + 1) - mpmath.loggamma(k + 1) - mpmath.loggamma(n - k)
        start, unit = mpmath.mpf(1) / 5, mpmath.mpf(0.4) / mpmath.sqrt(n)

        def compute_log_density(t):
            return constant + k * mpmath.log(t) + (n - k - 1) * mpmath.log(1 - t)

        knots = [start + unit * z for z in (0, 0.25, 1, 3, 8, 20)]
        reference = mpmath.quad(lambda t: mpmath.exp(compute_log_density(t) - compute_log_density(start)), knots)
        reference *= mpmath.exp(compute_log_density(start))
    assert is_tight_enclosure(tails.compute_binomial_cdf(k, n, Fraction(1, 5)), reference)


@pytest.mark.parametrize(("k", "rate"), [(23, 10), (3, 10), (200, 3), (9000, 10**4), (10**4 + 300, 10**4)])
def test_poisson_tails_match_the_gamma_function(k, rate):
    with mpmath.workdps(70):
        upper_tail = mpmath.gammainc(k, 0, rate, regularized=True)
        lower_tail = mpmath.gammainc(k + 1, rate, mpmath.inf, regularized=True)
    assert is_tight_enclosure(tails.compute_poisson_upper_tail(k, Fraction(rate)), upper_tail)
    assert is_tight_enclosure(tails.compute_poisson_cdf(k, Fraction(rate)), lower_tail)
