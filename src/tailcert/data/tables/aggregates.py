"""Whether a row's number is an aggregate of the rows above it, and how probable that is by coincidence.

The probabilities are order-of-magnitude estimates. A match in a 0/1 column is no evidence, and an exact
match of a large sum is strong evidence. A row that matches nothing has probability infinity.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tailcert.numerics.arrays import FloatArray, IntegerArray

_MAX_DECIMALS = 6
_MAX_RUN_PROBABILITY = 0.05
_MAX_SCALED_SUM = 2.0**52


class NumericColumn:
    """A column in integer multiples of a power of ten, so that sums are exact."""

    def __init__(self, values: FloatArray) -> None:
        self._is_present = ~np.isnan(values)
        values = np.nan_to_num(values).clip(-1e100, 1e100)
        max_scale = _MAX_SCALED_SUM / max(np.abs(values).sum(), 1)
        self._run_tolerance = 0
        for decimals in range(_MAX_DECIMALS + 1):
            scaled = values * min(10**decimals, max_scale)
            if (np.abs(scaled - scaled.round()) <= 1e-13 * np.abs(scaled)).all():
                break
        else:
            self._run_tolerance = 3  # the scaled values are rounded
        self._units = scaled.round().astype(np.int64)
        self._is_rounded = decimals > 0  # a displayed total may then differ from the sum of displayed terms
        self._cumulative_sums = np.concatenate([[0], self._units.cumsum()])
        self._nonzero_counts = np.concatenate([[0], (self._units != 0).cumsum()])

    @cached_property
    def _sorted_magnitudes(self) -> IntegerArray:
        return np.sort(np.abs(self._units[self._is_present]))

    def match_any_run(self, row_count: int) -> tuple[FloatArray, IntegerArray]:
        """Match the first `row_count` rows to any run that ends just above them; return its start too."""
        indices, units = np.arange(row_count), self._units[:row_count]
        targets = self._cumulative_sums[:row_count] - units
        sums, first_indices = np.unique(self._cumulative_sums[:row_count], return_index=True)
        positions = sums.searchsorted(targets - self._run_tolerance).clip(max=len(sums) - 1)
        starts = first_indices[positions]
        is_match = (np.abs(sums[positions] - targets) <= self._run_tolerance) & (starts < indices) & (units != 0)
        term_counts = self._nonzero_counts[:row_count] - self._nonzero_counts[starts]
        probabilities = np.maximum(
            term_counts * self._compute_resolution(indices) * (2 * self._run_tolerance + 1),
            self._compute_frequency(indices),
        )
        # Repeated values and sums of small integers are common in real data, so they are no evidence.
        probabilities[(term_counts < 2) | (probabilities > _MAX_RUN_PROBABILITY)] = 1
        return np.where(is_match, probabilities, np.inf), starts

    def match_sums(self, indices: IntegerArray, is_truncated: bool) -> FloatArray:
        """Match the sum of the other rows since the previous row of `indices`, or since the first row.

        If `is_truncated`, earlier rows are unavailable, so a value that exceeds the partial sum matches.
        """
        units = self._units[indices]
        magnitudes = self._sorted_magnitudes
        upper_tail = 1 - magnitudes.searchsorted(np.abs(units)) / len(magnitudes)
        probabilities = np.full(len(indices), np.inf)
        for sums, term_counts in zip(
            _sum_above(self._units, indices), _sum_above(self._units != 0, indices), strict=True
        ):
            errors = np.abs(sums - units)
            tolerance = np.minimum(self._is_rounded * np.sqrt(term_counts), np.abs(units) / 1000)
            resolution = np.where(errors > 0, 2 * tolerance / np.abs(units).clip(1), self._compute_resolution(indices))
            estimates = np.where(term_counts > 1, upper_tail * resolution, 1)
            probabilities = np.minimum(probabilities, np.where(errors <= tolerance, estimates, np.inf))
            if is_truncated:
                sums_of_magnitudes = np.abs(self._units).cumsum()[indices] - np.abs(units)
                probabilities[(np.abs(units) > sums_of_magnitudes) & (indices > len(self._units) / 2)] = 1e-3
        return np.where(self._is_present[indices], probabilities, np.inf)

    def match_moments(self, indices: IntegerArray) -> FloatArray:
        """Like `match_sums`, for the mean and the standard deviation, rounded as the row shows them."""
        units = self._units[indices]
        # The last nonzero digit shows how far the value may have been rounded.
        rounding = 10.0 ** sum(units % 10**exponent == 0 for exponent in range(1, _MAX_DECIMALS + 2))
        item_unit = max(int(np.gcd.reduce(np.delete(self._units, indices))), 1)
        # A value off the items' lattice, such as 0.35 in a 0/1 column, is itself improbable for an item.
        lattice_factor = np.where(units % item_unit, 1 / len(self._units), 1)
        probabilities = np.full(len(indices), np.inf)
        moments = (
            _sum_above(terms, indices) for terms in (self._is_present, self._units, self._units.astype(float) ** 2)
        )
        for counts, sums, squares in zip(*moments, strict=True):
            means = sums / counts.clip(1)
            deviations = np.sqrt((squares - sums * means).clip(0) / (counts - 1).clip(1))
            for statistic in (means, deviations, deviations * np.sqrt((counts - 1).clip(0) / counts.clip(1))):
                errors = np.abs(statistic - units)
                is_match = (errors <= np.minimum(rounding / 2, deviations / 4)) & (counts > 1)
                is_exact = (errors < 1e-6) & (statistic is means)
                width = np.where(is_exact, np.minimum(item_unit / counts.clip(1), rounding), rounding)
                estimates = (lattice_factor * width / deviations.clip(1e-9)).clip(self._compute_frequency(indices), 1)
                probabilities = np.minimum(probabilities, np.where(is_match, estimates, np.inf))
        return np.where(self._is_present[indices], probabilities, np.inf)

    def _compute_resolution(self, indices: IntegerArray) -> FloatArray:
        """The reciprocal of each value, in multiples of the unit that it shares with the terms above it."""
        nonzero_units = np.concatenate([[0, 0], self._units[self._units != 0]])
        positions, magnitudes = self._nonzero_counts[indices], np.abs(self._units[indices]).clip(1)
        common_unit = np.gcd(magnitudes, np.gcd(nonzero_units[positions], nonzero_units[positions + 1]))
        return np.asarray(common_unit / magnitudes)

    def _compute_frequency(self, indices: IntegerArray) -> FloatArray:
        """The fraction of the other rows that have the same magnitude."""
        magnitudes, targets = self._sorted_magnitudes, np.abs(self._units[indices])
        counts = magnitudes.searchsorted(targets, "right") - magnitudes.searchsorted(targets)
        return np.asarray((counts - 1).clip(0) / len(magnitudes))


def _sum_above(terms: NDArray[np.generic], indices: IntegerArray) -> tuple[FloatArray, FloatArray]:
    """Sum the `terms` outside `indices`: since the previous index, and since the first row."""
    item_terms = terms.astype(np.float64)
    item_terms[indices] = 0
    running_sums = item_terms.cumsum()[indices]
    return np.diff(running_sums, prepend=0), running_sums


def combine_probabilities(probabilities: FloatArray) -> float:
    """A union bound on the probability that any rows of a group match as well as its best rows do."""
    ascending = np.sort(probabilities[np.isfinite(probabilities)]).clip(1e-300)
    ranks = np.arange(len(ascending))
    log_bounds = np.log(ascending * (len(probabilities) - ranks) / (ranks + 1)).cumsum()
    return math.exp(log_bounds.min(initial=0))
