"""The sample sizes at which some integer critical value has both the level and the power.

A critical value has the level up to `max_value(n)` and the power from `min_value(n)`. Both increase by at
most one per observation. No integer need lie between them even when max_value > min_value, so the feasible
sizes are scattered over a region, from where the two are equal to where they differ by one.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from itertools import islice

import numpy as np

from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.search import expand_bracket, find_feasible_root, find_last_true

SizeFunction = Callable[[int], Fraction]

_REGION_MARGIN = Fraction(1, 4)
_NODE_COUNT = 9
_MAX_TRIALS = 60


def find_min_size(compute_excess: Callable[[int], float], max_size: int, resolution: float = 0) -> int | None:
    """Return a size just past the sign change of `compute_excess` to <= 0, within `resolution` times √n."""
    compute_excess = cache(compute_excess)
    low, high = expand_bracket(compute_excess, 0, 1, lambda n: min(8 * n, max_size), max_size)
    if high > max_size:
        return None
    if low == 0:
        return high
    tolerance = resolution / math.sqrt(high)
    is_exact = tolerance * low < 2
    size = find_feasible_root(lambda n: compute_excess(round(n)), high, low, tolerance, integers=is_exact)
    return round(size)


class SizeSearch:
    """Finds sizes up to `max_size` at which an integer lies between `min_value` and `max_value`."""

    def __init__(self, max_value: SizeFunction, min_value: SizeFunction, max_size: int) -> None:
        max_value, min_value = cache(max_value), cache(min_value)

        def find_gap_size(gap: Fraction) -> int | None:
            return find_min_size(lambda n: float(gap - max_value(n) + min_value(n)), max_size, 0.02)

        self._high = find_gap_size(1 + _REGION_MARGIN) or max_size
        self._low = min(find_gap_size(-_REGION_MARGIN) or max_size, self._high)
        # Counting zeros in place of ones gives the same answer, and fewer counts to try.
        self._counts_zeros = is_mostly_ones = 2 * max_value(self._high) > self._high
        self._max_value: SizeFunction = (lambda n: n - min_value(n)) if is_mostly_ones else max_value
        self._min_value: SizeFunction = (lambda n: n - max_value(n)) if is_mostly_ones else min_value

    def is_feasible(self, n: int) -> bool:
        return math.floor(self._max_value(n)) >= self._min_value(n)

    def find_first_size(self) -> int | None:
        counts, starts, ends = self._estimate_size_ranges()
        candidates = counts[np.ceil(starts) <= ends]
        trials = (self._find_first_valid_size(int(count)) for count in islice(candidates, _MAX_TRIALS))
        return next(filter(self.is_feasible, trials), self._high if self.is_feasible(self._high) else None)

    def find_holds_from(self, sufficient_size: int, slope: float) -> int | None:
        """Return the least size from which all are feasible, given that all beyond `sufficient_size` are.

        One count serves every size from one at which it has the level to one at which it has the power, so
        the sizes are covered in descending ranges. `slope` approximates that of `max_value`.
        """
        slope = 1 - slope if self._counts_zeros else slope
        n = sufficient_size
        while n and self.is_feasible(n):
            count = math.ceil(self._min_value(n))
            n = self._find_size_before_range(count, n, slope)
        return n + 1 if n < sufficient_size else None

    def _find_size_before_range(self, count: int, feasible: int, slope: float) -> int:
        """Return a size after which `count` has the level. It is the least only where the gap is small."""
        slack = _REGION_MARGIN if self._max_value(feasible) - count > 1 else 0
        guess = feasible
        for _ in range(2):
            shift = round((self._max_value(guess) - count - slack) / max(slope, 1e-13))
            guess = min(max(guess - shift, 1), feasible)
            if slack and count <= self._max_value(guess) < count + 1:
                return guess - 1
        return find_last_true(lambda n: self._max_value(n) < count, guess, 1, feasible - 1)

    def _find_first_valid_size(self, count: int) -> int:
        """Return the first size in the region at which `count` has the level."""
        if self._max_value(self._low) >= count:
            return self._low
        return round(
            find_feasible_root(lambda n: float(count - self._max_value(round(n))), self._high, self._low, integers=True)
        )

    def _estimate_size_ranges(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return each count, with the offsets at which it gains the level and loses the power.

        The offsets are interpolated, so each range is widened by more than the interpolation error.
        """
        first, last = (math.floor(self._max_value(n)) for n in (self._low, self._high))
        counts = np.arange(last - first + 1, dtype=float)
        error_bound = math.inf
        starts = ends = counts
        if len(counts) > _NODE_COUNT:
            # Sizes and counts are offsets from the start of the region, so that floats keep their fractions.
            width = self._high - self._low
            sizes = width * np.arange(_NODE_COUNT) // (_NODE_COUNT - 1)
            max_values, min_values = (
                np.array([float(values(self._low + int(size)) - first) for size in sizes])
                for values in (self._max_value, self._min_value)
            )
            starts, ends = np.interp(counts, max_values, sizes), np.interp(counts, min_values, sizes)
            residuals = [np.interp(sizes, sizes[::2], ys[::2]) - ys for ys in (max_values, min_values)]
            error_bound = (np.abs(residuals).max() + 0.1 / len(counts)) * width / (last - first)
        return first + counts, starts - error_bound, ends + error_bound
