"""Enumerate the joint outcomes of finite draws, and enclose the moments of a formula with inexact values."""

import math
from collections.abc import Collection, Iterator, Mapping
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from tailcert.expressions.arithmetic import IRRATIONAL_DIGITS, MAX_BITS, count_bits
from tailcert.expressions.interval_arithmetic import RationalInterval
from tailcert.expressions.traversal import count_nodes, evaluate_tree, list_leaves
from tailcert.expressions.tree import Node, VariableRef
from tailcert.model.distributions import Distribution, FiniteDistribution
from tailcert.numerics.enclosure import Real, get_lower_bound, get_upper_bound
from tailcert.numerics.exact import round_down, round_up
from tailcert.validation.variables.domains import enumerate_grid
from tailcert.validation.variables.model import Model

_MAX_WORK = 40_000  # nodes, summed over the outcomes
_MAX_CHOICES = 16
_DIGITS = IRRATIONAL_DIGITS + 10  # decimal bounds keep the denominators of the sums short

RealDistribution = dict[Real, Fraction]  # each value with its probability


class MomentBounds(NamedTuple):
    mean: RationalInterval
    max_variance: Fraction


def select_finite_distributions(distributions: Mapping[str, Distribution | None]) -> dict[str, FiniteDistribution]:
    return {name: marginal for name, marginal in distributions.items() if isinstance(marginal, FiniteDistribution)}


def enumerate_joint_outcomes(
    distributions: Mapping[str, FiniteDistribution],
) -> Iterator[tuple[dict[Node, Fraction], Fraction]]:
    """Yield each joint outcome of the independent `distributions`, with its probability."""
    leaves = [VariableRef(name) for name in distributions]
    for outcome in product(*(distribution.outcomes for distribution in distributions.values())):
        probability = math.prod((probability for _, probability in outcome), start=Fraction(1))
        yield {leaf: value for leaf, (value, _) in zip(leaves, outcome, strict=True)}, probability


def count_outcome_work(distributions: Collection[FiniteDistribution]) -> int:
    """The number of joint outcomes, weighted by the quadratic cost of arithmetic on long probabilities."""
    bit_count = sum(
        max((count_bits(probability) for _, probability in distribution.outcomes), default=0)
        for distribution in distributions
    )
    return math.prod(len(distribution.outcomes) for distribution in distributions) * max(bit_count // MAX_BITS, 1) ** 2


def enumerate_distributions(model: Model, tree: Node) -> list[RealDistribution] | None:
    """The distribution of `tree` for each choice of its predictable leaves.

    None unless the choices are few, and the draws are independent with constant finite distributions.
    """
    draws = {name: model.draws[name] for name in model.list_draws(tree)}
    if not model.are_independent(draws) or any(list_leaves(*draw.trees) for draw in draws.values()):
        return None
    constants: dict[Node, Fraction] = {}
    marginals = select_finite_distributions(
        {name: draw.evaluate_distribution(constants.__getitem__) for name, draw in draws.items()}
    )
    box = model.ranges.build_box(*(leaf for leaf in list_leaves(tree) if not model.is_random(leaf)))
    choices = list(enumerate_grid(box, _MAX_CHOICES) or [])
    work = len(choices) * count_nodes(tree) * math.prod(len(marginal.outcomes) for marginal in marginals.values())
    if len(marginals) < len(draws) or not 0 < work <= _MAX_WORK:
        return None
    distributions = []
    for choice in choices:
        distribution: RealDistribution = {}
        for outcome, probability in enumerate_joint_outcomes(marginals):
            value = evaluate_tree(tree, (choice | outcome).__getitem__)
            distribution[value] = distribution.get(value, 0) + probability
        distributions.append(distribution)
    return distributions


def enclose_values(distribution: RealDistribution) -> list[tuple[Fraction, Fraction, Fraction]]:
    """The lower bound, the upper bound and the probability of each value."""
    return [
        (value, value, probability)
        if isinstance(value, Fraction)
        else (round_down(get_lower_bound(value), _DIGITS), round_up(get_upper_bound(value), _DIGITS), probability)
        for value, probability in distribution.items()
    ]


def enclose_mean(distribution: RealDistribution) -> tuple[Fraction, Fraction]:
    outcomes = enclose_values(distribution)
    return (
        round_down(sum(low * probability for low, _, probability in outcomes), _DIGITS),
        round_up(sum(high * probability for _, high, probability in outcomes), _DIGITS),
    )


def enclose_moments(model: Model, tree: Node) -> MomentBounds | None:
    """Bounds that hold for every choice of the predictable leaves, if the outcomes can be enumerated."""
    if (distributions := enumerate_distributions(model, tree)) is None:
        return None
    means = list(map(enclose_mean, distributions))
    # The mean squared deviation from any constant is at least the variance.
    variances = [
        sum(
            max(high - center, center - low) ** 2 * probability
            for low, high, probability in enclose_values(distribution)
        )
        for distribution, (center, _) in zip(distributions, means, strict=True)
    ]
    mean = RationalInterval(min(low for low, _ in means), max(high for _, high in means))
    return MomentBounds(mean, round_up(max(variances), _DIGITS))
