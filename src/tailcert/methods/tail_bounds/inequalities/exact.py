"""The exact methods, and the selection of a solver for a process with known distributions."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

from tailcert.errors import NotApplicableError
from tailcert.methods.registry import Method, Trait
from tailcert.methods.tail_bounds.inequality import Inequality
from tailcert.methods.tail_bounds.perturbation import build_perturbed_tail
from tailcert.methods.tail_bounds.recursions.backward import BackwardSolver
from tailcert.methods.tail_bounds.recursions.decision_process import (
    IDLE_ACTION,
    DecisionProcess,
    build_decision_process,
    build_independent_process,
    build_single_state_machine,
    to_finite_distribution,
    to_increment_distribution,
)
from tailcert.methods.tail_bounds.recursions.decision_tree import MAX_EDGES, MAX_INEXPENSIVE_EDGES, DecisionTreeSolver
from tailcert.methods.tail_bounds.recursions.exact_solver import ExactTail, Solver
from tailcert.methods.tail_bounds.recursions.forward import ForwardSolver
from tailcert.methods.tail_bounds.recursions.negative_drift import NegativeDriftSolver
from tailcert.methods.tail_bounds.recursions.parametric_sums import FinalSumSolver, ParametricSum, ReflectionSolver
from tailcert.methods.tail_bounds.requirements import count_active_steps
from tailcert.model.distributions import Action, StateMachine
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import Block, Step, SumProcess

_MIN_TRUNCATED_HORIZON = 4000
_DERIVED_CITATION = "Derived in the certificate"


@lru_cache(maxsize=4)  # the lower bound reuses the upper bound's solver
def select_solver(model: DecisionProcess) -> Solver:
    """Solve `model` in rationals if it is small, so that ties with δ are decided, otherwise in floats."""
    with suppress(NotApplicableError):
        return DecisionTreeSolver(model, MAX_INEXPENSIVE_EDGES)
    try:
        if model.budget is None and all(len(m.states) == len(m.states[0]) == 1 for m, _ in model.blocks):
            stages = [(to_increment_distribution(machine.states[0][0]), count) for machine, count in model.blocks]
            return ForwardSolver(stages, two_sided=model.two_sided, at_end=model.at_end)
        return BackwardSolver(model)
    except NotApplicableError as error:
        try:
            return DecisionTreeSolver(model, MAX_EDGES)
        except NotApplicableError:
            raise error from None


def _is_single_look(process: SumProcess) -> bool:
    """Return whether only the final sum of `process` matters. An indicator could stop it at a crossing."""
    has_indicator = any(block.step.has_indicator for block in process.blocks)
    has_fixed_count = not has_indicator and process.max_active_steps == process.horizon
    return count_active_steps(process) == 1 or (process.at_end and has_fixed_count)


def list_step_counts(process: SumProcess) -> list[int]:
    blocks = process.blocks
    return [count_active_steps(process)] if len(blocks) == 1 else [block.step_count or 0 for block in blocks]


def _build_parametric_sum(process: SumProcess) -> ParametricSum:
    distribution = process.blocks[0].step.distribution
    if distribution is None or any(block.step.distribution != distribution for block in process.blocks):
        raise NotApplicableError("requires one known `distribution` for all steps", "distribution")
    return ParametricSum.from_distribution(distribution, count_active_steps(process))


def _build_final_sum_solver(process: SumProcess) -> Solver:
    total = _build_parametric_sum(process)
    if not _is_single_look(process):
        raise NotApplicableError("requires `looks: end` at a fixed step count, with no indicator", "looks")
    return FinalSumSolver(total, two_sided=process.side == "both")


def _build_reflection_solver(process: SumProcess) -> Solver:
    return ReflectionSolver(_build_parametric_sum(process), two_sided=process.side == "both")


def _build_walk_solver(process: SumProcess) -> Solver:
    distributions = [pmf for block in process.blocks if (pmf := to_finite_distribution(block.step.distribution))]
    if len(distributions) < len(process.blocks):
        raise NotApplicableError("requires a known `distribution` with finitely many values", "distribution")
    if len(distributions) > 1 and any(block.step.has_indicator for block in process.blocks):
        message = f"an indicator requires one block, but `increments` has {len(distributions)}"
        raise NotApplicableError(message, "distribution")
    # Rounding can give a rational approximation a negligible negative mean.
    has_drift = distributions[0].mean < 0 and process.blocks[0].step.drift.low != 0
    if has_drift and distributions[0].outcomes[-1][0] > 0 and len(distributions) == 1 and not process.at_end:
        drift_solver = NegativeDriftSolver(distributions[0])
        max_steps = process.max_active_steps
        if max_steps is None or max_steps > max(drift_solver.step_count, _MIN_TRUNCATED_HORIZON):
            return drift_solver
    counts = list_step_counts(process)
    at_end = process.at_end and _is_single_look(process) and sum(counts) == process.horizon
    stages = zip(distributions, counts, strict=True)
    return select_solver(build_independent_process(stages, two_sided=process.side == "both", at_end=at_end))


def _build_decision_solver(process: SumProcess) -> Solver:
    step = process.blocks[0].step
    if len(process.blocks) == 1 and step.distribution and not step.state_machine:
        raise NotApplicableError("requires a choice, but all steps have one `distribution`", "distribution")
    machines = [_build_state_machine(block.step) for block in process.blocks]
    model = build_decision_process(process, machines)
    try:
        return select_solver(model)
    except NotApplicableError:
        if model.budget is None:
            raise
    # The table for both horizon and budget is too large. Relaxing either gives an upper bound.
    max_variance = model.step_count * max(transition.variance for transition in model.iter_transitions())
    if len(machines) == 1 and process.horizon and 10 * model.budget < 9 * max_variance:
        unlimited = SumProcess((Block(None, step),), process.side, process.variance_budget)
        return select_solver(build_decision_process(unlimited, machines))
    return select_solver(replace(model, budget=None))


def _build_state_machine(step: Step) -> StateMachine:
    if step.state_machine:
        return step.state_machine
    actions = step.candidate_distributions
    if actions and all(to_finite_distribution(action.distribution) for action in actions):
        return build_single_state_machine(actions)
    if distribution := to_finite_distribution(step.distribution):
        action = Action(distribution, step.variance_process.min_positive_amount)
        return build_single_state_machine([action, *[IDLE_ACTION] * step.has_indicator])
    raise NotApplicableError("requires a finite choice of finite `distribution` values", "distribution")


def _define_method(
    method: MethodInfo, build_solver: Callable[[SumProcess], Solver], *traits: Trait
) -> Inequality[SumProcess]:
    def build_tail(process: SumProcess) -> ExactTail:
        # The templates cite their sources step by step.
        return ExactTail(process, build_solver(process), replace(method, citation=""))

    uses_machine = build_solver is _build_decision_solver
    build = partial(build_perturbed_tail, build_tail, uses_state_machine=uses_machine, is_exact=True)
    return Method(method, build, frozenset({Trait.EXACT, Trait.TWO_SIDED, Trait.NEEDS_KNOWN_MEAN, *traits}))


EXACT_TAIL = _define_method(
    MethodInfo(
        "exact-tail",
        "Exact tail probability",
        "A fixed number of independent increments with a two-point or standard parametric distribution.",
        "The tail probability of the sum: binomial, Poisson, normal, gamma or Irwin–Hall.",
        _DERIVED_CITATION,
    ),
    _build_final_sum_solver,
)
REFLECTION = _define_method(
    MethodInfo(
        "reflection",
        "Reflection principle",
        "Mean-zero increments with one two-point or parametric distribution, times a predictable indicator.",
        "P(max Sₖ > x) ≤ 2 P(Sₙ > x - c), where c bounds the distance from median to mean. "
        "For a simple symmetric random walk the probability is exact.",
        "André (1887); Lévy (1937)",
    ),
    _build_reflection_solver,
)
EXACT_WALK = _define_method(
    MethodInfo(
        "exact-walk",
        "Exact first-passage probability",
        "Increments with one known distribution of finite support, times a predictable indicator.",
        "The crossing probability of the random walk, computed by recursion over time.",
        _DERIVED_CITATION,
    ),
    _build_walk_solver,
    Trait.EXPENSIVE,
)
EXACT_RECURSION = _define_method(
    MethodInfo(
        "exact-recursion",
        "Exact dynamic programming",
        "Each increment has one of finitely many known conditional distributions, selected predictably.",
        "The maximal crossing probability over predictable strategies, by backward induction.",
        _DERIVED_CITATION,
    ),
    _build_decision_solver,
    Trait.EXPENSIVE,
)
