"""Critical values of a count, and float approximations of its tails and quantiles."""

import math
from fractions import Fraction
from functools import cache, lru_cache
from statistics import NormalDist

import numpy as np

from tailcert.numerics.arrays import FloatArray, IntegerArray
from tailcert.numerics.balls import ProvedValue, estimate_log, is_at_most, to_ball
from tailcert.numerics.counts import CountDistribution
from tailcert.numerics.search import find_last_true


@lru_cache(maxsize=4096)
def compute_critical_count(distribution: CountDistribution, n: int, alpha: Fraction) -> Fraction:
    """Return a number whose floor is the largest c >= -1 with P(count <= c) <= `alpha` after `n` draws.

    Its fractional part measures how near c + 1 is to qualifying, and varies smoothly with `n`.
    """
    compute_tail = cache(lambda count: distribution.compute_lower_tail(count, n))
    z = estimate_probit(alpha)
    skew = (1 - 2 * distribution.rate) * (1 - Fraction(2 * n, distribution.population or 10**30))
    deviation = distribution.estimate_deviation(n)
    guess = math.floor(n * distribution.rate + z * deviation + skew * (z * z - 1) / 6 - 0.5)
    count = find_last_true(lambda count: is_at_most(compute_tail(count), alpha), guess, 0, n - 1)
    below, above = to_ball(compute_tail(count)), to_ball(compute_tail(count + 1))
    if below > 0 and above < 1 - 1e-9 and (step := estimate_probit(above) - estimate_probit(below)) > 0:
        fraction = (z - estimate_probit(below)) / step
    else:
        fraction = float(((to_ball(alpha) - below) / (above - below).upper()).mid())
    return count + Fraction(min(max(0.0, fraction), 1 - 2.0**-30))


def estimate_lower_tail(
    counts: FloatArray | IntegerArray, n: IntegerArray | int, rate: FloatArray | float
) -> FloatArray:
    """Return P(Binomial(`n`, `rate`) <= `counts`) in floats, for searches and plots."""
    from scipy.special import betaincc  # slow to import, and most plans do without it

    probabilities = betaincc(np.maximum(counts + 1, 1), np.maximum(n - counts, 1), rate)
    return np.where(counts < 0, 0.0, np.where(counts >= n, 1.0, probabilities))


def estimate_probit(probability: ProvedValue) -> float:
    """Approximate the normal quantile of `probability`, which may be too small for a float."""
    logarithm = estimate_log(probability)
    if logarithm > -700:
        return NormalDist().inv_cdf(min(math.exp(logarithm), 1 - 1e-16))
    return -math.sqrt(-2 * logarithm - math.log(-4 * math.pi * logarithm)) if logarithm > -1e300 else -1e150
