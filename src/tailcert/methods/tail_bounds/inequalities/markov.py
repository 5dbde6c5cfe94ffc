"""Markov's inequality, and Ville's maximal form of it."""

from dataclasses import dataclass
from fractions import Fraction

from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.methods.tail_bounds.closed_form import ClosedFormBound
from tailcert.methods.tail_bounds.requirements import bound_decrement, compute_total_bound
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess

METHOD = MethodInfo(
    name="markov",
    display_name="Markov's inequality",
    hypotheses="Finitely many supermartingale differences whose lower bounds sum to -A.",
    statement="P(∃k: Sₖ > x) ≤ A / (A + x)",
    citation="Markov's inequality; for several steps, Ville (1939), Étude critique de la notion de collectif",
)


@dataclass(frozen=True)
class _Markov(ClosedFormBound[Parameters]):
    total_decrement: Fraction

    def compute_bound(self, level: Fraction, parameters: Parameters) -> Fraction:
        return self.total_decrement / (self.total_decrement + level)

    def compute_min_level(self, delta: Fraction) -> Fraction:
        return self.total_decrement * (1 - delta) / delta

    def get_template_context(self, level: Fraction, parameters: Parameters) -> dict[str, object]:
        return {"total_decrement": self.total_decrement}


def _build_tail(process: SumProcess) -> _Markov:
    total_decrement = compute_total_bound(process, bound_decrement, "increments that are bounded on the opposite side")
    return _Markov(METHOD, process, total_decrement)


MARKOV = Method(METHOD, _build_tail, frozenset({Trait.SUMS_ONLY}))
