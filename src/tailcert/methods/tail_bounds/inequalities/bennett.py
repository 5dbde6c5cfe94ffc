"""Freedman's inequality in Bennett's form."""

from dataclasses import dataclass
from fractions import Fraction

from flint import arb

from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.methods.tail_bounds.closed_form import ClosedFormBound
from tailcert.methods.tail_bounds.requirements import compute_max_increment, compute_total_variance
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.balls import to_ball

METHOD = MethodInfo(
    name="bennett",
    display_name="Bennett's inequality",
    hypotheses="Supermartingale differences bounded above by b, with predictable quadratic variation at most v.",
    statement="P(∃k: Sₖ > x) ≤ exp(-(v/b²) g(bx/v)), where g(u) = (1 + u) ln(1 + u) - u",
    citation="Bennett (1962); for martingales, Freedman (1975), On tail probabilities for martingales",
)


@dataclass(frozen=True)
class _Bennett(ClosedFormBound[Parameters]):
    max_increment: Fraction
    variance: Fraction

    def compute_bound(self, level: Fraction, parameters: Parameters) -> arb:
        ratio = to_ball(self.max_increment * level / self.variance)
        return (to_ball(self.variance / self.max_increment**2) * (ratio - (1 + ratio) * ratio.log1p())).exp()

    def get_template_context(self, level: Fraction, parameters: Parameters) -> dict[str, object]:
        ratio = self.max_increment * level / self.variance
        rate = to_ball(ratio).log1p() / to_ball(self.max_increment)
        return {"b": self.max_increment, "v": self.variance, "ratio": ratio, "rate": rate}


def _build_tail(process: SumProcess) -> _Bennett:
    return _Bennett(METHOD, process, compute_max_increment(process), compute_total_variance(process))


BENNETT = Method(METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER, Trait.NEEDS_STATED_VARIANCE}))
