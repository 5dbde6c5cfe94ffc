"""Interval arithmetic with exact endpoints: enclosures of a formula and its slopes over a box."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import product, starmap
from typing import NamedTuple

from tailcert.expressions.arithmetic import COMPARISONS, UndefinedError, apply_operator
from tailcert.expressions.traversal import AGGREGATE_OPERATORS, BOOLEAN_OPERATORS
from tailcert.expressions.tree import Node, Number, Operation, Operator
from tailcert.numerics.enclosure import Real, get_lower_bound, get_upper_bound
from tailcert.numerics.interval import Interval

Endpoint = Fraction | float  # a float is always an infinity
INF = math.inf
_MAX_EXPONENT = Fraction(2000)


class DisagreementError(Exception):
    """Two derivations contradict each other, so neither can be trusted. The message names the quantity."""


class RationalInterval(NamedTuple):
    low: Endpoint
    high: Endpoint

    @property
    def interval(self) -> Interval:
        return Interval(get_finite_value(self.low), get_finite_value(self.high))

    @property
    def is_point(self) -> bool:
        return self.low == self.high

    def contains_interval(self, other: "RationalInterval") -> bool:
        return self.low <= other.low and other.high <= self.high

    def intersect(self, other: "RationalInterval") -> "RationalInterval":
        return RationalInterval(max(self.low, other.low), min(self.high, other.high))

    def intersect_proved(self, other: "RationalInterval", quantity: str) -> "RationalInterval":
        """Intersect with `other`, where both intervals were proved to contain `quantity`."""
        intersection = self.intersect(other)
        if intersection.low > intersection.high:
            raise DisagreementError(quantity)
        return intersection

    def negate(self) -> "RationalInterval":
        return RationalInterval(-self.high, -self.low)

    def add(self, other: "RationalInterval") -> "RationalInterval":
        return RationalInterval(_add(self.low, other.low), _add(self.high, other.high))

    def multiply(self, other: "RationalInterval") -> "RationalInterval":
        corners = list(starmap(_multiply, product(self._get_endpoints(), other._get_endpoints())))
        return RationalInterval(min(corners), max(corners))

    def invert(self) -> "RationalInterval":
        if self.low <= 0 <= self.high:
            raise UndefinedError("division by zero")
        low, high = (1 / end if isinstance(end, Fraction) else Fraction(0) for end in (self.high, self.low))
        return RationalInterval(low, high)

    def enclose_abs(self) -> "RationalInterval":
        return RationalInterval(max(self.low, -self.high, Fraction(0)), max(-self.low, self.high))

    def _get_endpoints(self) -> tuple[Endpoint, ...]:
        return (self.low,) if self.low is self.high else self


def enclose_point(value: Fraction | int) -> RationalInterval:
    exact = Fraction(value)
    return RationalInterval(exact, exact)


def enclose_value(value: Real) -> RationalInterval:
    return RationalInterval(get_lower_bound(value), get_upper_bound(value))


REAL_LINE = RationalInterval(-INF, INF)
NON_NEGATIVE = RationalInterval(Fraction(0), INF)
UNIT_INTERVAL = RationalInterval(Fraction(0), Fraction(1))
FALSE, TRUE = enclose_point(0), enclose_point(1)


def build_interval(low: Fraction | None, high: Fraction | None) -> RationalInterval:
    return RationalInterval(-INF if low is None else low, INF if high is None else high)


def get_finite_value(end: Endpoint) -> Fraction | None:
    return end if isinstance(end, Fraction) else None


def compute_hull(intervals: Iterable[RationalInterval]) -> RationalInterval:
    lows, highs = zip(*intervals, strict=True)
    return RationalInterval(min(lows), max(highs))


def _add(left: Endpoint, right: Endpoint) -> Endpoint:
    if isinstance(left, float):
        return left
    return right if isinstance(right, float) else left + right


def _multiply(left: Endpoint, right: Endpoint) -> Endpoint:
    if isinstance(left, Fraction) and isinstance(right, Fraction):
        return left * right
    if not left or not right:
        return Fraction(0)
    return INF if (left > 0) == (right > 0) else -INF


def _apply_increasing(operator: Operator, interval: RationalInterval, *others: Fraction) -> RationalInterval:
    """Apply an increasing `operator` that maps each infinity to itself."""
    low, high = interval
    return RationalInterval(
        low if isinstance(low, float) else get_lower_bound(apply_operator(operator, [low, *others])),
        high if isinstance(high, float) else get_upper_bound(apply_operator(operator, [high, *others])),
    )


def _enclose_exp(interval: RationalInterval) -> RationalInterval:
    limit = _MAX_EXPONENT
    low, high = _apply_increasing("exp", RationalInterval(*(min(max(end, -limit), limit) for end in interval)))
    return RationalInterval(Fraction(0) if interval.low < -limit else low, INF if interval.high > limit else high)


def _enclose_log(interval: RationalInterval) -> RationalInterval:
    if interval.low <= 0:
        raise UndefinedError("the logarithm of a number that is not positive")
    return _apply_increasing("log", interval)


def _enclose_power(base: RationalInterval, exponent: RationalInterval) -> RationalInterval:
    power = exponent.low
    if not (exponent.is_point and isinstance(power, Fraction)):
        return _enclose_general_power(base, exponent)
    if power <= 0:
        return TRUE if power == 0 else _enclose_power(base.invert(), enclose_point(-power))
    if power.denominator > 1 and base.low < 0:
        raise UndefinedError("a root of a negative number")
    return _apply_increasing("^", base.enclose_abs() if power % 2 == 0 else base, power)


def _enclose_general_power(base: RationalInterval, exponent: RationalInterval) -> RationalInterval:
    """A power is monotone in each operand, so its extremes are at the corners."""
    if base.low < 0 or (base.low == 0 and exponent.low < 0):
        raise UndefinedError("a varying power of a number that is not positive")
    corners = []
    for base_end in base:
        for power in exponent:
            if isinstance(base_end, Fraction) and isinstance(power, Fraction) and abs(power) < 200:
                corners.append(_apply_increasing("^", enclose_point(base_end), power))
            elif base_end == 1 or power == 0:
                corners.append(TRUE)
            else:
                corners.append(RationalInterval(Fraction(1), INF) if (base_end > 1) == (power > 0) else UNIT_INTERVAL)
    return compute_hull(corners)


def _enclose_boolean(always: bool, never: bool) -> RationalInterval:
    return TRUE if always else FALSE if never else UNIT_INTERVAL


def _enclose_truth(interval: RationalInterval) -> RationalInterval:
    return _enclose_boolean(interval.low > 0 or interval.high < 0, interval == FALSE)


def _enclose_comparison(operator: Operator, left: RationalInterval, right: RationalInterval) -> RationalInterval:
    if operator in (">", ">="):
        left, right = right, left
    if operator in ("<", ">"):
        return _enclose_boolean(left.high < right.low, left.low >= right.high)
    if operator in ("<=", ">="):
        return _enclose_boolean(left.high <= right.low, left.low > right.high)
    is_different = _enclose_truth(left.add(right.negate()))
    return is_different if operator == "!=" else TRUE.add(is_different.negate())


def _enclose_operation(operator: Operator, intervals: list[RationalInterval]) -> RationalInterval:
    first, last = intervals[0], intervals[-1]
    if operator in COMPARISONS:
        return _enclose_comparison(operator, first, last)
    match operator:
        case "+":
            return first.add(last)
        case "-":
            return first.add(last.negate())
        case "*":
            return first.multiply(last)
        case "/":
            return first.multiply(last.invert())
        case "^":
            return _enclose_power(first, last)
        case "sqrt":
            return _enclose_power(first, enclose_point(Fraction(1, 2)))
        case "not":
            return _enclose_comparison("==", first, FALSE)
        case "and" | "or":
            truths = [_enclose_truth(first), _enclose_truth(last)]
            return _enclose_operation("min" if operator == "and" else "max", truths)
        case "min" | "max":
            extremum = min if operator == "min" else max
            return RationalInterval(*map(extremum, zip(*intervals, strict=True)))
        case "clip":
            return _enclose_operation("min", [_enclose_operation("max", intervals[:2]), last])
    unary = {
        "neg": RationalInterval.negate,
        "abs": RationalInterval.enclose_abs,
        "exp": _enclose_exp,
        "log": _enclose_log,
    }
    return unary[operator](first)


class IntervalEvaluator:
    """Encloses subexpressions, given an interval for each leaf in `box`."""

    def __init__(self, box: Mapping[Node, RationalInterval]) -> None:
        self._box = box
        self._cache: dict[int, tuple[Node, RationalInterval]] = {}  # holds each tree, so its id is not reused
        self.last_operation: Operation | None = None  # identifies the operation that raised `UndefinedError`

    def enclose_tree(self, tree: Node) -> RationalInterval:
        """Enclose `tree`. Raises `UndefinedError` unless it is defined throughout the box."""
        if isinstance(tree, Number):
            return enclose_value(tree.real_value)
        if not isinstance(tree, Operation) or tree.operator in AGGREGATE_OPERATORS:
            return self._box[tree]
        if id(tree) not in self._cache:
            intervals = [self.enclose_tree(operand) for operand in self._select_operands(tree)]
            self.last_operation = tree
            result = compute_hull(intervals) if tree.operator == "if" else _enclose_operation(tree.operator, intervals)
            self._cache[id(tree)] = tree, result
        return self._cache[id(tree)][1]

    def _select_operands(self, tree: Operation) -> tuple[Node, ...]:
        """Return the operands of `tree` that can determine its value."""
        if tree.operator not in ("if", "and", "or"):
            return tree.operands
        truth = _enclose_truth(self.enclose_tree(tree.operands[0]))
        if tree.operator == "if":
            return tree.operands[1:] if truth == UNIT_INTERVAL else (tree.operands[1 if truth == TRUE else 2],)
        return tree.operands[:1] if truth == (TRUE if tree.operator == "or" else FALSE) else tree.operands

    def enclose_slope(self, tree: Node, leaf: Node) -> RationalInterval:
        """Enclose the difference quotients of `tree` along `leaf`; a possible jump gives the real line."""
        if not isinstance(tree, Operation) or tree.operator in AGGREGATE_OPERATORS:
            return TRUE if tree == leaf else FALSE
        if self.enclose_tree(tree).is_point:
            return FALSE
        operands = self._select_operands(tree)
        if tree.operator == "if" and len(operands) > 1 and self.enclose_slope(tree.operands[0], leaf) != FALSE:
            return REAL_LINE
        slopes = [self.enclose_slope(operand, leaf) for operand in operands]
        if all(slope == FALSE for slope in slopes):
            return FALSE
        try:
            intervals = list(map(self.enclose_tree, operands))
            return _apply_chain_rule(tree.operator, self.enclose_tree(tree), intervals, slopes)
        except UndefinedError:
            return REAL_LINE


def _apply_chain_rule(
    operator: Operator, result: RationalInterval, intervals: list[RationalInterval], slopes: list[RationalInterval]
) -> RationalInterval:
    first, slope = intervals[0], slopes[0]
    if operator in BOOLEAN_OPERATORS:
        return REAL_LINE
    match operator:
        case "+" | "-" | "neg":
            return _enclose_operation(operator, slopes)
        case "*":
            return slope.multiply(intervals[1]).add(first.multiply(slopes[1]))
        case "/":
            return slope.add(result.multiply(slopes[1]).negate()).multiply(intervals[1].invert())
        case "^":
            exponent = intervals[1]
            base_term = exponent.multiply(_enclose_power(first, exponent.add(enclose_point(-1)))).multiply(slope)
            if slopes[1] == FALSE:
                return base_term
            return base_term.add(result.multiply(_enclose_log(first)).multiply(slopes[1]))
        case "sqrt":
            return slope.multiply(result.add(result).invert())
        case "exp":
            return slope.multiply(result)
        case "log":
            return slope.multiply(first.invert())
        case "abs":
            sides = [(slope, first.high > 0), (slope.negate(), first.low < 0)]
            return compute_hull(value for value, is_possible in sides if is_possible)
    # The result of `if`, `min`, `max` and `clip` is one of the operands.
    pairs = zip(intervals, slopes, strict=True)
    return compute_hull(value for bounds, value in pairs if bounds.low <= result.high and result.low <= bounds.high)
