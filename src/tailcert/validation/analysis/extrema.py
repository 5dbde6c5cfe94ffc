"""The extremes of a formula over a box, by branch and bound. A search that stops early is still sound."""

import heapq
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from tailcert.expressions.arithmetic import TooLargeError, UndefinedError
from tailcert.expressions.interval_arithmetic import (
    INF,
    Endpoint,
    IntervalEvaluator,
    RationalInterval,
    enclose_point,
    enclose_value,
)
from tailcert.expressions.traversal import Point, count_nodes, evaluate_tree, iter_leaves, list_leaves
from tailcert.expressions.tree import Node, Operation, iter_nodes
from tailcert.numerics.enclosure import Real, get_lower_bound, get_upper_bound
from tailcert.numerics.exact import round_up
from tailcert.validation.variables.domains import Box, build_finite_domain, enumerate_grid

_RELATIVE_TOLERANCE = Fraction(1, 10**12)
_MAX_MAGNITUDE = 10**40  # no leaf is split beyond this

_Entry = tuple[Endpoint, int, int, Box]  # minus its bound, minus its serial number, its depth, and the box


class PossiblyUndefinedError(UndefinedError):
    """The formula was not shown to have a value everywhere. It has none at `point`, if that is given."""

    def __init__(self, cause: UndefinedError, point: Point | None) -> None:
        super().__init__(str(cause))
        self.point = point


@dataclass(frozen=True)
class Maximum:
    bound: Endpoint  # the formula never exceeds this
    value: Fraction  # and is at least this at `point`
    point: Point
    work: int


