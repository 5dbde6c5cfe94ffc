"""Bentkus's comparison: a total of bounded observations has lighter tails than a count, on convex functions.

So P(total <= s) <= E (h - count)+ / (h - s) for every h > s.
"""

import math
from fractions import Fraction
from functools import cache

from tailcert.methods.hypothesis_tests.counts import compute_critical_count
from tailcert.numerics.balls import ProvedValue, get_upper_bound, is_at_most, to_ball
from tailcert.numerics.counts import CountDistribution
from tailcert.numerics.search import find_feasible_root, find_last_true

_MIN_HINGE_GAP = Fraction(1, 10**9)
_MIN_NORMAL_DEVIATION = 10  # from this standard deviation on, the normal approximation is a good guess


def compute_hinge_critical_value(distribution: CountDistribution, n: int, alpha: Fraction) -> Fraction:
    """Return the largest total of `n` whose bound is at most `alpha`, or a negative number if none is."""
    critical_count = compute_critical_count(distribution, n, alpha)
    if critical_count < 0:
        return critical_count
    hinge = math.floor(critical_count) + 1
    shortfall = distribution.compute_shortfall(hinge, n)
    # The padding absorbs the width of the balls with which the critical value is verified.
    if not isinstance(shortfall, Fraction):
        shortfall = get_upper_bound(shortfall + 4 * shortfall.rad())
    return max(hinge - max(shortfall / alpha, _MIN_HINGE_GAP), Fraction(0))


def find_best_hinge(distribution: CountDistribution, n: int, total: Fraction) -> int:
    """Return the optimal h for `total`. The bound decreases in h while it exceeds P(count <= h - 1)."""
    compute_shortfall = cache(lambda hinge: to_ball(distribution.compute_shortfall(hinge, n)))
    min_hinge = math.floor(total) + 1
    offset = _estimate_hinge_offset(distribution.estimate_deviation(n), float(n * distribution.rate - total))

    def is_decreasing(h: int) -> bool:
        return to_ball(distribution.compute_lower_tail(h - 1, n)) * to_ball(h - total) < compute_shortfall(h)

    return find_last_true(lambda h: h == min_hinge or is_decreasing(h), min_hinge + offset, min_hinge, n)


def _estimate_hinge_offset(deviation: float, distance: float) -> int:
    """Approximate h - total. At the optimal h, the counts below h have the total as their mean."""
    if deviation < _MIN_NORMAL_DEVIATION or not 1e-3 < distance / deviation < 30:
        return round(deviation**2 / max(distance, deviation, 1))

    def compute_excess(z: float) -> float:
        inverse_mills_ratio = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(-z / math.sqrt(2))
        return distance / deviation - inverse_mills_ratio

    return round(distance + deviation * find_feasible_root(compute_excess, -distance / deviation, 8.0))


def compute_hinge_bound(distribution: CountDistribution, n: int, total: Fraction) -> ProvedValue:
    if total >= n * distribution.rate:
        return Fraction(1)
    hinge = find_best_hinge(distribution, n, total)
    shortfall = distribution.compute_shortfall(hinge, n)
    gap = hinge - total
    bound = shortfall / gap if isinstance(shortfall, Fraction) else shortfall / to_ball(gap)
    return bound if is_at_most(bound, Fraction(1)) else Fraction(1)
