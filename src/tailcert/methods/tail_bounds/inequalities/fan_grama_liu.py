"""The Fan–Grama–Liu inequality: Bennett's, sharpened by a limit on the number of steps."""

from tailcert.methods.registry import Method, Trait
from tailcert.methods.tail_bounds.two_point import EntropyTail, TwoPointSum
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess

METHOD = MethodInfo(
    name="fan-grama-liu",
    display_name="Fan–Grama–Liu inequality",
    hypotheses="At most n supermartingale differences bounded above by b, with predictable quadratic variation at "
    "most v.",
    statement="P(∃k: Sₖ > x) ≤ exp(-n kl((v + bx) / (v + nb²), v / (v + nb²)))",
    citation="Fan, Grama and Liu (2012), Hoeffding's inequality for supermartingales",
)


def _build_tail(process: SumProcess) -> EntropyTail:
    return EntropyTail(METHOD, process, TwoPointSum.from_variance(process))


FAN_GRAMA_LIU = Method(METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER, Trait.NEEDS_STATED_VARIANCE}))
