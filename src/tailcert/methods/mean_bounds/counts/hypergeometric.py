"""The worst population for 0/1 items that are drawn without replacement.

Position j is the first population whose rate exceeds j/n + radius, and only these can be worst. Tails are
monotone in the number of ones, so a run of positions is bounded from its two ends, and bisected as needed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tailcert.errors import NotApplicableError
from tailcert.methods.mean_bounds.counts.worst_case import CountModel, WorstCase
from tailcert.methods.mean_bounds.serfling import compute_serfling_bound
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.balls import ProvedValue, bound_probability

MAX_SIZE = 20_000
_MAX_CANDIDATES = 2000
_INITIAL_RUN_COUNT = 64
_BATCH_SIZE = 64
_MAX_SUM = 1e305


@dataclass(frozen=True)
class Hypergeometric(CountModel):
    population: int

    def allows_rate(self, rate: Fraction) -> bool:
        return super().allows_rate(rate) and (rate * self.population).denominator == 1

    def get_denominator(self, size: int) -> int:
        return math.lcm(size, self.population)

    def get_scan_budget(self, size: int) -> int:
        return 350_000 // (size + 200)

    def filter_sizes(self, sizes: Sequence[int], radius: Fraction, delta: Fraction) -> Sequence[int]:
        """Near a census the variance decreases so fast that the feasible sizes are close together."""
        unsampled_fraction = 1 - min(max(sizes, default=0) / self.population, 1)
        return sizes[-min(math.ceil(2 * unsampled_fraction * len(sizes)) + 20, _MAX_CANDIDATES) :]

    def compute_monotone_bound(self, size: int, radius: Fraction) -> ProvedValue:
        serfling = bound_probability((1 + self.is_two_sided) * compute_serfling_bound(size, self.population, radius))
        return min(serfling, bound_probability(super().compute_monotone_bound(size, radius)))

    def find_worst_case(self, size: int, radius: Fraction, target: Fraction | None = None) -> WorstCase:
        if size >= self.population or radius >= 1:
            return WorstCase()
        if size > MAX_SIZE:
            raise NotApplicableError(f"`horizon` is {size:,}, above the limit {MAX_SIZE:,}", "work-limit")
        count = math.ceil(size * (1 - radius))
        best = self._evaluate_position(size, radius, min(math.floor(size * (1 - radius) / 2), count - 1))
        ends = np.unique(np.linspace(0, count, _INITIAL_RUN_COUNT + 1).astype(np.int64))
        starts, stops = ends[:-1], ends[1:] - 1
        pruned_bound = Fraction(0)
        while len(starts):
            if target is not None and best.attained > target:
                return replace(best, bound=Fraction(1))
            bounds = self._bound_runs(size, radius, starts, stops)
            # Exact values replace the floats in descending order, so that a tie with δ is decided.
            for index in np.argsort(-bounds, kind="stable"):
                if Fraction(bounds[index]) <= max(best.bound, target or 0):
                    break
                if starts[index] == stops[index]:
                    best = best.select_worse(self._evaluate_position(size, radius, int(starts[index])))
                    bounds[index] = 0
            is_open = bounds >= np.nextafter(float(max(best.bound, target or 0)), 0)
            is_open &= starts < stops
            pruned_bound = max(pruned_bound, Fraction(bounds.max(where=~is_open, initial=0)))
            starts, stops = starts[is_open], stops[is_open]
            middles = (starts + stops) // 2
            starts, stops = np.append(starts, middles + 1), np.append(middles, stops)
        return replace(best, bound=max(best.bound, pruned_bound))

    def _locate_position(self, size: int, radius: Fraction, position: int) -> tuple[int, int]:
        """Return the number of ones in the population, and the first count of its upper tail."""
        p, q = radius.numerator, radius.denominator
        ones = self.population * (position * q + size * p) // (size * q) + 1
        return ones, size * (ones * q + self.population * p) // (self.population * q) + 1

    def _evaluate_position(self, size: int, radius: Fraction, position: int) -> WorstCase:
        ones, upper_count = self._locate_position(size, radius, position)
        return self.evaluate_rate(size, Fraction(ones, self.population), position, upper_count)[0]

    def _bound_runs(
        self, size: int, radius: Fraction, starts: NDArray[np.int64], stops: NDArray[np.int64]
    ) -> FloatArray:
        locate = partial(self._locate_position, size, radius)
        min_ones, upper_count = np.array([locate(j) for j in starts.tolist()], dtype=float).T
        bounds = self._bound_tails(size, radius, min_ones, stops.astype(float))
        if self.is_two_sided:
            max_ones = np.array([locate(j)[0] for j in stops.tolist()], dtype=float)
            bounds += self._bound_tails(size, radius, self.population - max_ones, size - upper_count)
        return bounds

    def _bound_tails(self, size: int, radius: Fraction, ones: FloatArray, counts: FloatArray) -> FloatArray:
        """Upper bounds on P(Z <= count), as D / (D + U): the masses up to and above it, relative to its own.

        Integers under 2^53 are exact, so a term costs four roundings and its addition one. Truncating U
        is conservative. Under the mean D's terms decrease, so at most `size` copies of the last cover the rest.
        """
        deviation = math.sqrt(size * (1 - size / self.population)) / 2
        lower_terms = math.ceil(6 * deviation) + 8
        upper_terms = lower_terms + math.ceil(min(float(size * radius), 45 * deviation))
        zero_offsets = self.population - size - ones  # plus the count, these are the unsampled zeros
        tails = np.ones(len(ones))
        impossible = counts < np.maximum(-zero_offsets, 0)
        tails[impossible] = 0
        indices = np.flatnonzero(~impossible & (counts * (1 + 1e-15) < size * ones / self.population))
        for start in range(0, len(indices), _BATCH_SIZE):
            rows = indices[start : start + _BATCH_SIZE]
            count, successes, offset = counts[rows, None], ones[rows, None], zero_offsets[rows, None]
            k = count - np.arange(lower_terms)
            lower_masses = np.cumprod(k * (offset + k) / ((size + 1 - k) * (successes + 1 - k)), axis=1)
            below = 1 + lower_masses.sum(axis=1) + size * lower_masses[:, -1]
            k = count + np.arange(upper_terms)
            with np.errstate(over="ignore", invalid="ignore"):
                upper_masses = np.cumprod((size - k) * (successes - k) / ((k + 1) * (offset + k + 1)), axis=1)
                above = np.fmin(upper_masses.sum(axis=1), _MAX_SUM)
            tails[rows] = below / (below + above) * (1 + 16 * (upper_terms + 4) * 2.0**-53)
        return tails
