"""Backward induction for a small decision process, in exact rationals over its reachable nodes."""

from collections.abc import Mapping
from fractions import Fraction

from flint import fmpq

from tailcert.methods.tail_bounds.recursions.decision_process import DecisionProcess
from tailcert.methods.tail_bounds.recursions.exact_solver import Solver, TailEnclosure, check_limit
from tailcert.model.distributions import Transition
from tailcert.numerics.lattice import compute_rational_gcd

MAX_INEXPENSIVE_EDGES, MAX_EDGES = 3000, 60_000
_MAX_BITS = 20_000
_EDGE_WORK = 5000

_Node = tuple[int, int, int]  # the state index, and V and S in lattice units
_Actions = list[list[tuple[fmpq, _Node]]]


class DecisionSolver(Solver):
    """Backward induction for `model`, in rationals if `is_rational`, otherwise in floats."""

    template = "exact-recursion"
    is_rational = False
    lattice: Fraction

    def __init__(self, model: DecisionProcess) -> None:
        self.model, self.lattice, self.variance = model, model.lattice, model.variance

    def get_model_context(self) -> dict[str, object]:
        """Return the template context that lists the first transitions of `model`."""
        rows = [
            (block_index + 1, index, transition)
            for block_index, (machine, _) in enumerate(self.model.blocks)
            for index, state in enumerate(machine.states)
            for transition in state
        ]
        # An optimal strategy of a lower bound has fewer than 100 actions, none of which the spec lists.
        listed_rows = rows if len(rows) <= 100 else rows[:6]
        context = {"transitions": listed_rows, "transition_count": len(rows), "is_rational": self.is_rational}
        context["n"] = self.model.step_count
        return context | {"block_count": len(self.model.blocks), "variance_budget": self.model.budget}

    def get_template_context(self, level: Fraction) -> Mapping[str, object]:
        lower_level = (level // self.lattice - 1) * self.lattice
        levels = [lower_level, level] if lower_level >= 0 else [level]
        rows = [(row_level, self.enclose_tail(row_level).high) for row_level in levels]
        context = {"at_end": self.model.at_end, "lattice": self.lattice, "rows": rows}
        return self.get_model_context() | context


class DecisionTreeSolver(DecisionSolver):
    is_rational = True

    def __init__(self, model: DecisionProcess, max_edges: int) -> None:
        bit_count = max((p.denominator.bit_length() for _, p, _ in model.list_outcomes()), default=1)
        check_limit("the bit length of a path probability", model.step_count * bit_count, _MAX_BITS)
        super().__init__(model)
        variance_unit = compute_rational_gcd(transition.variance for transition in model.iter_transitions())
        budget_units = 0 if model.budget is None else model.budget // variance_unit
        self._layers: list[dict[_Node, _Actions]] = []
        self._leaves = {(0, 0, 0)}
        is_expanding = model.budget is None and all(len(machine.states) == 1 for machine, _ in model.blocks)

        def scale_transition(transition: Transition) -> tuple[int, list[tuple[int, fmpq, int]]]:
            edges = [(x // model.lattice, fmpq(*p.as_integer_ratio()), q) for x, p, q in transition.outcomes]
            return (0 if model.budget is None else transition.variance // variance_unit), edges

        for machine, step_count in model.blocks:
            scaled = [[scale_transition(transition) for transition in state] for state in machine.states]
            for _ in range(step_count):
                self.work += _EDGE_WORK * sum(len(edges) for q, _, _ in self._leaves for _, edges in scaled[q])
                future_edges = is_expanding * len(self._leaves) * (model.step_count - len(self._layers) - 1)
                check_limit("the number of tree edges", self.work // _EDGE_WORK + future_edges, max_edges)
                layer = {
                    (state, spent, total): [
                        [(p, (target, spent + cost, total + jump)) for jump, p, target in outcomes]
                        for cost, outcomes in scaled[state]
                        if spent + cost <= budget_units
                    ]
                    for state, spent, total in self._leaves
                }
                self._layers.append(layer)
                self._leaves = {child for actions in layer.values() for edges in actions for _, child in edges}

    def enclose_tail(self, level: Fraction) -> TailEnclosure:
        limit, is_maximal = level // self.model.lattice, not self.model.at_end

        def is_crossed(node: _Node) -> bool:
            return (abs(node[2]) if self.model.two_sided else node[2]) > limit

        values = {node: fmpq(int(is_crossed(node))) for node in self._leaves}

        def maximize_value(actions: _Actions) -> fmpq:
            means = (sum((p * values[child] for p, child in edges), fmpq(0)) for edges in actions)
            return max(means, default=fmpq(0))

        for layer in reversed(self._layers):
            values = {
                node: fmpq(1) if is_maximal and is_crossed(node) else maximize_value(actions)
                for node, actions in layer.items()
            }
        probability = Fraction(int(values[0, 0, 0].p), int(values[0, 0, 0].q))
        return TailEnclosure(probability, probability)
