"""Hoeffding's inequality in its relative-entropy form."""

from tailcert.methods.registry import Method, Trait
from tailcert.methods.tail_bounds.two_point import EntropyTail, TwoPointSum
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess

METHOD = MethodInfo(
    name="hoeffding-kl",
    display_name="Chernoff–Hoeffding inequality",
    hypotheses="At most n supermartingale differences in a fixed interval [-a, b].",
    statement="P(∃k: Sₖ > x) ≤ exp(-n kl(q + x / (n(a + b)), q)), where q = a / (a + b)",
    citation="Hoeffding (1963), Probability inequalities for sums of bounded random variables",
)


def _build_tail(process: SumProcess) -> EntropyTail:
    return EntropyTail(METHOD, process, TwoPointSum.from_range(process))


HOEFFDING_KL = Method(
    METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER, Trait.MAXIMIZED_OVER_MEAN, Trait.NEEDS_KNOWN_MEAN})
)
