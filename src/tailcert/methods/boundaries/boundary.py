"""A stored boundary: the maximum of the curves that its proofs give for each side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tailcert.errors import VerificationError
from tailcert.methods.boundaries.curve import Curve, IndexVariable, restore_curve
from tailcert.methods.boundaries.registry import BOUNDARY_METHODS
from tailcert.methods.registry import Trait
from tailcert.methods.tail_bounds.sides import list_distinct_proofs
from tailcert.model.explanation import Derivation
from tailcert.model.guarantees.base import Proof
from tailcert.model.sum_process import Side, SumProcess
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.exact import format_number

_BRANCHING_FACTOR = 128
# Floats only preselect rows for the exact comparison, so their thresholds are lowered by this factor.
_SAFETY_FACTOR = 1 - 1e-6

_SumT = TypeVar("_SumT", FloatArray, Fraction)


@dataclass(frozen=True)
class Boundary:
    process: SumProcess
    indexed_by: IndexVariable
    curves: tuple[tuple[Side, Curve], ...]  # without a lower side that repeats the upper one

    @classmethod
    def from_proofs(cls, process: SumProcess, proofs: Sequence[Proof]) -> "Boundary":
        """Return a boundary that `process` crosses with at most the total δ of (untrusted) `proofs`."""
        curves = []
        index_variables: set[IndexVariable] = set()
        for proof in list_distinct_proofs(process, proofs):
            method = next((method for method in BOUNDARY_METHODS if method.name == proof.method), None)
            if method is None or (proof.side == "both" and Trait.TWO_SIDED not in method.traits):
                raise VerificationError(f"there is no boundary method {proof.method!r} for side `{proof.side}`")
            if not 0 < proof.delta < 1:
                raise VerificationError(f"a proof's `delta` is {format_number(proof.delta)}, outside (0, 1)")
            curve = restore_curve(method, process.orient_to_side(proof.side), proof.delta, proof.tuning)
            curves.append((proof.side, curve))
            index_variables.add("squares" if Trait.SELF_NORMALISED in method.traits else "variance")
        if len(index_variables) > 1:
            raise VerificationError("`proofs` index one side by variance and the other by squares")
        return cls(process, index_variables.pop(), tuple(curves))

    def estimate_thresholds(self, variances: FloatArray) -> FloatArray:
        """Return the thresholds at `variances` in floats."""
        return reduce(np.maximum, (curve.estimate_thresholds(variances) for _, curve in self.curves))

    def compute_threshold(self, variance: Fraction) -> Fraction:
        """Return a proved threshold at `variance`."""
        return max(curve.compute_threshold(variance) for _, curve in self.curves)

    def is_upper_bound(self, threshold: Fraction, variance: Fraction) -> bool:
        """Return whether the boundary at `variance` is proved to be at most `threshold`."""
        return all(curve.is_upper_bound(threshold, variance) for _, curve in self.curves)

    def derive_threshold(self, variance: Fraction, threshold: Fraction | None = None) -> tuple[Derivation, ...]:
        """Return the proof of each curve, with `threshold` at `variance` as the worked example."""
        threshold = self.compute_threshold(variance) if threshold is None else threshold
        derivations: list[Derivation] = []
        for side, curve in self.curves:
            if side == "lower":
                derivations.append(Derivation("mirror", values={"variable_symbol": "D"}))
            parts = curve.derive_threshold(threshold, variance)
            derivations += (replace(part, values={"sum_process": self.process, **part.values}) for part in parts)
        return tuple(derivations)

    def find_first_crossing(
        self, sums: FloatArray, variances: FloatArray, get_exact_row: Callable[[int], tuple[Fraction, Fraction]]
    ) -> int | None:
        """Return the first row at which `sums` is proved to exceed the threshold at `variances`.

        `get_exact_row` gives one row's S and V as rationals. V may be rounded up, and S towards zero.
        """
        deviations = self._orient_sum(sums)

        def is_crossing(row: int) -> bool:
            total, variance = get_exact_row(row)
            return self._orient_sum(total) > self.compute_threshold(variance)

        def search_rows(rows: NDArray[np.intp]) -> int | None:
            # The boundary is non-decreasing, so its value at the first row of a chunk excludes most rows.
            chunks = np.array_split(rows, min(len(rows), _BRANCHING_FACTOR))
            first_variances = variances[[chunk[0] for chunk in chunks]] * _SAFETY_FACTOR
            thresholds = self.estimate_thresholds(first_variances) * _SAFETY_FACTOR
            for chunk, threshold in zip(chunks, thresholds, strict=True):
                candidates = chunk[deviations[chunk] > threshold]
                if len(candidates) == 1 and is_crossing(int(candidates[0])):
                    return int(candidates[0])
                if len(candidates) > 1 and (row := search_rows(candidates)) is not None:
                    return row
            return None

        is_candidate = (np.diff(deviations, prepend=0) != 0) & (deviations > 0)
        return search_rows(np.flatnonzero(is_candidate)) if is_candidate.any() else None

    def _orient_sum(self, total: _SumT) -> _SumT:
        side = self.process.side
        return abs(total) if side == "both" else total if side == "upper" else -total
