"""Convex functions as sums of hinges, in floats with upward rounding.

The floats define the function. It is convex and nondecreasing because no mass is negative, and each
operation returns a function that is everywhere at least the exact result. A sum of L non-negative
products is accurate to a relative error of L * 2**-53 in any order of addition, and is increased by more.
"""

from typing import NamedTuple

import numpy as np

from tailcert.numerics.arrays import FloatArray

ULP = 2.0**-52
# A lower bound on each mass, so that a product of two cannot underflow.
MIN_MASS = 2.0**-500
# Covers the rounding of two running sums over up to 2**17 masses.
SUM_ROUNDING_FACTOR = 1 + 2.0**-34


class HingeSum(NamedTuple):
    """The function t -> `intercept` + sum of `masses`[i] * max(t + `shift` - i * `spacing`, 0)."""

    masses: FloatArray
    shift: int
    spacing: int = 1
    intercept: float = 0.0

    def compute_knot_values(self) -> FloatArray:
        """Return the values at the knots after the first, minus `intercept`, in units of `spacing`."""
        return self.masses.cumsum().cumsum()

    def halve_knots(self) -> "HingeSum":
        """Return the linear interpolation between every second knot."""
        padded = np.append(self.masses, np.zeros(1 - len(self.masses) % 2))
        masses, halves = padded[::2].copy(), padded[1::2] / 2
        masses[:-1] += halves
        masses[1:] += halves
        return HingeSum(np.maximum(masses * (1 + 4 * ULP), MIN_MASS), self.shift, 2 * self.spacing, self.intercept)

    def coarsen_to_spacing(self, spacing: int) -> "HingeSum":
        return self if self.spacing >= spacing else self.halve_knots().coarsen_to_spacing(spacing)

    def limit_knots(self, max_knots: int) -> "HingeSum":
        return self if len(self.masses) <= max_knots else self.halve_knots().limit_knots(max_knots)

    def convolve(self, jump: "HingeSum", cutoff: float) -> "HingeSum":
        """Bound t -> E self(t + Z), for any Z with E max(t + Z, 0) <= `jump`(t) and equal `spacing`."""
        masses = np.convolve(self.masses, jump.masses)
        masses *= 1 + (len(jump.masses) + 4) * ULP
        np.maximum(masses, MIN_MASS, out=masses)
        # Merge the leading hinges with mass below `cutoff` into the next; `intercept` compensates.
        merged = 0 if masses[0] > cutoff else int((masses > cutoff).argmax())
        if merged:
            masses[merged] = masses[: merged + 1].sum() * (1 + (merged + 4) * ULP)
        intercept = self.intercept + merged * merged * cutoff * self.spacing
        if jump.intercept:
            intercept += jump.intercept * float(self.masses.sum())
        shift = self.shift + jump.shift - merged * self.spacing
        return HingeSum(masses[merged:], shift, self.spacing, intercept * SUM_ROUNDING_FACTOR)

    def flatten(self) -> "HingeSum":
        """Extend linearly from the first knot at which the function is proved to be at least 1."""
        knot_count = int(self.compute_knot_values().searchsorted(SUM_ROUNDING_FACTOR / self.spacing)) + 1
        return HingeSum(self.masses[:knot_count], self.shift, self.spacing, self.intercept)

    def cap_slope(self) -> "HingeSum":
        """Cap the slope at 1, the maximum slope of E max(t + Z, 0), so that rounding does not compound."""
        slopes = self.masses.cumsum()
        max_slope = 1 + (len(slopes) + 4) * ULP
        index = int(slopes.searchsorted(max_slope))
        if not 0 < index < len(slopes):
            return self
        return self._replace(masses=np.append(self.masses[:index], max_slope - slopes[index - 1]))
