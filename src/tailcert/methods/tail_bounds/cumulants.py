"""Cumulant functions, K(λ) = ln E exp(λD), in balls. Where the mean does not exist the ball is not finite."""

from collections.abc import Callable
from fractions import Fraction

from flint import arb

from tailcert.errors import NotApplicableError
from tailcert.methods.tail_bounds.recursions.decision_process import IDLE_ACTION
from tailcert.model.distributions import Action, Distribution, FiniteDistribution, ParametricDistribution
from tailcert.model.sum_process import Step
from tailcert.numerics.balls import to_ball
from tailcert.numerics.propagator import build_finite_cumulant

Cumulant = Callable[[arb], arb]
_MAX_OUTCOME_COUNT = 400


def build_cumulant(distribution: Distribution) -> Cumulant:
    if isinstance(distribution, FiniteDistribution):
        return build_finite_cumulant(distribution.outcomes)
    standard_cumulant = _build_parametric_cumulant(distribution)
    scale, shift = to_ball(distribution.scale), to_ball(distribution.shift)
    return lambda rate: rate * shift + standard_cumulant(rate * scale)


def _build_parametric_cumulant(distribution: ParametricDistribution) -> Cumulant:
    # The first and the last parameter of the family: (n, p), (low, high), (mean, deviation), or its only one.
    a, b = (to_ball(distribution.parameters[0]), to_ball(distribution.parameters[-1]))
    cumulants_by_family: dict[str, Cumulant] = {
        "binomial": lambda t: a * (1 - b + b * t.exp()).log(),
        "poisson": lambda t: a * t.expm1(),
        "uniform": lambda t: t * a + ((t * (b - a)).expm1() / (t * (b - a))).log(),
        "normal": lambda t: t * a + t * b * t * b / 2,
        "exponential": lambda t: -(-t / a).log1p(),
    }
    return cumulants_by_family[distribution.family]


def build_two_point_distribution(low: Fraction, high: Fraction, mean: Fraction = Fraction(0)) -> FiniteDistribution:
    """Return the distribution on {`low`, `high`} that has `mean`."""
    probability = (mean - low) / (high - low)
    return FiniteDistribution(((low, 1 - probability), (high, probability)))


def list_known_actions(step: Step) -> tuple[Action, ...]:
    """Return each conditional distribution of `step`, with a lower bound on its increment of V."""
    if step.distribution is not None:
        action = Action(step.distribution, step.variance_process.min_positive_amount)
        return (action, IDLE_ACTION) if step.has_indicator else (action,)
    if step.candidate_distributions:
        return step.candidate_distributions
    raise NotApplicableError(
        "requires increments of known distribution, but `distribution` is not stated", "distribution"
    )


def count_outcomes(distribution: Distribution) -> int:
    """Return the number of terms in the cumulant function of `distribution`."""
    return len(distribution.outcomes) if isinstance(distribution, FiniteDistribution) else 1


def is_constant(distribution: Distribution) -> bool:
    return isinstance(distribution, FiniteDistribution) and len(distribution.outcomes) == 1


def check_outcome_count(count: int) -> None:
    if count > _MAX_OUTCOME_COUNT:
        raise NotApplicableError(
            f"requires at most {_MAX_OUTCOME_COUNT} outcomes, but `distribution` has {count} or more", "work-limit"
        )
