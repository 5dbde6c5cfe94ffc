"""McDiarmid's inequality of bounded differences."""

from tailcert.errors import NotApplicableError
from tailcert.methods.registry import Method, Trait
from tailcert.methods.tail_bounds.inequalities.sub_gaussian import GaussianTail
from tailcert.methods.tail_bounds.requirements import compute_total_squared_width
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess

METHOD = MethodInfo(
    name="mcdiarmid",
    display_name="McDiarmid's inequality",
    hypotheses="A function of independent variables whose squared bounded-difference constants sum to W.",
    statement="P(f - E f > x) ≤ exp(-2x² / W)",
    citation="McDiarmid (1989), On the method of bounded differences",
)


def _build_tail(process: SumProcess) -> GaussianTail:
    if process.quantity != "function":
        raise NotApplicableError(f"requires `function`, but the spec has `{process.quantity}`", "question")
    return GaussianTail(METHOD, process, compute_total_squared_width(process) / 4)


MCDIARMID = Method(METHOD, _build_tail, frozenset({Trait.SUMS_ONLY}))
