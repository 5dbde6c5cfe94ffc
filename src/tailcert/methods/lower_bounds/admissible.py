"""The adversarial processes that a spec allows. Each is built on demand, and may then be rejected."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

from tailcert.errors import NotApplicableError
from tailcert.methods.lower_bounds.descriptions import describe_spec_process
from tailcert.methods.lower_bounds.iid_process import build_exact_process, build_iid_process
from tailcert.methods.lower_bounds.process import AdversarialProcess, NamedBuilder, TargetBound
from tailcert.methods.lower_bounds.unconstrained import list_unconstrained_processes
from tailcert.methods.tail_bounds.cumulants import build_two_point_distribution
from tailcert.methods.tail_bounds.recursions.decision_process import (
    IDLE_ACTION,
    build_decision_process,
    build_single_state_machine,
)
from tailcert.model.distributions import Action
from tailcert.model.sum_process import Step, SumProcess

_MAX_WITNESS_COUNT = 3
_FUNCTION_PROBABILITIES = (Fraction(1, 2), Fraction(2, 5), Fraction(1, 4), Fraction(1, 10))


def list_admissible_processes(process: SumProcess, target: TargetBound) -> Iterator[NamedBuilder]:
    """Yield builders for an upper or two-sided `process`, those likely to be nearest `target` first."""
    steps = [block.step for block in process.blocks]
    if process.quantity == "function":
        for p in _FUNCTION_PROBABILITIES:
            actions = [
                Action(build_two_point_distribution(-step.width * p, step.width * (1 - p)), Fraction(0))
                if step.width
                else IDLE_ACTION
                for step in steps
            ]
            yield f"sum-of-coins-{p}", partial(build_iid_process, process, target, actions)
        return
    is_unconstrained = all(step.is_unconstrained for step in steps)
    if is_unconstrained:
        yield from list_unconstrained_processes(process, target)
    if is_unconstrained and len(steps) == 1:
        return
    step_actions = [list_admissible_actions(step) for step in steps]
    if all(step.state_machine or actions for step, actions in zip(steps, step_actions, strict=True)):
        yield "known-process", partial(_build_spec_process, process, target)
    if not is_unconstrained:
        for rank in range(min(_MAX_WITNESS_COUNT, *map(len, step_actions))):
            ranked_actions = [actions[rank] for actions in step_actions]
            yield f"known-law-{rank + 1}", partial(build_iid_process, process, target, ranked_actions)


def list_admissible_actions(step: Step) -> list[Action]:
    """Return the actions that `step` is proved to allow, in decreasing order of variance."""
    actions = [action for action in step.witnesses if action.distribution != IDLE_ACTION.distribution]
    variance = step.variance_process.max_amount
    if not actions and step.distribution and not step.has_indicator and variance is not None:
        actions = [Action(step.distribution, variance)]
    return sorted(actions, key=lambda action: -action.variance)


def _build_spec_process(process: SumProcess, target: TargetBound) -> AdversarialProcess:
    steps = [block.step for block in process.blocks]
    actions = [list_admissible_actions(step) for step in steps]
    is_stateful = any(step.state_machine or (step.has_indicator and len(steps) > 1) for step in steps)
    if not is_stateful and max(map(len, actions)) <= 1:
        raise NotApplicableError("requires increments with a state or several distributions", "distribution")
    machines = [
        step.state_machine or build_single_state_machine(step.witnesses or list_admissible_actions(step))
        for step in steps
    ]
    has_choices = any(len(state) > 1 for machine in machines for state in machine.states)
    model = build_decision_process(process, machines)
    try:
        return build_exact_process(model, target, describe_spec_process(has_choices))
    except NotApplicableError:
        if model.budget is None or model.at_end:
            raise
        # `count` steps cannot exceed the budget.
        machine, count = model.blocks[0]
        count = min(count, model.budget // max(transition.variance for transition in model.iter_transitions()))
        truncated = replace(model, blocks=((machine, count),), budget=None)
        return build_exact_process(truncated, target, describe_spec_process(has_choices, count))
