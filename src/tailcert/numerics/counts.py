"""The distribution of a success count: binomial, or hypergeometric in a finite population."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
from flint import arb

from tailcert.numerics import tails
from tailcert.numerics.arrays import FloatArray, IntegerArray
from tailcert.numerics.balls import ProvedValue, to_ball, use_precision


@dataclass(frozen=True)
class CountDistribution:
    """The number of successes in `n` draws with success probability `rate`.

    Draws are iid or, given a `population`, without replacement; `rate * population` is then an integer.
    """

    rate: Fraction
    population: int | None = None

    @property
    def success_count(self) -> int:
        return int(self.rate * (self.population or 0))

    def swap_outcomes(self) -> "CountDistribution":
        """Return the distribution of the number of failures."""
        return CountDistribution(1 - self.rate, self.population)

    def compute_lower_tail(self, count: int, n: int) -> ProvedValue:
        """Return the probability of at most `count` successes in `n` draws."""
        if self.population is None:
            return tails.compute_binomial_cdf(count, n, self.rate)
        return tails.compute_hypergeometric_cdf(count, n, self.success_count, self.population)

    def compute_upper_tail(self, count: int, n: int) -> ProvedValue:
        """Return the probability of at least `count` successes in `n` draws."""
        return self.swap_outcomes().compute_lower_tail(n - count, n)

    def compute_mass(self, count: int, n: int) -> ProvedValue:
        """Return the probability of exactly `count` successes in `n` draws."""
        if self.population is None:
            return tails.compute_binomial_pmf(count, n, self.rate)
        return tails.compute_hypergeometric_pmf(count, n, self.success_count, self.population)

    def estimate_deviation(self, n: int) -> float:
        """Return the approximate standard deviation for `n` draws."""
        return math.sqrt(n * self.rate * (1 - self.rate) * (1 - Fraction(n, self.population or 10**30)))

    def compute_shortfall(self, level: int, n: int) -> ProvedValue:
        """Return E (`level` - count)₊ for `n` draws, in a form that avoids cancellation."""
        factor = 1 - self.rate - (Fraction(n - level, self.population) if self.population else 0)
        tail, mass = self.compute_lower_tail(level - 1, n), self.compute_mass(level, n)
        if isinstance(tail, Fraction) and isinstance(mass, Fraction):
            return (level - n * self.rate) * tail + level * factor * mass
        return to_ball(level - n * self.rate) * to_ball(tail) + to_ball(level * factor) * to_ball(mass)

    def enclose_likelihood(self, count: int, n: int) -> arb:
        """Enclose the probability of one sequence of `n` draws with `count` successes."""
        if self.population is None:
            return to_ball(self.rate) ** count * to_ball(1 - self.rate) ** (n - count)
        successes, failures = self.success_count, self.population - self.success_count
        numerator = _enclose_perm(successes, count) * _enclose_perm(failures, n - count)
        return numerator / _enclose_perm(self.population, n)

    def compute_likelihood(self, count: int, n: int) -> Fraction:
        """Return the exact value of `enclose_likelihood(count, n)`."""
        if self.population is None:
            return self.rate**count * (1 - self.rate) ** (n - count)
        successes, failures = self.success_count, self.population - self.success_count
        numerator = math.perm(successes, count) * math.perm(failures, n - count)
        return Fraction(numerator, math.perm(self.population, n))

    def estimate_log_likelihood(self, counts: IntegerArray, n: IntegerArray | int) -> FloatArray:
        """Return float log-likelihoods of `counts` in `n` draws. For iid draws it requires 0 < `rate` < 1."""
        if self.population is None:
            return counts * math.log(self.rate) + (n - counts) * math.log(1 - self.rate)
        successes, failures = self.success_count, self.population - self.success_count
        numerator = _estimate_log_perm(successes, counts) + _estimate_log_perm(failures, n - counts)
        return numerator - _estimate_log_perm(self.population, n)


def _enclose_perm(size: int, length: int) -> arb:
    return _enclose_factorial(size) / _enclose_factorial(size - length) if length <= size else arb(0)


@lru_cache(maxsize=2**16)
def _enclose_factorial(n: int) -> arb:
    with use_precision():
        return arb(n + 1).gamma()


def _estimate_log_perm(size: int, length: IntegerArray | int) -> FloatArray:
    from scipy.special import gammaln  # slow to import, and most callers do not need it

    logarithms: FloatArray = gammaln(size + 1.0) - gammaln(np.maximum(size + 1.0 - length, 0))
    return logarithms
