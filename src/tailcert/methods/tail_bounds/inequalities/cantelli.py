"""Cantelli's one-sided inequality, in its maximal form."""

from dataclasses import dataclass
from fractions import Fraction

from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.methods.tail_bounds.closed_form import ClosedFormBound
from tailcert.methods.tail_bounds.inequality import Inequality
from tailcert.methods.tail_bounds.requirements import compute_total_variance
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.exact import round_sqrt_up, round_up

METHOD = MethodInfo(
    name="cantelli",
    display_name="Cantelli's inequality",
    hypotheses="Supermartingale differences with predictable quadratic variation at most v.",
    statement="P(∃k: Sₖ > x) ≤ v / (v + x²)",
    citation="Cantelli (1928), Sui confini della probabilità",
)


@dataclass(frozen=True)
class _Cantelli(ClosedFormBound[Parameters]):
    variance: Fraction

    def compute_bound(self, level: Fraction, parameters: Parameters) -> Fraction:
        return self.variance / (self.variance + level**2)

    def compute_min_level(self, delta: Fraction) -> Fraction:
        return round_up(round_sqrt_up(self.variance * (1 - delta) / delta))

    def get_template_context(self, level: Fraction, parameters: Parameters) -> dict[str, object]:
        return {"v": self.variance, "shift": self.variance / level if level else None}


def _build_tail(process: SumProcess) -> _Cantelli:
    return _Cantelli(METHOD, process, compute_total_variance(process))


CANTELLI: Inequality[SumProcess] = Method(METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER}))
