"""The sum cannot exceed its largest possible value."""

from dataclasses import dataclass
from fractions import Fraction

from tailcert.errors import NotApplicableError
from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.methods.tail_bounds.closed_form import ClosedFormBound
from tailcert.methods.tail_bounds.requirements import bound_increment, bound_step_variance, require_bounds
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import Step, SumProcess

METHOD = MethodInfo(
    name="trivial",
    display_name="Deterministic bound",
    hypotheses="Finitely many increments that are bounded above, or non-positive increments.",
    statement="Sₖ never exceeds the sum of the positive upper bounds on the increments.",
    citation="",
)


@dataclass(frozen=True)
class _Trivial(ClosedFormBound[Parameters]):
    max_sum: Fraction

    def compute_bound(self, level: Fraction, parameters: Parameters) -> Fraction:
        return Fraction(level < self.max_sum)

    def compute_min_level(self, delta: Fraction) -> Fraction:
        return self.max_sum

    def get_template_context(self, level: Fraction, parameters: Parameters) -> dict[str, object]:
        return {"max_sum": self.max_sum}


def _bound_attainable_increment(step: Step) -> Fraction | None:
    is_nonnegative = step.range.low is not None and step.range.low >= 0
    return Fraction(0) if is_nonnegative or bound_step_variance(step) == 0 else bound_increment(step)


def _build_tail(process: SumProcess) -> _Trivial:
    is_constant = process.variance_budget == 0 or process.max_active_steps == 0
    if is_constant or all(_bound_attainable_increment(block.step) == 0 for block in process.blocks):
        return _Trivial(METHOD, process, Fraction(0))
    max_sum = process.compute_max_total(_bound_attainable_increment)
    if max_sum is None:
        require_bounds(process, _bound_attainable_increment, "increments that are bounded on this side")
        raise NotApplicableError("requires a bounded sum, but `horizon` is unlimited", "range")
    return _Trivial(METHOD, process, max_sum)


TRIVIAL = Method(METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER, Trait.NEEDS_HORIZON}))
