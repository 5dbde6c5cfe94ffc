"""Proved masses and tails of the binomial, hypergeometric, Poisson and normal distributions.

Small binomial and hypergeometric cases are exact rationals, so that a tie with δ is decided. All others
are balls with good relative accuracy, however far out the tail is: the smaller tail is its first mass
times a sum of products of ratios, and the larger tail is one minus the smaller.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, fmpz

from tailcert.numerics.balls import ProvedValue, to_ball

_MAX_EXACT_BITS = 4096  # of the common denominator
_BALL_TERMS = 48
_MAX_CHUNK_SIZE = 2**14
_ROUNDINGS_PER_TERM = 8
_MIN_ACCURACY_BITS = 60
# Within this many standard deviations of the mean, flint's beta function is faster than a very long sum.
_MAX_BETA_DEVIATIONS = 6

# The ratio of term j + 1 to term j of a tail, apart from a constant factor, as a numerator and a denominator.
# It takes an integer or an array of floats, in which sums of integers under 2^53 are exact.
_Ratio = Callable[[Any], tuple[Any, Any]]


def compute_binomial_pmf(k: int, n: int, p: Fraction) -> ProvedValue:
    if not 0 <= k <= n:
        return Fraction(0)
    if p in (0, 1):
        return Fraction(k == n * p)
    if n * p.denominator.bit_length() <= _MAX_EXACT_BITS:
        return math.comb(n, k) * p**k * (1 - p) ** (n - k)
    return (_enclose_log_comb(n, k) + k * to_ball(p).log() + (n - k) * to_ball(1 - p).log()).exp()


def compute_binomial_cdf(k: int, n: int, p: Fraction) -> ProvedValue:
    if k < 0 or k >= n:
        return Fraction(k >= 0)
    if p in (0, 1):
        return 1 - Fraction(p)
    if 2 * p == 1 and 2 * k + 1 == n:
        return Fraction(1, 2)
    if k > n * p:
        return 1 - compute_binomial_cdf(n - k - 1, n, 1 - p)
    if n * p.denominator.bit_length() <= _MAX_EXACT_BITS:
        p_weight, q_weight = p.numerator, p.denominator - p.numerator
        total = _sum_integer_series(fmpz(q_weight) ** n, k, lambda j: ((n - j) * p_weight, (j + 1) * q_weight))
        return Fraction(total, p.denominator**n)
    variance = n * p * (1 - p)
    if variance > 10**9 and (k - n * p) ** 2 < _MAX_BETA_DEVIATIONS**2 * variance:
        tail: arb = to_ball(1 - p).beta_lower(n - k, k + 1, regularized=True)
        if tail.rel_accuracy_bits() >= _MIN_ACCURACY_BITS:
            return tail
    series = _sum_series(lambda j: (k - j, n - k + 1 + j), (1 - p) / p, k)
    return to_ball(compute_binomial_pmf(k, n, p)) * series


def compute_binomial_upper_tail(k: int, n: int, p: Fraction) -> ProvedValue:
    return compute_binomial_cdf(n - k, n, 1 - p)


def compute_hypergeometric_pmf(k: int, n: int, successes: int, population: int) -> ProvedValue:
    """Return the probability of `k` successes in `n` draws from `population` items with `successes`."""
    n, successes = sorted((n, successes))
    if not max(0, n + successes - population) <= k <= n:
        return Fraction(0)
    if min(n, population - n) * population.bit_length() <= _MAX_EXACT_BITS:
        subset_count = math.comb(successes, k) * math.comb(population - successes, n - k)
        return Fraction(subset_count, math.comb(population, n))
    log_count = _enclose_log_comb(successes, k) + _enclose_log_comb(population - successes, n - k)
    return (log_count - _enclose_log_comb(population, n)).exp()


def compute_hypergeometric_cdf(k: int, n: int, successes: int, population: int) -> ProvedValue:
    n, successes = sorted((n, successes))
    if n + successes > population:  # count the undrawn failures, which are fewer
        surplus = n + successes - population
        return compute_hypergeometric_cdf(k - surplus, population - n, population - successes, population)
    if k < 0 or k >= n:
        return Fraction(k >= 0)
    if k * population > n * successes:
        return 1 - compute_hypergeometric_cdf(n - k - 1, n, population - successes, population)
    offset = population - successes - n
    if n * population.bit_length() <= _MAX_EXACT_BITS:
        first = fmpz(math.comb(population - successes, n))
        subset_count = _sum_integer_series(first, k, lambda j: ((n - j) * (successes - j), (j + 1) * (offset + j + 1)))
        return Fraction(subset_count, math.comb(population, n))
    return to_ball(compute_hypergeometric_pmf(k, n, successes, population)) * _sum_series(
        lambda j: ((k - j) * (offset + k - j), (n - k + 1 + j) * (successes - k + 1 + j)), Fraction(1), k
    )


def compute_hypergeometric_upper_tail(k: int, n: int, successes: int, population: int) -> ProvedValue:
    return compute_hypergeometric_cdf(n - k, n, population - successes, population)


def compute_poisson_pmf(k: int, rate: Fraction) -> ProvedValue:
    if k < 0 or rate == 0:
        return Fraction(k == 0)
    return (k * to_ball(rate).log() - to_ball(rate) - arb(k + 1).lgamma()).exp()


def compute_poisson_cdf(k: int, rate: Fraction) -> ProvedValue:
    if k < 0 or rate == 0:
        return Fraction(k >= 0)
    if k > rate:
        return 1 - compute_poisson_upper_tail(k + 1, rate)
    return to_ball(compute_poisson_pmf(k, rate)) * _sum_series(lambda j: (k - j, 1), 1 / Fraction(rate), k)


def compute_poisson_upper_tail(k: int, rate: Fraction) -> ProvedValue:
    if k <= rate or rate == 0:
        return 1 - compute_poisson_cdf(k - 1, rate)
    return to_ball(compute_poisson_pmf(k, rate)) * _sum_series(lambda j: (1, k + 1 + j), rate, math.inf)


def compute_normal_tail(score: arb) -> arb:
    """Return P(Z > `score`) for a standard normal Z."""
    return (score / arb(2).sqrt()).erfc() / 2


def _enclose_log_comb(n: int, k: int) -> arb:
    return arb(n + 1).lgamma() - arb(k + 1).lgamma() - arb(n - k + 1).lgamma()


def _sum_integer_series(term: fmpz, last_index: int, ratio: _Ratio) -> int:
    """Sum terms 0 to `last_index` of a series of integers that starts at `term`."""
    total = term
    for j in range(last_index):
        numerator, denominator = ratio(j)
        term = term * numerator // denominator
        total += term
    return int(total)


def _sum_series(ratio: _Ratio, factor: Fraction, last_index: float) -> arb:
    """Sum terms 0 to `last_index` of a series that starts at 1, and whose ratios are below 1 and non-increasing.

    The first terms are balls, and the rest floats. Each ratio costs at most 6 roundings and each addition
    one, so 8 for each term of a chunk cover them and their products. A geometric series bounds the rest.
    """
    scale, term, total = to_ball(factor), arb(1), arb(1)
    for j in range(int(min(last_index, _BALL_TERMS))):
        numerator, denominator = ratio(j)
        term *= scale * numerator / denominator
        total += term
    term_count, chunk_size = _BALL_TERMS, 256
    while term_count < last_index:
        numerator, denominator = ratio(term_count)
        next_ratio = scale * numerator / denominator
        remainder = term * next_ratio / (1 - next_ratio)
        if remainder < 1e-18:
            total += remainder.union(arb(0))
            break
        chunk_size = int(min(2 * chunk_size, _MAX_CHUNK_SIZE, last_index - term_count))
        numerator, denominator = ratio(np.arange(term_count, term_count + chunk_size, dtype=float))
        products = np.cumprod(numerator / denominator * float(factor))
        # The absolute part covers underflow, which loses under 1e-307 in a term.
        rounding, underflow = arb(1, _ROUNDINGS_PER_TERM * chunk_size * 2.0**-53), arb(0, 1e-300)
        total += term * (float(products.sum()) * rounding + underflow)
        term *= float(products[-1]) * rounding + underflow
        term_count += chunk_size
    return total
