"""Hájek–Rényi inequality, which requires only a finite variance."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tailcert.errors import VerificationError
from tailcert.methods.boundaries.arithmetic import BALL_ARITHMETIC, Arithmetic, Real, load_float_arithmetic
from tailcert.methods.boundaries.curve import BoundaryFamily, BoundaryMethod, Curve, Focus, PositiveParameter
from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.model.base import Tuning
from tailcert.model.explanation import Derivation, MethodInfo
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.balls import is_at_most, to_ball
from tailcert.numerics.exact import round_to_rational

INFO = MethodInfo(
    name="hajek-renyi",
    display_name="Hájek–Rényi inequality",
    hypotheses="Increments with finite conditional variances.",
    statement="Uniformly in time, |S| ≤ 1 / √(δA(V)), for a nonincreasing function A whose integral is 1",
    citation="Hájek and Rényi (1955); Birnbaum and Marshall (1961)",
)

# The weight of all V beyond the focus, where each factor of e within it has the weight 1.
_TAIL_WEIGHT = Fraction(1, 20)


@dataclass(frozen=True)
class _HajekRenyi(Curve):
    """The boundary is constant up to `start`, grows as √V up to `end`, and slightly faster after it."""

    delta: Fraction
    start: Fraction
    end: Fraction
    two_sided: bool

    def _compute_total_weight(self, arithmetic: Arithmetic) -> Real:
        return arithmetic.to_real(1 + _TAIL_WEIGHT) + arithmetic.log(arithmetic.to_real(self.end / self.start))

    def _compute_root_term(self, arithmetic: Arithmetic, variance: Real) -> Real:
        return (self._compute_total_weight(arithmetic) * variance) ** 0.5 / arithmetic.to_real(self.delta) ** 0.5

    def _compute_tail_factor(self, arithmetic: Arithmetic, variance: Real) -> Real:
        return (1 + arithmetic.log(variance / arithmetic.to_real(self.end))) / arithmetic.to_real(_TAIL_WEIGHT) ** 0.5

    def estimate_thresholds(self, variances: FloatArray) -> FloatArray:
        arithmetic, clamped = load_float_arithmetic(), np.maximum(variances, float(self.start))
        tail_factor = np.where(clamped > float(self.end), self._compute_tail_factor(arithmetic, clamped), 1)
        return np.asarray(self._compute_root_term(arithmetic, clamped) * tail_factor)

    def is_upper_bound(self, threshold: Fraction, variance: Fraction) -> bool:
        clamped = to_ball(max(variance, self.start))
        tail_factor = self._compute_tail_factor(BALL_ARITHMETIC, clamped) if variance > self.end else 1
        return is_at_most(self._compute_root_term(BALL_ARITHMETIC, clamped) * tail_factor, threshold)

    def derive_threshold(self, threshold: Fraction, variance: Fraction) -> tuple[Derivation, ...]:
        weights = {"tail_weight": _TAIL_WEIGHT, "total_weight": self._compute_total_weight(BALL_ARITHMETIC)}
        values = {"curve": self, "threshold": threshold, "variance": variance, **weights}
        return (Derivation(INFO.name, values=values, method=INFO),)


class _Parameters(Parameters):
    start: PositiveParameter
    end: PositiveParameter


class _HajekRenyiFamily(BoundaryFamily[_Parameters]):
    def tune_parameters(self, delta: Fraction, focus: Focus) -> Tuning:
        """The mean logarithm is minimal when the constant part ends at e times `focus.low`."""
        start = round_to_rational(float(focus.low) * math.e, digits=3)
        return {"start": min(start, focus.high), "end": focus.high}

    def build_curve(self, delta: Fraction, parameters: _Parameters) -> Curve:
        if parameters.start > parameters.end:
            raise VerificationError(f"tuning `start` of method `{INFO.name}` exceeds `end`")
        return _HajekRenyi(delta, parameters.start, parameters.end, two_sided=self.process.side == "both")


HAJEK_RENYI: BoundaryMethod = Method(INFO, _HajekRenyiFamily, frozenset({Trait.TWO_SIDED}), _Parameters)
