"""Compile rules that read the past to a finite state machine."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from tailcert.expressions.arithmetic import MAX_BITS, TooLargeError, UndefinedError, count_bits
from tailcert.expressions.interval_arithmetic import INF, IntervalEvaluator, RationalInterval
from tailcert.expressions.traversal import (
    Point,
    count_nodes,
    evaluate_exactly,
    get_operands,
    is_history,
    is_rounded,
    list_leaves,
)
from tailcert.expressions.tree import Node, Number, Operation, StepNumber, VariableRef, iter_nodes
from tailcert.model.distributions import RationalApproximation, StateMachine, Transition
from tailcert.model.sum_process import Step
from tailcert.validation.analysis.approximation import Approximator
from tailcert.validation.analysis.candidate_distributions import NotEnumerableError
from tailcert.validation.analysis.enumeration import (
    count_outcome_work,
    enumerate_joint_outcomes,
    select_finite_distributions,
)
from tailcert.validation.variables.domains import Domain, enumerate_grid
from tailcert.validation.variables.draws import Draw
from tailcert.validation.variables.model import Model
from tailcert.validation.variables.timing import is_free_choice

_MAX_WORK = 100_000  # nodes, summed over the outcomes of all the states
_COST_OF_ROUNDING = 3
_MAX_LAG = 12
_MAX_REFINEMENTS = 16
_MAX_LATTICE_UNITS = 10**6
MAX_ENUMERATED_STEPS = 14  # every path of this length can be enumerated, whatever the increments are

Memory = tuple[Fraction, ...]  # a value for each cell
States = list[tuple[Transition, ...]]


class Lattice:
    """The coarsest lattice that holds some increments."""

    def __init__(self) -> None:
        self._unit = self._max_value = Fraction(0)

    def add(self, value: Fraction) -> None:
        unit = self._unit
        common = math.gcd(unit.numerator * value.denominator, value.numerator * unit.denominator)
        self._unit = Fraction(common, unit.denominator * value.denominator)
        self._max_value = max(self._max_value, abs(value))

    @property
    def unit_count(self) -> int:
        """The largest increment, in lattice units."""
        return self._max_value // self._unit if self._unit else 0


def add_state_machine(model: Model, formula: Node, step: Step) -> Step:
    """`step` with an exact or approximate machine, if `formula` reads the past and has few states."""
    variance = step.variance_process.tree
    if variance is None or not any(map(is_history, model.timing.list_sources(formula))):
        return step
    with suppress(NotEnumerableError, TooLargeError, UndefinedError):
        with suppress(TooLargeError):
            return replace(step, state_machine=_StateMachineBuilder(model, formula, variance).build_machine())
        # The states stay exact: only increments, probabilities and variances are rounded.
        approximator = Approximator(step.approximation or RationalApproximation())
        machine = _StateMachineBuilder(model, formula, variance, approximator).build_machine()
        return replace(step, approximation=replace(approximator.errors, state_machine=machine))
    return step


def _list_cells(leaf: Node) -> list[Node]:
    """Return the memory cells that determine `leaf` at every step."""
    if isinstance(leaf, VariableRef):
        if leaf.lag > _MAX_LAG:
            raise NotEnumerableError
        return [VariableRef(leaf.name, lag) for lag in range(1, leaf.lag + 1)]
    if isinstance(leaf, Operation) and leaf.operator == "past_mean":
        return [Operation("past_sum", leaf.operands), StepNumber()]
    return [leaf]


class _StateMachineBuilder:
    def __init__(self, model: Model, formula: Node, variance: Node, approximator: Approximator | None = None) -> None:
        self._model = model
        self._evaluate_increment = approximator.round_value if approximator else evaluate_exactly
        self._evaluate_variance = approximator.finish_transition if approximator else evaluate_exactly
        self._evaluate_distribution = approximator.round_distribution if approximator else Draw.evaluate_distribution
        inline = model.ranges.inline_rules
        self._formula, self._variance = inline(formula), inline(variance)
        self._trees = [self._formula, self._variance]  # all that is evaluated at a step
        self._inputs: dict[Node, Node | None] = {}  # each cell, with its input formula
        self._draws: dict[str, Draw] = {}
        free_domains: dict[Node, Domain] = {}
        for tree in self._trees:  # the list grows as it is read
            for leaf in list_leaves(tree):
                if is_history(leaf):
                    self._add_cells(leaf)
                elif isinstance(leaf, VariableRef) and leaf.name in model.draws:
                    if leaf.name not in self._draws:
                        self._draws[leaf.name] = model.draws[leaf.name].rewrite_trees(inline)
                        self._trees += self._draws[leaf.name].trees
                elif isinstance(leaf, VariableRef) and is_free_choice(model.variables[leaf.name]):
                    free_domains[leaf] = model.ranges.get_domain(leaf)
                else:
                    raise NotEnumerableError
        self._choices = list(enumerate_grid(free_domains, 64) or [])
        if not self._choices or not model.are_independent(self._draws):
            raise NotEnumerableError
        self._cost = sum(map(count_nodes, self._trees)) + 4 * len(self._inputs)
        self._cost *= _COST_OF_ROUNDING if any(map(is_rounded, self._trees)) else 1
        self._work = 0
        self._caps = {cell: cap for cell in self._inputs if (cap := self._find_cap(cell)) is not None}
        if self._estimate_state_count() * self._cost > _MAX_WORK:
            raise NotEnumerableError

    def _estimate_state_count(self) -> float:
        """Underestimate the number of states, to skip a machine that would exceed `_MAX_WORK`."""
        steps, states = self._model.horizon or INF, 1.0
        for cell in (cell for cell in self._inputs if cell not in self._caps):
            domain = self._model.ranges.get_domain(cell)
            if not isinstance(cell, VariableRef) and StepNumber() in self._inputs:
                states *= steps
            elif isinstance(cell, VariableRef) and domain.values is None and not domain.is_integer:
                states *= steps**2
        return states

    def _add_cells(self, leaf: Node) -> None:
        for cell in (cell for cell in _list_cells(leaf) if cell not in self._inputs):
            source: Node | None = VariableRef(cell.name, cell.lag - 1) if isinstance(cell, VariableRef) else None
            source = cell.operands[0] if isinstance(cell, Operation) else source
            cell_input = self._inputs[cell] = source and self._model.ranges.inline_rules(source)
            if cell_input is not None:
                self._trees.append(cell_input)

    def _find_cap(self, cell: Node) -> Fraction | None:
        """For a non-decreasing `cell`, return a value above which no formula depends on it."""
        ranges = self._model.ranges
        if isinstance(cell, VariableRef) or ranges.get_domain(cell).bounds.low < 0:
            return None
        if any(cell in _list_cells(leaf) and leaf != cell for leaf in list_leaves(*self._trees)):
            return None
        box = {leaf: domain.bounds for leaf, domain in ranges.build_box(*self._trees, cell).items()}
        numbers = {node.value for tree in self._trees for node in iter_nodes(tree) if isinstance(node, Number)}
        for cap in sorted({abs(number) + extra for number in {*numbers, Fraction(0)} for extra in (0, 1)})[:32]:
            evaluator = IntervalEvaluator(box | {cell: RationalInterval(cap, INF)})
            with suppress(UndefinedError):
                if all(_is_constant_in(tree, cell, evaluator) for tree in self._trees):
                    return cap
        return None

    def build_machine(self) -> StateMachine:
        start = tuple(Fraction(isinstance(cell, StepNumber)) for cell in self._inputs)
        indices, queue, states = {start: 0}, [(start, 0)], []
        lattice = Lattice()
        for memory, depth in queue:  # the list grows as it is read
            if depth > MAX_ENUMERATED_STEPS and lattice.unit_count > _MAX_LATTICE_UNITS:
                raise NotEnumerableError  # the sum has too many values for any exact method
            transitions = []
            for choice in self._choices if depth != self._model.horizon else []:
                values = dict(zip(self._inputs, memory, strict=True)) | choice
                probabilities: dict[tuple[Fraction, int], Fraction] = {}
                for increment, probability, next_memory in self._enumerate_outcomes(values):
                    if next_memory not in indices:
                        indices[next_memory] = len(queue)
                        queue.append((next_memory, depth + 1))
                    lattice.add(increment)
                    key = (increment, indices[next_memory])
                    probabilities[key] = probabilities.get(key, 0) + probability
                transitions.append(
                    _build_transition(self._evaluate_variance(self._variance, _build_lookup(values)), probabilities)
                )
            states.append(tuple(dict.fromkeys(transitions)))
        return StateMachine(tuple(_merge_states(states)))

    def _enumerate_outcomes(self, values: Point) -> Iterator[tuple[Fraction, Fraction, Memory]]:
        distributions = {
            name: self._evaluate_distribution(draw, _build_lookup(values)) for name, draw in self._draws.items()
        }
        finite = select_finite_distributions(distributions)
        self._work += self._cost * count_outcome_work(finite.values())
        if len(finite) < len(distributions) or self._work > _MAX_WORK:
            raise NotEnumerableError
        for outcome, probability in enumerate_joint_outcomes(finite):
            lookup = _build_lookup({**values, **outcome})
            next_memory = []
            for cell, cell_input in self._inputs.items():
                value = Fraction(1) if cell_input is None else evaluate_exactly(cell_input, lookup)
                value = value if isinstance(cell, VariableRef) else values[cell] + value
                next_memory.append(min(value, self._caps.get(cell, value)))
            increment = self._evaluate_increment(self._formula, lookup)
            self._work += self._cost * (max(map(count_bits, [increment, *next_memory])) // MAX_BITS) ** 2
            yield increment, probability, tuple(next_memory)


def _build_lookup(values: Point) -> Callable[[Node], Fraction]:
    def get_value(leaf: Node) -> Fraction:
        if isinstance(leaf, Operation) and leaf.operator == "past_mean":
            total, step = (values[cell] for cell in _list_cells(leaf))
            return total / max(step - 1, Fraction(1))
        return values[leaf]

    return get_value


def _is_constant_in(tree: Node, cell: Node, evaluator: IntervalEvaluator) -> bool:
    if not get_operands(tree):
        return tree != cell
    return (
        all(_is_constant_in(part, cell, evaluator) for part in get_operands(tree))
        or evaluator.enclose_tree(tree).is_point
    )


def _build_transition(variance: Fraction, probabilities: dict[tuple[Fraction, int], Fraction]) -> Transition:
    return Transition(
        variance,
        tuple((value, probability, next_state) for (value, next_state), probability in sorted(probabilities.items())),
    )


def _merge_states(states: States) -> States:
    """Merge equivalent `states`, if partition refinement converges within its limit."""
    classes = [0] * len(states)
    for _ in range(min(_MAX_REFINEMENTS, 4000 // len(states))):
        relabeled = [
            tuple(dict.fromkeys(_relabel_transition(transition, classes) for transition in state)) for state in states
        ]
        class_indices: dict[frozenset[Transition], int] = {}
        refined = [class_indices.setdefault(frozenset(state), len(class_indices)) for state in relabeled]
        if refined == classes:
            return list(dict(zip(classes, relabeled, strict=True)).values())
        classes = refined
    return states


def _relabel_transition(transition: Transition, classes: list[int]) -> Transition:
    probabilities: dict[tuple[Fraction, int], Fraction] = {}
    for value, probability, next_state in transition.outcomes:
        probabilities[value, classes[next_state]] = probabilities.get((value, classes[next_state]), 0) + probability
    return _build_transition(transition.variance, probabilities)