def find_maximum(tree: Node, box: Box, max_work: int, target: Endpoint | None = None) -> Maximum:
    """Return the maximum of `tree` over `box`, in about `max_work` node evaluations.

    With a `target`, the search stops once it knows whether that can be exceeded.
    """
    cost = count_nodes(tree)
    if (points := enumerate_grid(box, max(4 * max_work // cost, 16))) is not None:
        evaluations = [(_evaluate_at(tree, assignment), assignment) for assignment in points]
        value, location = max(evaluations, key=lambda pair: get_lower_bound(pair[0]))
        bound = max(get_upper_bound(value) for value, _ in evaluations)
        return Maximum(bound, get_lower_bound(value), location, cost * len(evaluations) // 16)
    return _BranchAndBound(tree, box, max_work).find_maximum(target)


def _evaluate_at(tree: Node, location: Point) -> Real:
    try:
        return evaluate_tree(tree, location.__getitem__)
    except UndefinedError as cause:
        raise PossiblyUndefinedError(cause, location) from None


def build_evaluator(box: Box) -> IntervalEvaluator:
    return IntervalEvaluator({leaf: domain.bounds for leaf, domain in box.items()})


def _find_center(box: Box) -> Point:
    return {leaf: domain.find_center() for leaf, domain in box.items()}


def _split_box(box: Box, candidates: Iterable[Node], depth: int) -> list[Box]:
    """Return two halves of `box`, or none. Short lists are split first, then other leaves in turn."""
    splittable = [
        leaf for leaf in candidates if not box[leaf].bounds.is_point and abs(box[leaf].find_center()) < _MAX_MAGNITUDE
    ]
    splittable = [leaf for leaf in splittable if 0 < len(box[leaf].values or ()) <= 4] or splittable
    if not splittable:
        return []
    leaf = splittable[depth % len(splittable)]
    return [{**box, leaf: half} for half in box[leaf].bisect()]


class _BranchAndBound:
    def __init__(self, tree: Node, box: Box, max_work: int) -> None:
        self._tree = tree
        self._cost = count_nodes(tree) * (1 + len(box) // 4)
        self._max_visits = max(max_work // self._cost, 4)
        self._has_repeated_leaves = len(list(iter_leaves(tree))) > len(box)
        self._visit_count = 0
        self._point = _find_center(box)
        self._attained = enclose_value(_evaluate_at(tree, self._point))  # the largest value found
        self._heap = sorted(self._bound_box(piece, depth, INF) for piece, depth in self._partition_domain(box))

    def find_maximum(self, target: Endpoint | None) -> Maximum:
        with suppress(TooLargeError):  # at large arguments, as in 0.9^k, a value can need too many digits
            while self._visit_count < self._max_visits and not self._is_converged(-self._heap[0][0], target):
                bound, _, depth, box = self._heap[0]
                if not (halves := [self._bound_box(half, depth + 1, -bound) for half in _split_box(box, box, depth)]):
                    break
                heapq.heapreplace(self._heap, halves[0])
                heapq.heappush(self._heap, halves[1])
        bound = max(self._attained.low, -self._heap[0][0])
        if bound > self._attained.high and isinstance(bound, Fraction) and bound.denominator > 10**12:
            bound = round_up(bound, 12)
        return Maximum(bound, Fraction(self._attained.low), self._point, self._visit_count * self._cost)

    def _is_converged(self, bound: Endpoint, target: Endpoint | None) -> bool:
        if target is not None:
            return self._attained.low > target or bound <= target
        if isinstance(bound, float):
            return not self._has_repeated_leaves or self._attained.low > _MAX_MAGNITUDE
        return bound - self._attained.high <= _RELATIVE_TOLERANCE * abs(bound)

    def _partition_domain(self, box: Box) -> list[tuple[Box, int]]:
        """A partition of the box into pieces on which interval arithmetic succeeds."""
        pieces, pending, failure_count = [], deque([(box, 0)]), 0
        while pending:
            piece, depth = pending.popleft()
            evaluator = build_evaluator(piece)
            try:
                evaluator.enclose_tree(self._tree)
            except UndefinedError as cause:
                middle = _find_center(piece)
                for end in (0, 1):
                    ends = {leaf: domain.bounds[end] for leaf, domain in piece.items()}
                    corner = {leaf: assignment for leaf, assignment in ends.items() if isinstance(assignment, Fraction)}
                    _evaluate_at(self._tree, {**middle, **corner})
                _evaluate_at(self._tree, middle)
                failure_count += 1
                halves = _split_box(piece, self._list_failing_leaves(evaluator.last_operation), depth)
                if failure_count > self._max_visits + 32 or not halves:
                    raise PossiblyUndefinedError(cause, None) from None
                pending.extend((half, depth + 1) for half in halves)
            else:
                pieces.append((piece, depth))
        return pieces

    def _list_failing_leaves(self, failed: Operation | None) -> list[Node]:
        """The leaves of an operation that failed, and of the conditions that may guard it."""
        branching = (node for node in iter_nodes(self._tree) if isinstance(node, Operation))
        guards = [node.operands[0] for node in branching if node.operator in ("if", "and", "or")]
        operands = () if failed is None else failed.operands[failed.operator == "/" :]
        return [leaf for leaf in list_leaves(*operands, *guards) if leaf in self._point]

    def _bound_box(self, box: Box, depth: int, parent_bound: Endpoint) -> _Entry:
        box, evaluator, slopes = self._fix_monotone_leaves(box)
        middle = _find_center(box)
        value_bounds = enclose_value(_evaluate_at(self._tree, middle))
        if value_bounds.low > self._attained.low:
            self._attained, self._point = value_bounds, middle
        # The mean-value form converges at a smooth maximum much faster than the plain enclosure.
        for leaf, slope in slopes.items():
            value_bounds = value_bounds.add(slope.multiply(box[leaf].bounds.add(enclose_point(-middle[leaf]))))
        bound = min(parent_bound, evaluator.enclose_tree(self._tree).high, value_bounds.high)
        self._visit_count += 1
        return -bound, -self._visit_count, depth, box

    def _fix_monotone_leaves(self, box: Box) -> tuple[Box, IntervalEvaluator, dict[Node, RationalInterval]]:
        """Fix each leaf in which the formula is monotone at its maximizing end."""
        while True:
            evaluator = build_evaluator(box)
            splittable = [leaf for leaf, domain in box.items() if not domain.bounds.is_point]
            slopes = {leaf: evaluator.enclose_slope(self._tree, leaf) for leaf in splittable}
            fixed = {}
            for leaf, slope in slopes.items():
                low, high = box[leaf].bounds
                if slope.low >= 0 and isinstance(high, Fraction):
                    fixed[leaf] = build_finite_domain([high])
                elif slope.high <= 0 and isinstance(low, Fraction):
                    fixed[leaf] = build_finite_domain([low])
            if not fixed:
                return box, evaluator, slopes
            box = {**box, **fixed}
