"""Rational distributions that dominate a step with irrational values, so that exact methods apply to it.

Each construction makes every crossing of a flat, non-negative threshold by the true sum a crossing by the
dominating sum. None preserves the variance, so none is used with a budget or a growing boundary.
"""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from tailcert.expressions.arithmetic import TooLargeError, UndefinedError
from tailcert.expressions.interval_arithmetic import FALSE
from tailcert.expressions.traversal import is_rounded
from tailcert.expressions.tree import Node
from tailcert.model.distributions import FiniteDistribution
from tailcert.model.sum_process import Side, Step
from tailcert.validation.analysis.candidate_distributions import is_symmetric
from tailcert.validation.analysis.enumeration import (
    RealDistribution,
    enclose_mean,
    enclose_values,
    enumerate_distributions,
)
from tailcert.validation.analysis.steps import to_rational_interval
from tailcert.validation.assumption_log import AssumptionLog
from tailcert.validation.variables.draws import build_distribution
from tailcert.validation.variables.model import Model

Outcomes = list[tuple[Fraction, Fraction, Fraction]]  # lower bound, upper bound, probability

_POINT_MASS_AT_ZERO: RealDistribution = {Fraction(0): Fraction(1)}


def add_dominating_increment(model: Model, step: Step, tree: Node, side: Side, log: AssumptionLog) -> Step:
    """`step` with a distribution that dominates the sum of the increments `tree` on `side`, if one is found.

    `tree` must be the formula of every step, since a factor for each block would not scale the whole sum.
    """
    distribution, has_indicator = _find_distribution(model, step, tree)
    if distribution is None:
        return step
    outcomes = enclose_values(distribution)
    if to_rational_interval(step.drift) == FALSE and len(outcomes) == 2:
        reason = "With two values and mean zero, this multiplies the whole sum by a factor of at least 1."
        return _set_distribution(step, _round_outward(outcomes), has_indicator, "away from zero", reason, log)
    dominating = build_distribution(
        (high if side == "upper" else low, probability) for low, high, probability in outcomes
    )
    if side == "both" or (dominating.mean > 0 if side == "upper" else dominating.mean < 0):
        return step
    reason = "Every partial sum then moves towards the threshold."
    return _set_distribution(step, dominating, has_indicator, "up" if side == "upper" else "down", reason, log)


def add_dominating_value(model: Model, step: Step, tree: Node, log: AssumptionLog) -> Step:
    """`step` with a distribution whose tails dominate those of `tree` less its mean, if one is found."""
    distribution, has_indicator = _find_distribution(model, step, tree)
    if distribution is None:
        return step
    mean_low, mean_high = enclose_mean(distribution)
    centered = [(low - mean_high, high - mean_low, weight) for low, high, weight in enclose_values(distribution)]
    reason = "Both tails of the deviation can only grow."
    return _set_distribution(step, _round_outward(centered), has_indicator, "away from the mean", reason, log)


def _find_distribution(model: Model, step: Step, tree: Node) -> tuple[RealDistribution | None, bool]:
    """The only distribution of `tree` besides the point mass at zero, and whether that point mass is possible."""
    if step.distribution is not None or step.candidate_distributions is not None:
        return None, False
    with suppress(TooLargeError, UndefinedError):
        if is_rounded(inlined := model.ranges.inline_rules(tree)):
            distributions = enumerate_distributions(model, inlined) or []
            others = [distribution for distribution in distributions if distribution != _POINT_MASS_AT_ZERO]
            if others and all(distribution == others[0] for distribution in others):
                return others[0], len(others) < len(distributions)
    return None, False


def _round_outward(outcomes: Outcomes) -> FiniteDistribution | None:
    """A mean-zero distribution in which no value is nearer to zero, or None if a sign is undecided."""
    if any(low < 0 < high for low, high, _ in outcomes):
        return None
    rounded = [(high if high > 0 else low, probability) for low, high, probability in outcomes]
    positive_part = sum(value * probability for value, probability in rounded if value > 0)
    negative_part = -sum(value * probability for value, probability in rounded if value < 0)
    if not positive_part or not negative_part:
        return None
    larger_part = max(positive_part, negative_part)
    return build_distribution(
        (value * larger_part / (positive_part if value > 0 else negative_part), probability)
        for value, probability in rounded
    )


def _set_distribution(
    step: Step,
    dominating: FiniteDistribution | None,
    has_indicator: bool,
    direction: str,
    reason: str,
    log: AssumptionLog,
) -> Step:
    if dominating is None:
        return step
    log.add_proved("dominating-law", f"For exact methods, irrational values are rounded {direction}.", reason)
    return replace(
        step,
        distribution=dominating,
        has_indicator=has_indicator,
        symmetric=step.symmetric and is_symmetric(dominating),
    )
