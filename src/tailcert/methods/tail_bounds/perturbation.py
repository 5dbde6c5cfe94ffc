"""Tail bounds for steps with inexact numbers, by coupling them with a rational approximation.

Over n inexact steps the draws of the two processes differ with probability at most n * total_variation.
Otherwise their sums stay within n * value_error, and the rational process spends no more of the budget.
So P(S > x) <= P(rational S > x - n * value_error) + n * total_variation.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any

from tailcert.errors import NotApplicableError
from tailcert.methods.registry import Parameters
from tailcert.methods.tail_bounds.inequality import TailBound
from tailcert.methods.tail_bounds.recursions.decision_process import IDLE_ACTION, merge_outcomes
from tailcert.model.distributions import (
    Action,
    FiniteDistribution,
    RationalApproximation,
    StateMachine,
    Transition,
    get_outcomes,
)
from tailcert.model.explanation import Derivation
from tailcert.model.sum_process import Block, Step, SumProcess
from tailcert.numerics.balls import ProvedValue, add_values, get_upper_bound, is_at_most
from tailcert.numerics.exact import format_number

TailBuilder = Callable[[SumProcess], TailBound[Any]]

_MAX_TIE_DENOMINATOR = 10**6


@dataclass(frozen=True)
class PerturbedTail(TailBound[Parameters]):
    """A sum of exact increments can equal the level, and would exceed the level less `sum_error`.

    So at such levels `build_dominating_tail`, which rounds only the inexact increments up, is used instead.
    """

    rational_tail: TailBound[Parameters]
    sum_error: Fraction
    total_variation: Fraction
    build_dominating_tail: Callable[[], TailBound[Any]] | None

    def optimize_parameters(self, level: Fraction) -> Parameters:
        return self.rational_tail.optimize_parameters(level)

    def compute_bound(self, level: Fraction, parameters: Parameters) -> ProvedValue:
        tail, shifted_level = self._select_tail(level, parameters)
        if shifted_level < 0:
            return Fraction(1)
        return add_values(tail.compute_bound(shifted_level, parameters), self.total_variation)

    def build_derivations(self, level: Fraction, parameters: Parameters) -> tuple[Derivation, ...]:
        tail, shifted_level = self._select_tail(level, parameters)
        return tail.build_derivations(max(shifted_level, Fraction(0)), parameters)

    def compute_min_level(self, delta: Fraction) -> Fraction | None:
        if delta <= self.total_variation:
            raise NotApplicableError(f"`delta`, {format_number(delta)}, is within the rounding error", "precision")
        level = self.rational_tail.compute_min_level(delta - self.total_variation)
        if level is None or is_at_most(self.compute_bound(level, Parameters()), delta):
            return level
        return level + self.sum_error

    def _select_tail(self, level: Fraction, parameters: Parameters) -> tuple[TailBound[Any], Fraction]:
        shifted_level = level - self.sum_error
        if self.build_dominating_tail and self.sum_error and level.denominator <= _MAX_TIE_DENOMINATOR:
            shifted_bound = (
                self.rational_tail.compute_bound(shifted_level, parameters) if shifted_level >= 0 else Fraction(1)
            )
            if not is_at_most(shifted_bound, get_upper_bound(self.rational_tail.compute_bound(level, parameters))):
                with suppress(NotApplicableError):
                    tail = self.build_dominating_tail()
                    if is_at_most(tail.compute_bound(level, parameters), get_upper_bound(shifted_bound)):
                        return tail, level
        return self.rational_tail, shifted_level


def build_perturbed_tail(
    build_tail: TailBuilder, process: SumProcess, *, uses_state_machine: bool = False, is_exact: bool = False
) -> TailBound[Any]:
    """Apply `build_tail` to `process`, through the rational approximation of each step that has one.

    Unless `is_exact`, the method may assume no upward drift, so a positive rounded mean counts as an error.
    """
    approximations, sum_error, total_variation = {}, Fraction(0), Fraction(0)
    for index, block in enumerate(process.blocks):
        approximation = block.step.approximation
        if approximation and (approximation.actions or uses_state_machine):
            approximations[index] = approximation
            step_count = _count_inexact_steps(block, process.variance_budget, approximation)
            actions = () if is_exact else approximation.actions
            means = [FiniteDistribution(get_outcomes(action)).mean for action in actions]
            sum_error += step_count * (approximation.value_error + max([Fraction(0), *means]))
            total_variation += step_count * approximation.total_variation
    if not approximations:
        return build_tail(process)

    def build_variant(transform: Callable[[RationalApproximation], RationalApproximation]) -> TailBound[Any]:
        blocks = list(process.blocks)
        for index, approximation in approximations.items():
            step = _substitute_approximation(blocks[index].step, transform(approximation))
            blocks[index] = replace(blocks[index], step=step)
        return build_tail(replace(process, blocks=tuple(blocks)))

    can_dominate = is_exact and process.side == "upper"
    build_dominating = cache(lambda: build_variant(_round_values_up)) if can_dominate else None
    return PerturbedTail(build_variant(lambda value: value), sum_error, total_variation, build_dominating)


def _round_values_up(approximation: RationalApproximation) -> RationalApproximation:
    def round_value(value: Fraction) -> Fraction:
        return value + approximation.value_error * (value in approximation.inexact_values)

    def round_action(action: Action) -> Action:
        return replace(action, distribution=merge_outcomes((round_value(x), p) for x, p in get_outcomes(action)))

    def round_transition(transition: Transition) -> Transition:
        return replace(transition, outcomes=tuple((round_value(x), p, target) for x, p, target in transition.outcomes))

    actions = map(round_action, approximation.actions)
    if state_machine := approximation.state_machine:
        state_machine = StateMachine(tuple(tuple(map(round_transition, state)) for state in state_machine.states))
    return replace(approximation, actions=tuple(actions), state_machine=state_machine)


def _count_inexact_steps(block: Block, budget: Fraction | None, approximation: RationalApproximation) -> int:
    if block.step_count is not None:
        return block.step_count
    if budget is None or not approximation.min_variance:
        raise NotApplicableError("requires finitely many rounded increments, but `horizon` is unlimited", "horizon")
    return math.floor(budget / approximation.min_variance)


def _substitute_approximation(step: Step, approximation: RationalApproximation) -> Step:
    step = replace(step, state_machine=approximation.state_machine or step.state_machine, approximation=None)
    if not approximation.actions:
        return step
    distributions = {action.distribution for action in approximation.actions}
    nonzero_distributions = distributions - {IDLE_ACTION.distribution}
    distribution = nonzero_distributions.pop() if len(nonzero_distributions) == 1 else None
    return replace(
        step,
        distribution=distribution,
        has_indicator=distribution is not None and len(distributions) > 1,
        candidate_distributions=approximation.actions,
    )
