"""The operators of formulas, on exact numbers and on enclosures.

Comparisons, `and`, `or` and `not` evaluate to 0 or 1, and any non-zero number is true.
"""

import hashlib
import itertools
import operator as builtin
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Context, Decimal, Overflow, Subnormal
from fractions import Fraction
from functools import lru_cache

from tailcert.expressions.tree import Operator
from tailcert.numerics.enclosure import Enclosure, Real, get_lower_bound, get_midpoint, get_radius, get_upper_bound
from tailcert.numerics.exact import round_up

IRRATIONAL_DIGITS = 30
MAX_BITS = 4000  # of a numerator or a denominator: about 1,200 digits
_RELATIVE_ROUNDING_ERROR = Fraction(1, 10 ** (IRRATIONAL_DIGITS - 1))
_MAX_EXPONENT = 1000  # the largest decimal exponent of a rounded number
MIN_MAGNITUDE = Fraction(1, 10**_MAX_EXPONENT)  # a smaller result has underflowed
_MAX_RADIUS_BITS = 400
_MAX_RELATIVE_ERROR = Fraction(1, 10**15)  # the largest error of a result, relative to it or to 1
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
IMPRECISE_MESSAGES = (
    "This formula depends on the last digits of a root, an exponential or a logarithm, which are rounded.",
    "Rewrite it without the function, as `X >= 8` for `log(X) / log(2) >= 3`.",
)


class UndefinedError(ArithmeticError):
    """The operation has no real value. The message names it, as in "division by zero"."""


class TooLargeError(ArithmeticError):
    """The result needs more than `MAX_BITS`."""


class ImpreciseError(TooLargeError):
    """Rounding could change a comparison, or the error exceeds `_MAX_RELATIVE_ERROR`."""


def _build_enclosure(midpoint: Fraction, radius: Fraction, operator: Operator, operands: Sequence[Real]) -> Real:
    if not radius:
        return midpoint
    origins = [
        operand.origin.hex() if isinstance(operand, Enclosure) else f"{operand.numerator:x}/{operand.denominator:x}"
        for operand in operands
    ]
    return Enclosure(midpoint, radius, hashlib.sha256(" ".join([operator, *origins]).encode()).digest())


def _are_separated(left: Real, right: Real) -> bool:
    distance = abs(get_midpoint(left) - get_midpoint(right))
    return left == right or distance > get_radius(left) + get_radius(right)


def require_separated(left: Real, right: Real = Fraction(0)) -> None:
    """Raise `ImpreciseError` unless `left` and `right` compare as their midpoints do."""
    if not _are_separated(left, right):
        raise ImpreciseError


def require_exact(value: Real) -> Fraction:
    if isinstance(value, Enclosure):
        raise ImpreciseError
    return value


def is_true(value: Real) -> bool:
    """Whether `value` is non-zero. Raises `ImpreciseError` if its enclosure contains zero."""
    if isinstance(value, Enclosure):
        require_separated(value)
        return True
    return bool(value)


def _divide(numerator: Fraction, denominator: Fraction) -> Fraction:
    if denominator == 0:
        raise UndefinedError("division by zero")
    return numerator / denominator


