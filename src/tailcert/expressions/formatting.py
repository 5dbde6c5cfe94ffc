"""Formatting of formulas, intervals and points."""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction

from tailcert.expressions.arithmetic import COMPARISONS
from tailcert.expressions.traversal import Point
from tailcert.expressions.tree import Node, Number, StepNumber, VariableRef
from tailcert.numerics.exact import format_number
from tailcert.numerics.interval import Interval

_PRECEDENCE = {"or": 1, "and": 2, **dict.fromkeys(COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6, "^": 8}
_NOT, _PRODUCT, _ATOM = 3, 6, 9
_MAX_LISTED_VALUES = 8
_MINUS = re.compile(r"(?<![\d…]e)-(?![A-Za-z]{3})|(?<![a-z]{3})-(?=[A-Za-z])")


def typeset_minus_signs(sentence: str) -> str:
    """Replace hyphens in `sentence` by minus signs, except as in "sub-Gaussian" and 1e-9."""
    return _MINUS.sub("−", sentence)


def format_formula(tree: Node, min_precedence: int = 0) -> str:
    """Format `tree` in spec notation, parenthesised if its precedence is below `min_precedence`."""
    text, precedence = _format_node(tree)
    return f"({text})" if precedence < min_precedence else text


def _format_node(tree: Node) -> tuple[str, int]:
    if isinstance(tree, Number):
        text = format_number(tree.value)
        return text, _PRODUCT if tree.value < 0 or "/" in text else _ATOM
    if isinstance(tree, StepNumber):
        return "k", _ATOM
    if isinstance(tree, VariableRef):
        return f"{tree.name}[k{-tree.lag:+}]" if tree.lag else tree.name, _ATOM
    operator, operands = tree.operator, tree.operands
    if operator == "neg":
        return f"-{format_formula(operands[0], _PRODUCT)}", _PRODUCT
    if operator == "not":
        return f"not {format_formula(operands[0], _NOT)}", _NOT
    if operator not in _PRECEDENCE:
        return f"{operator}({', '.join(map(format_formula, operands))})", _ATOM
    precedence = _PRECEDENCE[operator]
    left = format_formula(operands[0], precedence + (operator == "^" or operator in COMPARISONS))
    symbol = "^" if operator == "^" else f" {operator} "
    return f"{left}{symbol}{format_formula(operands[1], precedence + 1)}", precedence


def describe_interval(interval: Interval) -> str:
    """Return a verb phrase that says that a quantity is in `interval`."""
    low, high = interval.low, interval.high
    if low is None:
        return "can be any number" if high is None else f"is at most {format_number(high)}"
    if high is None:
        return f"is at least {format_number(low)}"
    if low == high:
        return f"is {format_number(low)}"
    return f"lies between {format_number(low)} and {format_number(high)}"


def join_words(words: Iterable[str], conjunction: str = "and") -> str:
    *others, final = words
    return f"{', '.join(others)} {conjunction} {final}" if others else final


def format_values(values: Sequence[Fraction]) -> str:
    if len(values) > _MAX_LISTED_VALUES:
        low, high = format_number(values[0]), format_number(values[-1])
        return f"one of {len(values)} listed values from {low} to {high}"
    return join_words(map(format_number, values), "or")


def format_point(point: Point) -> str:
    return ", ".join(f"{format_formula(leaf, _NOT + 2)} = {format_number(value)}" for leaf, value in point.items())


def format_when_clause(point: Point) -> str:
    return f" when {format_point(point)}" if point else ""
