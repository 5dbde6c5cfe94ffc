"""The formula operators on columns, each with a proved bound on its rounding error."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import numpy as np

from tailcert.expressions.exact_column import (
    EPSILON,
    MAX_EXACT_INTEGER,
    UNDERFLOW_ERROR,
    ExactColumn,
    RowReader,
    compute_max_abs,
    to_float,
)
from tailcert.expressions.tree import Operator
from tailcert.numerics.arrays import FloatArray

_LIBRARY_ERROR = 8 * EPSILON  # relative; NumPy's exp, log and power are within 4 units in the last place
_SATISFYING_SIGNS = {"<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1), "==": (0,), "!=": (-1, 1)}


def repeat_constant(value: Fraction, row_count: int) -> ExactColumn:
    rounded = to_float(value)
    error = 0.0 if rounded == value else EPSILON * abs(rounded) + UNDERFLOW_ERROR
    return ExactColumn(np.broadcast_to(rounded, row_count), error, lambda _: value, value.denominator)


def wrap_integers(values: FloatArray) -> ExactColumn:
    """Return the column of `values`, which are exactly representable integers."""
    return ExactColumn(values, 0.0, lambda row: Fraction(int(values[row])), 1)


def shift_column(column: ExactColumn, lag: int) -> ExactColumn:
    """Return the values of `column` `lag` rows earlier, and 0 before the first row."""

    def shift_array(array: FloatArray) -> FloatArray:
        return np.concatenate((np.zeros(min(lag, len(array))), array[: max(len(array) - lag, 0)]))

    errors = shift_array(column.errors) if isinstance(column.errors, np.ndarray) else column.errors
    return ExactColumn(
        shift_array(column.values),
        errors,
        lambda row: column.exact(row - lag) if row >= lag else Fraction(0),
        column.denominator,
    )


def compare_signs(operator: Operator, signs: FloatArray) -> ExactColumn:
    """Evaluate the comparison `operator` from the exact `signs` of left minus right."""
    first, *others = _SATISFYING_SIGNS[operator]
    is_true = signs == first if not others else (signs == first) | (signs == others[0])
    return wrap_integers(np.where(np.isnan(signs), np.nan, is_true))  # undefined rows stay undefined


def select_rows(condition: ExactColumn, then: ExactColumn, otherwise: ExactColumn) -> ExactColumn:
    signs = condition.compute_signs(strict=True)
    is_true = signs != 0
    values = np.where(is_true, then.values, otherwise.values) + 0 * signs
    errors = np.where(is_true, then.errors, otherwise.errors) if then.max_error or otherwise.max_error else 0.0
    denominator = _compute_denominator(then, otherwise)
    return ExactColumn(values, errors, lambda row: (then if is_true[row] else otherwise).exact(row), denominator)


def apply_to_columns(operator: Operator, operands: list[ExactColumn], exact: RowReader) -> ExactColumn:
    """Apply an arithmetic `operator` to `operands`. `exact` returns the exact result for a row."""
    first, last = operands[0], operands[-1]
    match operator:
        case "+" | "-":
            values = first.values + last.values if operator == "+" else first.values - last.values
            return _add_rounding_error(values, first.errors + last.errors, exact, _compute_denominator(first, last))
        case "*":
            return _multiply(first, last, exact)
        case "/":
            return _divide(first, _refine_near_zero(last), exact)
        case "neg":
            return first.negate()
        case "abs":
            return replace(first, values=np.abs(first.values), exact=exact)
        case "min" | "max" | "clip":
            select = np.minimum if operator == "min" else np.maximum
            arrays = [operand.values for operand in operands]
            values = np.minimum(select(*arrays[:2]), arrays[2]) if operator == "clip" else reduce(select, arrays)
            errors = reduce(np.maximum, [operand.errors for operand in operands])
            return ExactColumn(values, errors, exact, _compute_denominator(*operands))
    function = {"sqrt": np.sqrt, "exp": np.exp, "log": np.log, "^": np.power}[operator]
    return _apply_monotone(function, [_refine_near_zero(first), *operands[1:]], exact)


def _compute_denominator(*operands: ExactColumn) -> int | None:
    denominators = [operand.denominator or 0 for operand in operands]
    return math.lcm(*denominators) or None


def _add_rounding_error(
    values: FloatArray, input_error: FloatArray | float, exact: RowReader, denominator: int | None
) -> ExactColumn:
    if denominator == 1 and not np.any(input_error) and compute_max_abs(values) < MAX_EXACT_INTEGER:
        return wrap_integers(values)
    errors = np.abs(values)
    errors *= EPSILON
    errors += input_error
    errors *= 1 + 8 * EPSILON
    if not np.isfinite(errors).all():
        # An overflow, like a division by zero, makes a row undefined.
        is_finite = np.isfinite(errors)
        values, errors = np.where(is_finite, values, np.nan), np.where(is_finite, errors, 0.0)
    return ExactColumn(values, errors, exact, denominator)


def _bound_underflow(result: FloatArray, *operands: ExactColumn) -> FloatArray | float:
    """Bound the underflow error in `result`. A result of exact zeros has none."""
    may_underflow = np.abs(result) < UNDERFLOW_ERROR
    for operand in operands:
        may_underflow &= (operand.values != 0) | (operand.errors != 0)
    return np.where(may_underflow, UNDERFLOW_ERROR, 0.0) if may_underflow.any() else 0.0


def _multiply(left: ExactColumn, right: ExactColumn, exact: RowReader) -> ExactColumn:
    values = left.values * right.values
    input_error = _bound_underflow(values, left, right)
    if left.max_error:
        input_error = input_error + left.errors * (np.abs(right.values) + right.errors)
    if right.max_error:
        input_error = input_error + right.errors * np.abs(left.values)
    return _add_rounding_error(values, input_error, exact, (left.denominator or 0) * (right.denominator or 0) or None)


def _divide(dividend: ExactColumn, divisor: ExactColumn, exact: RowReader) -> ExactColumn:
    values = dividend.values / divisor.values
    input_error = _bound_underflow(values, dividend)
    if dividend.max_error or divisor.max_error:
        min_divisor = np.abs(divisor.values) - divisor.errors
        input_error = input_error + (dividend.errors + np.abs(values) * divisor.errors) / min_divisor
    return _add_rounding_error(values, input_error, exact, None)


def _refine_near_zero(column: ExactColumn) -> ExactColumn:
    """Refine `column` so that each value is exactly zero or much larger than its error."""
    is_near_zero = np.abs(column.values) < 4 * column.errors
    if not is_near_zero.any():
        return column
    values, errors = np.where(is_near_zero, 0.0, column.values), np.where(is_near_zero, 0.0, column.errors)
    for row in np.flatnonzero(is_near_zero & (column.compute_signs() != 0)):
        rounded = to_float(column.exact(int(row)))
        values[row], errors[row] = (
            (rounded, EPSILON * abs(rounded)) if abs(rounded) > UNDERFLOW_ERROR else (np.nan, 0.0)
        )
    return replace(column, values=values, errors=errors)


def _apply_monotone(function: np.ufunc, operands: list[ExactColumn], exact: RowReader) -> ExactColumn:
    """Apply a `function` monotone in each operand; its error is largest at the corners of their errors."""
    values = function(*(operand.values for operand in operands))
    endpoints = [
        (operand.values - 2 * operand.errors, operand.values + 2 * operand.errors)
        if operand.max_error
        else (operand.values,)
        for operand in operands
    ]
    input_error = _LIBRARY_ERROR * np.abs(values) + _bound_underflow(values, operands[0])
    deviations = (np.abs(function(*corner) - values) for corner in itertools.product(*endpoints))
    input_error = 2 * input_error + (1 + _LIBRARY_ERROR) * reduce(np.maximum, deviations)
    # NumPy evaluates NaN ** 0 as 1, so propagate NaN explicitly.
    return _add_rounding_error(values + 0 * sum(operand.values for operand in operands), input_error, exact, None)
