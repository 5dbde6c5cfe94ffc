"""Bentkus's binomial comparison for a known range, with the best hinge."""

from tailcert.methods.registry import Method, Trait
from tailcert.methods.tail_bounds.count_comparison import CountComparison, KnotParameters
from tailcert.methods.tail_bounds.two_point import TwoPointSum
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess

METHOD = MethodInfo(
    name="bentkus-range",
    display_name="Bentkus's inequality (bounded range)",
    hypotheses="At most n supermartingale differences in a fixed interval [-a, b].",
    statement="P(∃k: Sₖ > x) ≤ E(T - h)₊ / (x - h), where T is a sum of n independent centred variables on {-a, b}",
    citation="Bentkus (2004), On Hoeffding's inequalities",
)


def _build_tail(process: SumProcess) -> CountComparison:
    return CountComparison.from_two_point_sum(METHOD, process, TwoPointSum.from_range(process), power=1)


BENTKUS_RANGE = Method(METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER, Trait.MAXIMIZED_OVER_MEAN}), KnotParameters)
