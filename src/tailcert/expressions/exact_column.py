"""One exact number per row, stored as a float with a proved error bound.

Floats decide every comparison that they can. The rest are decided exactly: vectorised where the numbers
share a denominator, and otherwise row by row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tailcert.expressions.arithmetic import get_real, require_separated
from tailcert.numerics.arrays import FloatArray

BoolArray = NDArray[np.bool_]
IndexArray = NDArray[np.intp]
RowReader = Callable[[int], Fraction]

# Twice the relative error of one operation. The factor 2 covers the rounding of the error bounds.
EPSILON = 2.0**-52
UNDERFLOW_ERROR = 1e-300  # covers underflow
MAX_EXACT_INTEGER = 2.0**50  # integers below this, and their sums and differences, are exact floats
_CHUNK_SIZE = 2**15  # rows; bounds the memory of temporary arrays


@dataclass(frozen=True, eq=False)
class ExactColumn:
    """`exact(i)` is within `errors[i]` of `values[i]`. An undefined row is NaN."""

    values: FloatArray
    errors: FloatArray | float  # a scalar applies to every row
    exact: RowReader
    denominator: int | None = None  # a common denominator of the exact values

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def max_error(self) -> float:
        """The largest error of any row."""
        return float(np.max(self.errors, initial=0.0))

    @cached_property
    def lattice_denominator(self) -> int | None:
        """The common denominator, if the floats are accurate enough to determine every numerator."""
        scale = self.denominator
        if scale is None or scale > MAX_EXACT_INTEGER:
            return None
        is_accurate = self.max_error * scale < 0.25 and compute_max_abs(self.values) * scale < MAX_EXACT_INTEGER
        return scale if is_accurate else None

    def _compute_numerators(self, lattice: int) -> FloatArray:
        scaled = self.values * lattice
        return np.rint(scaled, out=scaled)

    def enclose_row(self, row: int) -> tuple[Fraction, Fraction]:
        """Return the value of `row` and an error bound, which is 0 on a lattice."""
        if self.lattice_denominator is not None:
            return self.exact(row), Fraction(0)
        error = self.errors[row] if isinstance(self.errors, np.ndarray) else self.errors
        return Fraction(self.values[row]), Fraction(error)

    def detach_sources(self) -> "ExactColumn":
        """Return the same values. On a lattice, the result drops its references to the source columns."""
        values, scale = self.values, self.lattice_denominator
        if scale is None:
            return self
        return ExactColumn(values, self.max_error, lambda row: Fraction(round(values[row] * scale), scale), scale)

    def take_rows(self, rows: IndexArray) -> "ExactColumn":
        errors = self.errors[rows] if isinstance(self.errors, np.ndarray) else self.errors
        return ExactColumn(self.values[rows], errors, lambda row: self.exact(int(rows[row])), self.denominator)

    def take_prefix(self, count: int) -> "ExactColumn":
        errors = self.errors[:count] if isinstance(self.errors, np.ndarray) else self.errors
        return ExactColumn(self.values[:count], errors, self.exact, self.denominator)

    def negate(self) -> "ExactColumn":
        return ExactColumn(-self.values, self.errors, lambda row: -self.exact(row), self.denominator)

    def compute_signs(self, threshold: Fraction = Fraction(0), strict: bool = False) -> FloatArray:
        """Return the exact sign of each row minus `threshold`. NaN stays NaN.

        If `strict`, a row that only the rounding of an irrational number decides raises `ImpreciseError`.
        """
        if self.lattice_denominator is not None:
            limit = Fraction(2 * MAX_EXACT_INTEGER)
            scaled = max(-limit, min(threshold * self.lattice_denominator, limit))
            signs = self._compute_numerators(self.lattice_denominator)
            # The midpoint of the neighbouring integers, or the integer itself.
            signs -= (math.floor(scaled) + math.ceil(scaled)) / 2
            return np.sign(signs, out=signs)
        rounded = to_float(threshold)
        signs = self.values - rounded
        error_bound = 2 * self.errors + (0.0 if rounded == threshold else EPSILON * abs(rounded) + UNDERFLOW_ERROR)
        undecided_rows = np.flatnonzero((np.abs(signs) <= error_bound) & (error_bound > 0))
        np.sign(signs, out=signs)
        for row in undecided_rows:
            exact = self.exact(int(row))
            if strict:
                require_separated(get_real(exact), get_real(threshold))
            signs[row] = (exact > threshold) - (exact < threshold)
        return signs

    def find_first_above(self, threshold: Fraction) -> int | None:
        """Return the index of the first row that is strictly above `threshold`."""
        return find_first_row(self.compute_signs(threshold) > 0)

    @cached_property
    def running_sums(self) -> "ExactColumn":
        """The running sums: row i holds the sum of rows 0 to i."""
        lattice = self.lattice_denominator
        if lattice is not None and compute_max_abs(self.values) * lattice * len(self) < 2.0**62:
            totals = np.cumsum(self._compute_numerators(lattice), dtype=np.int64)
            values = totals / lattice
            max_magnitude = compute_max_abs(values)
            error = 0.0 if lattice == 1 and max_magnitude < MAX_EXACT_INTEGER else 2 * EPSILON * max_magnitude
            return ExactColumn(values, error, lambda row: Fraction(int(totals[row]), lattice), lattice)
        values = np.cumsum(self.values)
        residuals = _compute_sum_residuals(values, self.values)
        values += np.cumsum(residuals, out=residuals)
        errors = np.abs(residuals, out=residuals)
        errors *= EPSILON
        errors += 2 * self.errors
        np.cumsum(errors, out=errors)
        errors += EPSILON * np.abs(values)
        return ExactColumn(values, errors, _ExactSums(self.exact), self.denominator)


def _compute_sum_residuals(sums: FloatArray, terms: FloatArray) -> FloatArray:
    """Return the exact error of each addition in the running `sums` of `terms` (Knuth's two-sum)."""
    residuals = np.zeros_like(sums)
    for start in range(1, len(sums), _CHUNK_SIZE):
        current = sums[start : start + _CHUNK_SIZE]
        chunk = slice(start, start + len(current))
        previous = sums[start - 1 : chunk.stop - 1]
        added = current - previous
        residuals[chunk] = (previous - (current - added)) + (terms[chunk] - added)
    return residuals


class _ExactSums:
    """Lazy exact running sums. Queries in increasing row order take one pass in total."""

    def __init__(self, get_term: RowReader) -> None:
        self._get_term = get_term
        self._count, self._total = 0, Fraction(0)

    def __call__(self, row: int) -> Fraction:
        self._total += sum(map(self._get_term, range(self._count, row + 1)))
        self._total -= sum(map(self._get_term, range(row + 1, self._count)))
        self._count = row + 1
        return self._total


def to_float(value: Fraction) -> float:
    """Return the float nearest to `value`, or an infinity on overflow."""
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def compute_max_abs(values: FloatArray) -> float:
    """Return the maximum absolute value in `values`, or NaN if there is one."""
    return float(np.maximum(values.max(initial=0), -values.min(initial=0)))


def find_first_row(mask: BoolArray) -> int | None:
    return int(np.argmax(mask)) if mask.any() else None
