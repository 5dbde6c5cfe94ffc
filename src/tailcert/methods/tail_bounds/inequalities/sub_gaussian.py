"""The tail of a sum of sub-Gaussian steps."""

from dataclasses import dataclass
from fractions import Fraction

from flint import arb

from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.methods.tail_bounds.closed_form import ClosedFormBound, compute_log_inverse, round_ball_up
from tailcert.methods.tail_bounds.requirements import compute_total_bound
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.balls import to_ball

METHOD = MethodInfo(
    name="sub-gaussian",
    display_name="Sub-Gaussian tail bound",
    hypotheses="Conditionally sub-Gaussian supermartingale differences whose variance proxies sum to at most v.",
    statement="P(∃k: Sₖ > x) ≤ exp(-x² / (2v))",
    citation="Chernoff (1952), with Ville's inequality",
)


@dataclass(frozen=True)
class GaussianTail(ClosedFormBound[Parameters]):
    variance_proxy: Fraction

    def compute_bound(self, level: Fraction, parameters: Parameters) -> arb:
        return to_ball(-(level**2) / (2 * self.variance_proxy)).exp()

    def compute_min_level(self, delta: Fraction) -> Fraction:
        return round_ball_up((2 * to_ball(self.variance_proxy) * compute_log_inverse(delta)).sqrt())

    def get_template_context(self, level: Fraction, parameters: Parameters) -> dict[str, object]:
        return {
            "v": self.variance_proxy,
            "squared_widths": 4 * self.variance_proxy,
            "rate": level / self.variance_proxy,
        }


def _build_tail(process: SumProcess) -> GaussianTail:
    variance_proxy = compute_total_bound(
        process,
        lambda step: step.sub_gaussian,
        "sub-Gaussian increments",
        lambda variance_process: variance_process.proxy_ratio,
        "distribution",
    )
    return GaussianTail(METHOD, process, variance_proxy)


SUB_GAUSSIAN = Method(METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER, Trait.NEEDS_STATED_VARIANCE}))
