"""Mixtures whose prior is conjugate to ψ, so that the integral over all rates has a closed form."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import arb

from tailcert.errors import NotApplicableError
from tailcert.methods.boundaries.arithmetic import BALL_ARITHMETIC, Arithmetic, Real, load_float_arithmetic
from tailcert.methods.boundaries.curve import BoundaryFamily, BoundaryMethod, Focus, PositiveParameter
from tailcert.methods.boundaries.mixture import Mixture
from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.methods.tail_bounds.closed_form import compute_log_inverse
from tailcert.model.base import Tuning
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.balls import to_ball
from tailcert.numerics.exact import round_to_rational
from tailcert.numerics.search import find_minimum

# Incomplete gamma and beta functions of larger shapes cancel in floats and are slow in balls.
_MAX_SHAPE = 10**10


@dataclass(frozen=True)
class ConjugateMixture(Mixture):
    """M = I(S, V + ρ) / I(0, ρ), where I(s, w) integrates exp(λs - ψ(λ)w) against a fixed measure."""

    prior: Fraction  # ρ, in units of V

    @abstractmethod
    def compute_log_integral(self, arithmetic: Arithmetic, total: Real, variance: Real) -> Real:
        """Return ln I(`total`, `variance`) in `arithmetic`, up to an additive constant."""

    @property
    def variance_unit(self) -> Fraction | None:
        """The amount of V that adds 1 to the shape parameters of the special functions, if there are any."""
        return None

    def compute_log_mixture(self, total: Fraction, variance: Fraction) -> arb:
        self.check_variance_limit(variance)
        log_mixture: arb = self._compute_log_ratio(BALL_ARITHMETIC, to_ball(total), to_ball(variance))
        return log_mixture

    def estimate_log_mixture(self, totals: FloatArray, variances: FloatArray) -> FloatArray:
        return np.asarray(self._compute_log_ratio(load_float_arithmetic(), totals, variances))

    def compute_initial_guess(self, variances: FloatArray) -> FloatArray:
        return np.sqrt((variances + float(self.prior)) * (2 * self.log_inverse_delta + 1))

    def check_variance_limit(self, variance: Fraction) -> None:
        if self.variance_unit is not None and variance + self.prior > _MAX_SHAPE * self.variance_unit:
            message = f"is limited to values of V up to {float(_MAX_SHAPE * self.variance_unit):.3g}"
            raise NotApplicableError(message, "work-limit")

    def _compute_log_ratio(self, arithmetic: Arithmetic, total: Real, variance: Real) -> Real:
        prior, log_integral = arithmetic.to_real(self.prior), self.compute_log_integral
        return log_integral(arithmetic, total, variance + prior) - log_integral(arithmetic, 0 * prior, prior)


_MixtureBuilder = Callable[[SumProcess, Fraction, Fraction], ConjugateMixture]


class _Parameters(Parameters):
    prior: PositiveParameter


@dataclass(frozen=True)
class _ConjugateFamily(BoundaryFamily[_Parameters]):
    build_mixture: _MixtureBuilder

    def tune_parameters(self, delta: Fraction, focus: Focus) -> Tuning:
        self.build_mixture(self.process, delta, focus.low).check_variance_limit(max(focus.high, focus.max_tabulated))

        def compute_cost(log_prior: float) -> float:
            mixture = self.build_mixture(self.process, delta, Fraction(math.exp(log_prior)))
            return focus.compute_mean_log(mixture.estimate_thresholds, count=8)

        # For a single V the best ρ is near V / (2 ln(1/δ)), and a wide focus favours its low end.
        offset = math.log(2 * float(compute_log_inverse(delta)) + 1)
        centre = float(focus.low) * math.exp(focus.log_width / 2)
        bracket = math.log(focus.low) - offset - 2, math.log(centre) - offset + 3
        log_prior = find_minimum(compute_cost, *bracket, tolerance=0.02)
        return {"prior": round_to_rational(math.exp(log_prior), digits=3)}

    def build_curve(self, delta: Fraction, parameters: _Parameters) -> ConjugateMixture:
        return self.build_mixture(self.process, delta, parameters.prior)


def define_conjugate_method(info: MethodInfo, build_mixture: _MixtureBuilder, *traits: Trait) -> BoundaryMethod:
    """Return the method `info` with `traits`. `build_mixture` takes the process, δ and ρ."""
    return Method(info, lambda process: _ConjugateFamily(process, build_mixture), frozenset(traits), _Parameters)
