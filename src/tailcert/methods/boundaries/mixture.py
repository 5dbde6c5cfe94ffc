"""The curve at which a mixture of exponential supermartingales reaches 1/δ."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import arb

from tailcert.methods.boundaries.curve import Curve
from tailcert.methods.tail_bounds.closed_form import compute_log_inverse
from tailcert.model.explanation import Derivation, MethodInfo
from tailcert.numerics.arrays import FloatArray

_MAX_ITERATIONS = 200
_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Mixture(Curve):
    """The mixture M(S, V) starts at 1 or less. ln M is convex and increasing in S, and decreasing in V."""

    info: MethodInfo
    delta: Fraction

    @abstractmethod
    def compute_log_mixture(self, total: Fraction, variance: Fraction) -> arb:
        """Return an enclosure of a lower bound on ln M(`total`, `variance`)."""

    @abstractmethod
    def estimate_log_mixture(self, totals: FloatArray, variances: FloatArray) -> FloatArray:
        """Return ln M(`totals`, `variances`) in floats. It may be NaN where M is infinite."""

    @abstractmethod
    def compute_initial_guess(self, variances: FloatArray) -> FloatArray:
        """Return positive approximations of the thresholds at `variances`."""

    @abstractmethod
    def get_template_context(self) -> Mapping[str, object]:
        """Return the method's parameters, for its template."""

    @property
    def log_inverse_delta(self) -> float:
        return float(compute_log_inverse(self.delta))

    def is_upper_bound(self, threshold: Fraction, variance: Fraction) -> bool:
        return threshold >= 0 and bool(self.compute_log_mixture(threshold, variance) >= compute_log_inverse(self.delta))

    def estimate_thresholds(self, variances: FloatArray) -> FloatArray:
        """Run the secant method on all `variances`, with bisection where a step leaves the bracket."""
        log_target, point = self.log_inverse_delta, self.compute_initial_guess(variances)
        low, high = np.zeros_like(point), np.full_like(point, np.inf)
        with np.errstate(all="ignore"):
            previous = point * 1.01
            previous_residual = self.estimate_log_mixture(previous, variances) - log_target
            for _ in range(_MAX_ITERATIONS):
                residual = self.estimate_log_mixture(point, variances) - log_target
                low, high = np.where(residual <= 0, point, low), np.where(residual < 0, high, point)
                secant = point - residual * (point - previous) / (residual - previous_residual)
                fallback = np.where(np.isfinite(high), (low + high) / 2, 4 * point)
                next_point = np.where((low <= secant) & (secant <= high), secant, fallback)
                converged = np.abs(point - previous) <= _TOLERANCE * point
                if converged.all():
                    break
                previous, previous_residual, point = point, residual, np.where(converged, point, next_point)
        return point

    def derive_threshold(self, threshold: Fraction, variance: Fraction) -> tuple[Derivation, ...]:
        log_mixture = self.compute_log_mixture(threshold, variance)
        values = {
            "delta": self.delta,
            "log_inverse_delta": compute_log_inverse(self.delta),
            "threshold": threshold,
            "variance": variance,
            "log_mixture": log_mixture if log_mixture.is_finite() else float("inf"),
            **self.get_template_context(),
        }
        return (Derivation(self.info.name, values=values, method=self.info),)
