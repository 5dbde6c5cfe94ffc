"""Rules that read their own past, which must be evaluated row by row."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache

import numpy as np

from tailcert.expressions.arithmetic import IRRATIONAL_DIGITS, TooLargeError, UndefinedError
from tailcert.expressions.exact_column import EPSILON, UNDERFLOW_ERROR, ExactColumn, RowReader, to_float
from tailcert.expressions.traversal import AGGREGATE_OPERATORS, evaluate_row, list_leaves
from tailcert.expressions.tree import Node, Operation, VariableRef, iter_nodes
from tailcert.numerics.exact import round_down

_MAX_DENOMINATOR = 10 ** (2 * IRRATIONAL_DIGITS)
_CACHE_SIZE = 4096


def evaluate_recurrence(
    rules: Mapping[str, Node], row_count: int, get_input: Callable[[Node], ExactColumn]
) -> dict[str, ExactColumn]:
    """Return the columns of `rules`. `get_input` returns the column of a leaf that reads none of them.

    From the first row in which one rule is undefined, all are.
    """
    self_reads = [node for rule in rules.values() for node in iter_nodes(rule) if _reads_any(node, rules)]
    aggregates = [node for node in self_reads if isinstance(node, Operation) and node.operator in AGGREGATE_OPERATORS]
    columns: dict[str, list[Fraction]] = {name: [] for name in rules}
    totals = {node.operands[0]: [Fraction(0)] for node in aggregates}

    def build_reader(leaf: Node) -> RowReader:
        if isinstance(leaf, VariableRef) and leaf.name in rules:
            column, lag = columns[leaf.name], leaf.lag
            return lambda row: column[row - lag] if row >= lag else Fraction(0)
        if isinstance(leaf, Operation) and leaf in aggregates:
            sums, is_mean = totals[leaf.operands[0]], leaf.operator == "past_mean"
            return lambda row: sums[row] / max(row, 1) if is_mean else sums[row]
        return _build_column_reader(get_input(leaf))

    compiled_rules = [(columns[name], _compile_rule(rule, build_reader)) for name, rule in rules.items()]
    compiled_terms = [(sums, _compile_rule(term, build_reader)) for term, sums in totals.items()]
    with suppress(UndefinedError, TooLargeError):
        for row in range(row_count):
            for column, rule in compiled_rules:
                column.append(rule(row))
            for sums, term in compiled_terms:
                sums.append(_limit_precision(sums[row] + term(row)))
    return {name: _build_column(column, row_count) for name, column in columns.items()}


def _reads_any(tree: Node, names: Mapping[str, Node]) -> bool:
    return any(isinstance(node, VariableRef) and node.name in names for node in iter_nodes(tree))


def _build_column_reader(column: ExactColumn) -> RowReader:
    def read_row(row: int) -> Fraction:
        if math.isnan(column.values[row]):
            raise UndefinedError
        return column.exact(row)

    return read_row


def _compile_rule(tree: Node, build_reader: Callable[[Node], RowReader]) -> RowReader:
    """Return `tree` as a function of the row index. It is cached, as indicator rules repeat inputs."""
    inputs = list_leaves(tree)
    readers = [build_reader(leaf) for leaf in inputs]

    @lru_cache(_CACHE_SIZE)
    def evaluate_inputs(*ratios: tuple[int, int]) -> Fraction:
        leaf_values = {leaf: Fraction(*ratio) for leaf, ratio in zip(inputs, ratios, strict=True)}
        return _limit_precision(evaluate_row(tree, leaf_values.__getitem__))

    return lambda row: evaluate_inputs(*[read_row(row).as_integer_ratio() for read_row in readers])


def _limit_precision(value: Fraction) -> Fraction:
    """Round a long `value` like an irrational one: a moving average would gain digits at every step."""
    if value.denominator < _MAX_DENOMINATOR:
        return value
    return round_down(value, IRRATIONAL_DIGITS) if abs(value) > UNDERFLOW_ERROR else Fraction(0)


def _build_column(exact_values: list[Fraction], row_count: int) -> ExactColumn:
    values = np.full(row_count, np.nan)
    values[: len(exact_values)] = np.fromiter(map(to_float, exact_values), np.float64, len(exact_values))
    values[np.isinf(values)] = np.nan
    denominators = {value.denominator for value in exact_values}
    denominator = math.lcm(*denominators) if len(denominators) < 64 else None
    return ExactColumn(values, EPSILON * np.nan_to_num(np.abs(values)), exact_values.__getitem__, denominator)
