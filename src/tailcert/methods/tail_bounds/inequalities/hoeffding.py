"""The Hoeffding–Azuma inequality, for equal or unequal ranges."""

from tailcert.methods.registry import Method, Trait
from tailcert.methods.tail_bounds.inequalities.sub_gaussian import GaussianTail
from tailcert.methods.tail_bounds.requirements import compute_total_squared_width
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess

METHOD = MethodInfo(
    name="hoeffding",
    display_name="Azuma–Hoeffding inequality",
    hypotheses="Supermartingale differences in predictable intervals whose squared lengths sum to at most W.",
    statement="P(∃k: Sₖ > x) ≤ exp(-2x² / W)",
    citation="Hoeffding (1963), Probability inequalities for sums of bounded random variables; Azuma (1967)",
    aliases=("azuma",),
)


def _build_tail(process: SumProcess) -> GaussianTail:
    return GaussianTail(METHOD, process, compute_total_squared_width(process) / 4)


HOEFFDING = Method(METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER}))
