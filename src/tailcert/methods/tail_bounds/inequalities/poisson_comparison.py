"""The comparison with a Poisson count, under the hypotheses of Freedman's inequality or for Poisson steps."""

from tailcert.methods.registry import Method, Trait
from tailcert.methods.tail_bounds.count_comparison import CountComparison, KnotParameters
from tailcert.methods.tail_bounds.counts import CountVariable
from tailcert.methods.tail_bounds.requirements import compute_max_jump, compute_total_variance
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess

METHOD = MethodInfo(
    name="poisson-comparison",
    display_name="Poisson comparison inequality",
    hypotheses="Supermartingale differences whose values or Poisson jumps are at most b, with predictable quadratic "
    "variation at most v.",
    statement="P(∃k: Sₖ > x) ≤ E(T - h)₊² / (x - h)², where T is b times a centred Poisson variable with parameter "
    "v/b²",
    citation="Proved in full here, after Bentkus (2004), On Hoeffding's inequalities; see also Kuchibhotla"
    " (2024), On the missing factor in some concentration inequalities for martingales",
)


def _build_tail(process: SumProcess) -> CountComparison:
    max_jump, variance = compute_max_jump(process), compute_total_variance(process)
    count = CountVariable(variance / max_jump**2)
    return CountComparison(METHOD, process, count, max_jump, power=2, base_context={"b": max_jump, "v": variance})


POISSON_COMPARISON = Method(
    METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER, Trait.NEEDS_KNOWN_MEAN}), KnotParameters
)
