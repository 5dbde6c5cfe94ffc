"""Finding the minimum level at which a bound reaches δ."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import Protocol

from tailcert.errors import NotApplicableError
from tailcert.numerics.balls import estimate_log
from tailcert.numerics.exact import format_number, round_up
from tailcert.numerics.search import find_last_feasible

_MIN_LEVEL, _MAX_LEVEL = 1e-300, 1e300
_MAX_ATTEMPTS = 14
# A float estimate cannot detect an exact tie, so searches use this relative tolerance and the proof decides.
TIE_TOLERANCE = 4e-12


class DecreasingBound(Protocol):
    def estimate_log_bound(self, level: float) -> float: ...

    def compute_min_level(self, delta: Fraction) -> Fraction | None: ...


def iter_candidate_levels(bound: DecreasingBound, delta: Fraction, initial: Fraction) -> Iterator[Fraction]:
    """Yield increasing rounded levels, from the estimated minimum at which `bound` is at most `delta`."""
    level = bound.compute_min_level(delta)
    level = round_up(max(_find_min_level(bound, delta, initial) if level is None else level, Fraction(0)))
    for attempt in range(_MAX_ATTEMPTS):
        yield level
        level = round_up(max(level * (1 + Fraction(5**attempt, 10**11)), Fraction(_MIN_LEVEL)))


def may_attain_delta(bound: DecreasingBound, delta: Fraction, level: Fraction) -> bool:
    """Return whether the estimate of `bound` at `level` is at most `delta`."""
    return bound.estimate_log_bound(_clamp_level(level)) <= estimate_log(delta)


def _clamp_level(level: Fraction) -> float:
    return max(float(min(level, Fraction(_MAX_LEVEL))), _MIN_LEVEL)


def _find_min_level(bound: DecreasingBound, delta: Fraction, initial: Fraction) -> Fraction:
    target = math.sqrt(-estimate_log(delta))

    @cache
    def compute_residual(level: float) -> float:
        # The root of a Gaussian tail's logarithm is linear in the level, which suits secants.
        return target - math.sqrt(max(-bound.estimate_log_bound(level), 0))

    start = _clamp_level(initial or Fraction(1))
    root = find_last_feasible(compute_residual, start, feasible_end=_MAX_LEVEL, infeasible_end=_MIN_LEVEL)
    if root is None:
        raise NotApplicableError(f"no level attains `delta`, {format_number(delta)}", "infeasible")
    return Fraction(0 if root == _MIN_LEVEL else root * (1 - TIE_TOLERANCE))
