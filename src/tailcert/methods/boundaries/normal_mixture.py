"""Robbins's normal mixture, for one side or for both at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from tailcert.methods.boundaries.arithmetic import Arithmetic, Real
from tailcert.methods.boundaries.conjugate import ConjugateMixture, define_conjugate_method
from tailcert.methods.boundaries.cumulant_bounds import compute_proxy_ratio
from tailcert.methods.registry import Trait
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess

INFO = MethodInfo(
    name="normal-mixture",
    display_name="Normal mixture",
    hypotheses="Conditionally sub-Gaussian increments whose variance proxies sum to at most rV.",
    statement="Uniformly in time, |S| ≤ √(r(V + ρ) ln((V + ρ) / (ρδ²))); the one-sided boundary is smaller",
    citation="Robbins (1970), Statistical methods related to the law of the iterated logarithm",
)


@dataclass(frozen=True)
class _NormalMixture(ConjugateMixture):
    proxy_ratio: Fraction
    two_sided: bool

    def compute_log_integral(self, arithmetic: Arithmetic, total: Real, variance: Real) -> Real:
        score = total / (arithmetic.to_real(self.proxy_ratio) * variance) ** 0.5
        log_integral = (score * score - arithmetic.log(variance)) / 2
        return log_integral if self.two_sided else log_integral + arithmetic.log(arithmetic.normal_cdf(score))

    def get_template_context(self) -> Mapping[str, object]:
        return {"prior": self.prior, "proxy_ratio": self.proxy_ratio, "two_sided": self.two_sided}


def _build_mixture(process: SumProcess, delta: Fraction, prior: Fraction) -> ConjugateMixture:
    return _NormalMixture(INFO, delta, prior, compute_proxy_ratio(process), two_sided=process.side == "both")


NORMAL_MIXTURE = define_conjugate_method(INFO, _build_mixture, Trait.TWO_SIDED)
