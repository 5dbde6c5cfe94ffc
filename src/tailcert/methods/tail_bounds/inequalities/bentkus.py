"""Bentkus's binomial comparison for a known variance, with the best squared hinge."""

from tailcert.methods.registry import Method, Trait
from tailcert.methods.tail_bounds.count_comparison import CountComparison, KnotParameters
from tailcert.methods.tail_bounds.two_point import TwoPointSum
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess

METHOD = MethodInfo(
    name="bentkus",
    display_name="Bentkus's inequality (bounded variance)",
    hypotheses="At most n supermartingale differences bounded above by b, with predictable quadratic variation at "
    "most v.",
    statement="P(∃k: Sₖ > x) ≤ E(T - h)₊² / (x - h)², where T is a sum of n independent centred variables on "
    "{-v/(nb), b}",
    citation="Bentkus (2004), On Hoeffding's inequalities",
)


def _build_tail(process: SumProcess) -> CountComparison:
    return CountComparison.from_two_point_sum(METHOD, process, TwoPointSum.from_variance(process), power=2)


BENTKUS = Method(METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER, Trait.NEEDS_STATED_VARIANCE}), KnotParameters)
