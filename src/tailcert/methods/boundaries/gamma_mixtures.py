"""Gamma-Poisson and gamma-exponential mixtures, for increments that are bounded above."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from tailcert.methods.boundaries.arithmetic import Arithmetic, Real
from tailcert.methods.boundaries.conjugate import ConjugateMixture, define_conjugate_method
from tailcert.methods.boundaries.curve import HOWARD_2021, BoundaryMethod
from tailcert.methods.tail_bounds.requirements import compute_max_jump
from tailcert.model.explanation import MethodInfo

POISSON_INFO = MethodInfo(
    name="gamma-poisson-mixture",
    display_name="Gamma-Poisson mixture",
    hypotheses="Increments or Poisson jumps at most b.",
    statement="Uniformly in time, a gamma mixture of Bennett's supermartingales is less than 1/δ",
    citation=HOWARD_2021,
)
EXPONENTIAL_INFO = MethodInfo(
    name="gamma-exponential-mixture",
    display_name="Gamma-exponential mixture",
    hypotheses="Increments or Poisson jumps at most b.",
    statement="Uniformly in time, a gamma mixture of sub-exponential supermartingales is less than 1/δ",
    citation=HOWARD_2021,
)


@dataclass(frozen=True)
class _GammaMixture(ConjugateMixture):
    max_increment: Fraction

    def get_template_context(self) -> Mapping[str, object]:
        return {"prior": self.prior, "b": self.max_increment}


class _GammaPoisson(_GammaMixture):
    @property
    def variance_unit(self) -> Fraction:
        return self.max_increment**2

    def compute_log_integral(self, arithmetic: Arithmetic, total: Real, variance: Real) -> Real:
        point = variance / arithmetic.to_real(self.variance_unit)
        shape = point + total / arithmetic.to_real(self.max_increment)
        incomplete = arithmetic.log_gamma(shape) + arithmetic.log(arithmetic.upper_gamma(shape, point))
        return point - shape * arithmetic.log(point) + incomplete


class _GammaExponential(_GammaMixture):
    @property
    def variance_unit(self) -> Fraction:
        return (self.max_increment / 2) ** 2

    def compute_log_integral(self, arithmetic: Arithmetic, total: Real, variance: Real) -> Real:
        shape = variance / arithmetic.to_real(self.variance_unit)
        point = shape + total / arithmetic.to_real(self.max_increment / 2)
        incomplete = arithmetic.log_gamma(shape) + arithmetic.log(1 - arithmetic.upper_gamma(shape, point))
        return point - shape * arithmetic.log(point) + incomplete


def _define_method(info: MethodInfo, mixture_type: type[_GammaMixture]) -> BoundaryMethod:
    return define_conjugate_method(
        info, lambda process, delta, prior: mixture_type(info, delta, prior, compute_max_jump(process))
    )


GAMMA_POISSON = _define_method(POISSON_INFO, _GammaPoisson)
GAMMA_EXPONENTIAL = _define_method(EXPONENTIAL_INFO, _GammaExponential)
