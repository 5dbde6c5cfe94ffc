"""Lattices of rationals, and distributions on their indices."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tailcert.numerics.arrays import FloatArray


def compute_rational_gcd(values: Iterable[Fraction]) -> Fraction:
    """Return the greatest common divisor of the rational `values`, or 1 if all are zero."""
    numerator, denominator = 0, 1
    for value in values:
        numerator = math.gcd(numerator, value.numerator)
        denominator = math.lcm(denominator, value.denominator)
    return Fraction(numerator, denominator) or Fraction(1)


@dataclass(slots=True)
class LatticeDistribution:
    """A sub-probability distribution: `masses[i]` is the unabsorbed mass at lattice index `first_index + i`.

    All operations add and multiply non-negative floats, so a rounding count bounds the relative error.
    """

    masses: FloatArray
    first_index: int = 0
    absorbed_mass: float = 0.0
    truncation_error: float = 0.0  # bounds the probability of the paths that are no longer tracked
    rounding_count: int = 0  # per mass; accumulated by `convolve` only

    def restrict_support(self, low: float, high: float) -> tuple[FloatArray, FloatArray]:
        """Keep the indices in [`low`, `high`], and return the masses below and above them."""
        masses, start, stop = self.masses, low - self.first_index, high + 1 - self.first_index
        size = len(masses)
        # Conditional expressions are faster than `min` and `max`, and this runs once per step.
        start = 0 if start < 0 else size if start > size else int(start)
        stop = start if stop < start else size if stop > size else int(stop)
        self.masses, self.first_index = masses[start:stop], self.first_index + start
        return masses[:start], masses[stop:]

    def remove_outside(self, low: float, high: float) -> float:
        """Keep the indices in [`low`, `high`], and return the total mass removed."""
        total = 0.0
        for removed in self.restrict_support(low, high):
            if size := len(removed):
                total += removed.item() if size == 1 else float(removed.sum())  # `item` is far faster
        return total

    def truncate_tails(self, threshold: float) -> None:
        """Move the leading and trailing masses of at most `threshold` into `truncation_error`."""
        (indices,) = (self.masses > threshold).nonzero()
        low, high = (int(indices[0]), int(indices[-1])) if len(indices) else (0, -1)
        self.truncation_error += self.remove_outside(self.first_index + low, self.first_index + high)

    def convolve(self, increment: "LatticeDistribution") -> "LatticeDistribution":
        """Return the distribution after adding an independent `increment`."""
        longer, shorter = self.masses, increment.masses
        if len(longer) < len(shorter):
            longer, shorter = shorter, longer
        error = increment.truncation_error and increment.truncation_error * float(self.masses.sum())
        return LatticeDistribution(
            np.correlate(longer, shorter[::-1], "full"),  # `np.convolve` without its per-call overhead
            self.first_index + increment.first_index,
            self.absorbed_mass,
            self.truncation_error + error,
            self.rounding_count + increment.rounding_count + len(shorter) + 1,
        )

    def merge_parts(self, parts: Sequence["LatticeDistribution"]) -> None:
        """Replace the masses by the sum of `parts`, and add their absorbed masses and truncation errors."""
        self.first_index = min(part.first_index for part in parts)
        self.masses = np.zeros(max(part.first_index + len(part.masses) for part in parts) - self.first_index)
        for part in parts:
            self.masses[part.first_index - self.first_index :][: len(part.masses)] += part.masses
            self.absorbed_mass += part.absorbed_mass
            self.truncation_error += part.truncation_error