def count_bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _compute_integer_root(number: int, degree: int) -> int | None:
    if number < 2:
        return number
    if degree >= number.bit_length():
        return None
    # Newton's iteration decreases to the root from any start above it.
    root = 1 << -(-number.bit_length() // degree)
    while (next_root := ((degree - 1) * root + number // root ** (degree - 1)) // degree) < root:
        root = next_root
    return root if root**degree == number else None


def _compute_power(base: Fraction, exponent: Fraction, max_bits: int = MAX_BITS) -> Fraction | None:
    if base == 0 and exponent < 0:
        raise UndefinedError("division by zero")
    if exponent.denominator > 1:
        if base < 0:
            raise UndefinedError("a root of a negative number")
        numerator = _compute_integer_root(base.numerator, exponent.denominator)
        denominator = _compute_integer_root(base.denominator, exponent.denominator)
        if numerator is None or denominator is None:
            return None
        base = Fraction(numerator, denominator)
    if (count_bits(base) - 1) * abs(exponent.numerator) > max_bits:
        raise TooLargeError
    return base**exponent.numerator


def _compute_log(value: Fraction) -> int | None:
    if value <= 0:
        raise UndefinedError("the logarithm of a number that is not positive")
    return 0 if value == 1 else None


_OPERATIONS: dict[Operator, Callable[..., Fraction | int | None]] = {
    "+": builtin.add,
    "-": builtin.sub,
    "*": builtin.mul,
    "/": _divide,
    "^": _compute_power,
    "neg": builtin.neg,
    "<": builtin.lt,
    "<=": builtin.le,
    ">": builtin.gt,
    ">=": builtin.ge,
    "==": builtin.eq,
    "!=": builtin.ne,
    "and": lambda left, right: bool(left and right),
    "or": lambda left, right: bool(left or right),
    "not": builtin.not_,
    "min": min,
    "max": max,
    "abs": abs,
    "clip": lambda value, low, high: min(max(value, low), high),
    "sqrt": lambda value: _compute_power(value, Fraction(1, 2)),
    "exp": lambda value: 1 if value == 0 else None,
    "log": _compute_log,
    "if": lambda condition, then, otherwise: then if condition else otherwise,
}


def apply_exactly(operator: Operator, operands: Sequence[Fraction], max_bits: int = MAX_BITS) -> Fraction | None:
    """Return `operator` of `operands`, or None if irrational. Not for `past_sum` and `past_mean`.

    Raises `UndefinedError` or `TooLargeError`.
    """
    operation = _OPERATIONS[operator]
    result = operation(*operands, max_bits) if operator == "^" else operation(*operands)
    if result is None:
        return None
    value = result if isinstance(result, Fraction) else Fraction(result)
    if count_bits(value) > max_bits:
        raise TooLargeError
    return value


def apply_operator(operator: Operator, operands: Sequence[Real], max_bits: int = MAX_BITS) -> Real:
    """Return `operator` of `operands`: an enclosure if irrational, over `max_bits` or inexact.

    Raises `UndefinedError` only if the operation is certainly undefined, and `ImpreciseError` if that is undecided.
    """
    midpoints = list(map(get_midpoint, operands))
    if Enclosure not in map(type, operands):
        return _apply_to_rationals(operator, midpoints, max_bits)
    if operator == "if":
        return operands[1 if is_true(operands[0]) else 2]
    if operator in ("and", "or", "not"):
        return _apply_to_rationals(operator, [Fraction(is_true(operand)) for operand in operands])
    if operator in COMPARISONS:
        require_separated(*operands)
        return _apply_to_rationals(operator, midpoints)
    if operator in ("/", "^", "sqrt", "log"):
        _require_nonsingular(operator, operands)
    if operator in ("-", "/") and operands[0] == operands[1]:
        return Fraction(operator == "/")
    value = _apply_to_rationals(operator, midpoints)
    if operator in ("min", "max", "clip", "abs") and get_midpoint(value) in midpoints:
        selected = operands[midpoints.index(get_midpoint(value))]
        alternatives = [Fraction(0)] if operator == "abs" else operands
        if all(_are_separated(*pair) for pair in itertools.combinations([selected, *alternatives], 2)):
            return selected
    radius = _propagate_radius(operator, operands, value)
    if radius > _MAX_RELATIVE_ERROR and radius > _MAX_RELATIVE_ERROR * abs(get_midpoint(value)):
        raise ImpreciseError
    radius = round_up(radius, 3) if count_bits(radius) > _MAX_RADIUS_BITS else radius
    return _build_enclosure(get_midpoint(value), radius, operator, operands)


def _require_nonsingular(operator: Operator, operands: Sequence[Real]) -> None:
    """Raise `ImpreciseError` if the enclosures leave it undecided whether the operation is defined."""
    operand = operands[operator == "/"]
    exponent = {"^": operands[-1], "sqrt": Fraction(1, 2)}.get(operator, Fraction(-1))
    low = get_lower_bound(operand)
    if isinstance(exponent, Enclosure):
        if low < 0 or (low == 0 and get_lower_bound(exponent) <= 0):
            raise ImpreciseError
    elif exponent < 0 or (exponent.denominator > 1 and low < 0):
        require_separated(operand)


def _propagate_radius(operator: Operator, operands: Sequence[Real], value: Real) -> Fraction:
    """The error of a result is largest where each operand is at an end of its enclosure."""
    if operator in ("+", "-", "abs", "neg"):
        return sum(map(get_radius, operands), get_radius(value))
    if operator == "*":
        left, right = operands
        from_left = get_radius(left) * (abs(get_midpoint(right)) + get_radius(right))
        return from_left + get_radius(right) * abs(get_midpoint(left)) + get_radius(value)
    if operator == "/":
        numerator, divisor = operands
        error = get_radius(numerator) + (abs(get_midpoint(value)) + get_radius(value)) * get_radius(divisor)
        return error / (abs(get_midpoint(divisor)) - get_radius(divisor)) + get_radius(value)
    if operator == "^" and operands[1] == 2:
        return _propagate_radius("*", [operands[0], operands[0]], value)
    endpoints = [(get_lower_bound(operand), get_upper_bound(operand)) for operand in operands]
    is_increasing = operator in ("min", "max", "clip")
    corners = zip(*endpoints, strict=True) if is_increasing else itertools.product(*map(set, endpoints))
    try:
        results = [_apply_to_rationals(operator, corner) for corner in corners]
    except UndefinedError:
        raise ImpreciseError from None
    return max(abs(get_midpoint(result) - get_midpoint(value)) + get_radius(result) for result in results)


def _apply_to_rationals(operator: Operator, operands: Sequence[Fraction], max_bits: int = MAX_BITS) -> Real:
    with suppress(TooLargeError):
        if (exact := apply_exactly(operator, operands, max_bits)) is not None:
            return exact
    return _round_operation(operator, tuple(operands))


@lru_cache(1024)  # a search evaluates the same roots and logarithms many times
def _round_operation(operator: Operator, operands: tuple[Fraction, ...]) -> Real:
    context = Context(prec=IRRATIONAL_DIGITS, Emax=_MAX_EXPONENT, Emin=-_MAX_EXPONENT, traps=[Overflow])
    try:
        rounded = _compute_decimal(operator, operands, context)
    except Overflow:
        raise TooLargeError from None
    if context.flags[Subnormal]:
        radius = MIN_MAGNITUDE / 2
        return _build_enclosure(-radius if rounded.is_signed() else radius, radius, operator, operands)
    midpoint = Fraction(rounded)
    return _build_enclosure(midpoint, abs(midpoint) * _RELATIVE_ROUNDING_ERROR, operator, operands)


class Approximation(Fraction):
    """The midpoint of `enclosure`, for columns, which hold one rational per row."""

    enclosure: Enclosure

    def __neg__(self) -> Fraction:
        return approximate_value(apply_operator("neg", [self.enclosure]))


def approximate_value(value: Real) -> Fraction:
    if not isinstance(value, Enclosure):
        return value
    approximation = Approximation(value.midpoint)
    approximation.enclosure = value
    return approximation


def get_real(value: Fraction) -> Real:
    """Return the enclosure of `value` if it is an `Approximation`, otherwise `value`."""
    return value.enclosure if isinstance(value, Approximation) else value


def _compute_decimal(operator: Operator, operands: Sequence[Fraction], context: Context) -> Decimal:
    if operator not in ("^", "sqrt", "exp", "log"):
        exact = Fraction(_OPERATIONS[operator](*operands) or 0)
        return context.divide(exact.numerator, exact.denominator)
    # An operand keeps all its digits where they matter: log(1 + 1e-60) is not 0.
    wide_context = Context(prec=2 * IRRATIONAL_DIGITS + max(map(count_bits, operands)) // 3)
    first, *exponents = (wide_context.divide(value.numerator, value.denominator) for value in operands)
    if operator != "^":
        return {"sqrt": context.sqrt, "exp": context.exp, "log": context.ln}[operator](first)
    magnitude = context.exp(
        wide_context.multiply(Context(prec=2 * IRRATIONAL_DIGITS).ln(first.copy_abs()), exponents[0])
    )
    return magnitude.copy_negate() if first < 0 and operands[1] % 2 else magnitude
