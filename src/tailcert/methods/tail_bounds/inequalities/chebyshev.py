"""Chebyshev's inequality, and Kolmogorov's maximal form of it."""

from dataclasses import dataclass
from fractions import Fraction

from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.methods.tail_bounds.closed_form import ClosedFormBound
from tailcert.methods.tail_bounds.requirements import compute_total_variance
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.exact import round_sqrt_up, round_up

METHOD = MethodInfo(
    name="chebyshev",
    display_name="Chebyshev's inequality",
    hypotheses="Martingale differences with predictable quadratic variation at most v.",
    statement="P(∃k: |Sₖ| > x) ≤ v / x²",
    citation="Chebyshev (1867); for several steps, Kolmogorov (1928)",
    aliases=("kolmogorov",),
)


@dataclass(frozen=True)
class _Chebyshev(ClosedFormBound[Parameters]):
    variance: Fraction

    def compute_bound(self, level: Fraction, parameters: Parameters) -> Fraction:
        return self.variance / max(level**2, self.variance)

    def compute_min_level(self, delta: Fraction) -> Fraction:
        return round_up(round_sqrt_up(self.variance / delta))

    def get_template_context(self, level: Fraction, parameters: Parameters) -> dict[str, object]:
        return {"v": self.variance}


def _build_tail(process: SumProcess) -> _Chebyshev:
    return _Chebyshev(METHOD, process, compute_total_variance(process))


CHEBYSHEV = Method(METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER, Trait.TWO_SIDED}))
