"""The syntax tree of a formula."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from tailcert.numerics.enclosure import Enclosure, Real

Operator = Literal[
    "+", "-", "*", "/", "^", "neg",
    "<", "<=", ">", ">=", "==", "!=", "and", "or", "not",
    "min", "max", "abs", "clip", "sqrt", "exp", "log", "if",
    "past_sum", "past_mean",
]  # fmt: skip


@dataclass(frozen=True)
class Number:
    """An exact rational. A constant that was rounded when the spec was read also records its real value."""

    value: Fraction
    enclosure: Enclosure | None = field(default=None, compare=False, repr=False)
    source: "Operation | None" = field(default=None, compare=False, repr=False)  # the operation that was rounded

    @property
    def real_value(self) -> Real:
        """The value before rounding."""
        return self.value if self.enclosure is None else self.enclosure


@dataclass(frozen=True)
class VariableRef:
    """A variable's value `lag` steps ago: 0 is the current step, and a negative lag is a future step."""

    name: str
    lag: int = 0


@dataclass(frozen=True)
class StepNumber:
    """`k`, counted from 1."""


@dataclass(frozen=True)
class Operation:
    """Arithmetic, comparisons, `and` and `or` take two operands; `min` and `max` take two or more."""

    operator: Operator
    operands: tuple["Node", ...]


Node = Number | VariableRef | StepNumber | Operation


@dataclass(frozen=True)
class Formula:
    """A formula's source text and its tree, with parameters substituted."""

    text: str
    tree: Node


def iter_nodes(tree: Node) -> Iterator[Node]:
    """Yield `tree` and all its subtrees in preorder."""
    stack = [tree]
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, Operation):
            stack.extend(reversed(node.operands))
