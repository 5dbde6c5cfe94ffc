"""Chernoff's bound for increments whose distribution is known, or is chosen from a list."""

from functools import partial

from tailcert.methods.registry import Method, Trait
from tailcert.methods.tail_bounds.cumulants import list_known_actions
from tailcert.methods.tail_bounds.exponential import ExponentialTail, RateParameters
from tailcert.methods.tail_bounds.perturbation import build_perturbed_tail
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess

METHOD = MethodInfo(
    name="chernoff",
    display_name="Chernoff bound",
    hypotheses="The conditional distribution of each increment is known, or belongs to a known finite set.",
    statement="P(∃k: Sₖ > x) ≤ exp(-λx + ΣKᵢ(λ)), where Kᵢ is the conditional cumulant generating function of Dᵢ",
    citation="Chernoff (1952), with Ville's inequality",
)


def _build_tail(process: SumProcess) -> ExponentialTail:
    return ExponentialTail.from_actions(METHOD, process, list_known_actions)


CHERNOFF = Method(
    METHOD,
    partial(build_perturbed_tail, _build_tail),
    frozenset({Trait.CONVEX_ORDER, Trait.NEEDS_KNOWN_MEAN}),
    RateParameters,
)
