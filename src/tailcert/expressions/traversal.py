"""Construction, traversal and evaluation of formulas.

A leaf is an input of a formula: a variable, `k`, or an entire `past_sum` or `past_mean`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import reduce

from tailcert.expressions.arithmetic import (
    COMPARISONS,
    MAX_BITS,
    TooLargeError,
    apply_operator,
    approximate_value,
    get_real,
    is_true,
    require_exact,
)
from tailcert.expressions.tree import Node, Number, Operation, Operator, StepNumber, VariableRef, iter_nodes
from tailcert.numerics.enclosure import Enclosure, Real

Point = Mapping[Node, Fraction]

ZERO = Number(Fraction(0))
ONE = Number(Fraction(1))
BOOLEAN_OPERATORS = (*COMPARISONS, "and", "or", "not")
AGGREGATE_OPERATORS = ("past_sum", "past_mean")
_EMPTY_POINT: Point = {}

MAX_NODES = 3000
MAX_DEPTH = 150
MAX_EXACT_BITS = 64_000  # of a value or a probability in a distribution


def build_operation(operator: Operator, *operands: Node | Fraction | int) -> Operation:
    trees = (Number(Fraction(item)) if isinstance(item, Fraction | int) else item for item in operands)
    return Operation(operator, tuple(trees))


def fold_operands(operator: Operator, operands: Iterable[Node]) -> Node:
    """Return the sum or product of `operands`, according to `operator`."""
    trees = list(operands)
    if not trees:
        return ONE if operator == "*" else ZERO
    return reduce(lambda left, right: Operation(operator, (left, right)), trees)


def get_operands(tree: Node) -> tuple[Node, ...]:
    """Return the operands of `tree` that are evaluated at the current step."""
    return tree.operands if isinstance(tree, Operation) and tree.operator not in AGGREGATE_OPERATORS else ()


def iter_leaves(tree: Node) -> Iterator[Node]:
    """Yield every leaf of `tree`, including repeats."""
    stack = [tree]
    while stack:
        node = stack.pop()
        if operands := get_operands(node):
            stack.extend(reversed(operands))
        elif not isinstance(node, Number):
            yield node


def list_leaves(*trees: Node) -> list[Node]:
    return list(dict.fromkeys(leaf for tree in trees for leaf in iter_leaves(tree)))


def list_current_variables(*trees: Node) -> list[str]:
    """Return the variables that `trees` read at the current step."""
    return [leaf.name for leaf in list_leaves(*trees) if isinstance(leaf, VariableRef) and leaf.lag == 0]


def is_history(leaf: Node) -> bool:
    """Return whether `leaf` is the step number or reads another step."""
    return isinstance(leaf, StepNumber | Operation) or (isinstance(leaf, VariableRef) and leaf.lag != 0)


def is_boolean(tree: Node) -> bool:
    return isinstance(tree, Operation) and tree.operator in BOOLEAN_OPERATORS


def is_rounded(tree: Node) -> bool:
    """Return whether any subexpression of `tree` may be irrational."""
    for node in iter_nodes(tree):
        match node:
            case Number(enclosure=Enclosure()) | Operation("sqrt" | "exp" | "log"):
                return True
            case Operation("^", (_, Number(power))) if power.denominator > 1:
                return True
            case Operation("^", (_, VariableRef() | Operation())):
                return True
    return False


def substitute_leaves(tree: Node, replacement: Callable[[Node], Node | None]) -> Node:
    """Return `tree` with each leaf replaced by `replacement(leaf)`, unless that is None."""
    if isinstance(tree, Operation) and get_operands(tree):
        return Operation(tree.operator, tuple([substitute_leaves(operand, replacement) for operand in tree.operands]))
    return replacement(tree) or tree


def restore_constants(tree: Node) -> Node:
    """Replace each rounded constant in `tree` by its source operations. Raises `TooLargeError`."""
    while True:
        count_nodes(tree)
        restored = substitute_leaves(tree, lambda leaf: leaf.source if isinstance(leaf, Number) else None)
        if restored == tree:
            return tree
        tree = restored


def substitute_point(tree: Node, point: Point) -> Node:
    return substitute_leaves(tree, lambda leaf: Number(point[leaf]) if leaf in point else None)


def get_initial_point(*trees: Node) -> dict[Node, Fraction]:
    """Return the first-step values of `k` and of the leaves of `trees` that read the past."""
    return {leaf: Fraction(isinstance(leaf, StepNumber)) for leaf in list_leaves(*trees) if is_history(leaf)}


def count_nodes(tree: Node) -> int:
    """Return the node count of `tree`. Raises `TooLargeError` above `MAX_NODES` or `MAX_DEPTH`."""
    count, level = 0, [tree]
    for _ in range(MAX_DEPTH):
        count += len(level)
        level = [operand for node in level for operand in get_operands(node)]
        if not level:
            return count
        if count + len(level) > MAX_NODES:
            break
    raise TooLargeError


def evaluate_tree(
    tree: Node, get_value: Callable[[Node], Real], max_bits: int = MAX_BITS, in_condition: bool = False
) -> Real:
    """Evaluate `tree` with short-circuit `if`, `and` and `or`. Raises `UndefinedError` or `TooLargeError`.

    A rounded constant is its rounded value, except in a condition, which its rounding must not decide.
    """
    if isinstance(tree, Number):
        return tree.real_value if in_condition else tree.value
    if not isinstance(tree, Operation) or tree.operator in AGGREGATE_OPERATORS:
        return get_value(tree)
    operator = tree.operator
    in_condition = in_condition or operator in BOOLEAN_OPERATORS
    first = evaluate_tree(tree.operands[0], get_value, max_bits, in_condition or operator == "if")
    if operator == "if":
        return evaluate_tree(tree.operands[1 if is_true(first) else 2], get_value, max_bits, in_condition)
    if operator in ("and", "or") and is_true(first) == (operator == "or"):
        return Fraction(operator == "or")
    rest = [evaluate_tree(operand, get_value, max_bits, in_condition) for operand in tree.operands[1:]]
    return apply_operator(operator, [first, *rest], max_bits)


def evaluate_exactly(tree: Node, get_value: Callable[[Node], Fraction] = _EMPTY_POINT.__getitem__) -> Fraction:
    """Evaluate `tree`. Raises `ImpreciseError` if the value is irrational or exceeds `MAX_EXACT_BITS`."""
    return require_exact(evaluate_tree(tree, get_value, MAX_EXACT_BITS))


def evaluate_constant(tree: Node) -> Real:
    """Evaluate a `tree` that has no leaves."""
    return evaluate_tree(tree, _EMPTY_POINT.__getitem__)


def evaluate_row(tree: Node, get_value: Callable[[Node], Fraction]) -> Fraction:
    """Evaluate `tree` on a row of data, to 30 digits if inexact. The result is not a proved bound."""
    return approximate_value(evaluate_tree(tree, lambda leaf: get_real(get_value(leaf)), in_condition=True))
