"""Chernoff's bound for the worst-case distribution of each increment. It uses drift and unequal ranges."""

from fractions import Fraction

from tailcert.errors import NotApplicableError
from tailcert.methods.registry import Method, Trait
from tailcert.methods.tail_bounds.cumulants import build_two_point_distribution
from tailcert.methods.tail_bounds.exponential import ExponentialTail, RateParameters
from tailcert.methods.tail_bounds.requirements import bound_increment, bound_step_variance
from tailcert.model.distributions import Action, Distribution, FiniteDistribution, ParametricDistribution
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import Step, SumProcess
from tailcert.numerics.exact import round_sqrt_up, round_up

METHOD = MethodInfo(
    name="chernoff-worst-law",
    display_name="Extremal Chernoff bound",
    hypotheses="Supermartingale differences with negative drift or unequal bounds, each bounded above or sub-Gaussian.",
    statement="P(∃k: Sₖ > x) ≤ exp(-λx + ΣKᵢ(λ)), where Kᵢ is the cumulant generating function of the extremal "
    "distribution of Dᵢ",
    citation="Chernoff (1952); Bennett (1962); Hoeffding (1963)",
)


def _build_worst_distribution(step: Step) -> Distribution:
    drift, max_increment, variance = step.drift.high or Fraction(0), bound_increment(step), bound_step_variance(step)
    if variance == 0 or max_increment == drift:
        return FiniteDistribution(((drift, Fraction(1)),))
    if max_increment is not None and variance is not None:
        low = drift - variance / (max_increment - drift)
        if step.range.low is not None and low < step.range.low < drift:
            low = step.range.low
        return build_two_point_distribution(low, max_increment, drift)
    if step.sub_gaussian is not None:
        return ParametricDistribution("normal", (drift, round_up(round_sqrt_up(step.sub_gaussian))))
    raise NotApplicableError(
        "requires `range` bounded above and `variance`, since `sub_gaussian` is not stated", "variance"
    )


def _build_tail(process: SumProcess) -> ExponentialTail:
    if len(process.blocks) == 1 and not process.blocks[0].step.drift.high:
        raise NotApplicableError("requires a drift away from this side, since `increments` has one block", "drift")
    return ExponentialTail.from_actions(
        METHOD,
        process,
        lambda step: (Action(_build_worst_distribution(step), step.variance_process.min_positive_amount),),
    )


CHERNOFF_WORST_CASE = Method(
    METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER, Trait.NEEDS_KNOWN_MEAN}), RateParameters
)
