"""Ball arithmetic: conversion from rationals, and directed conversion back.

A ball operation costs about a microsecond and cannot underflow, so a closed formula is written once, in
balls, and searches read its midpoint.
"""

import math
from contextlib import AbstractContextManager
from fractions import Fraction
from typing import Any

from flint import arb, ctx, fmpq

WORKING_BITS = 192
# Nothing below this size is printed, and a rational as small as exp(-1e12) would not fit in memory.
_MAX_EXPONENT = 3300

# A rational where equality with δ is possible, otherwise a ball.
ProvedValue = arb | Fraction


def use_precision(bits: int = WORKING_BITS) -> AbstractContextManager[Any]:
    """Return a context in which balls have `bits` bits of precision. Each entry point sets it."""
    context: AbstractContextManager[Any] = ctx.workprec(bits)
    return context


def to_ball(value: ProvedValue | float) -> arb:
    return arb(fmpq(value.numerator, value.denominator)) if isinstance(value, Fraction) else arb(value)


def add_values(first: ProvedValue, second: ProvedValue) -> ProvedValue:
    """Return `first + second`, exactly if both are rational."""
    if isinstance(first, Fraction) and isinstance(second, Fraction):
        return first + second
    return to_ball(first) + to_ball(second)


def get_upper_bound(value: ProvedValue) -> Fraction:
    """Return a rational >= `value`. Raises ArithmeticError for an infinite or undefined ball."""
    if isinstance(value, Fraction):
        return value
    if not value.is_finite():
        raise ArithmeticError("the ball is not finite")
    mantissa, exponent = map(int, value.upper().man_exp())
    magnitude_bits = mantissa.bit_length() + exponent
    if magnitude_bits > _MAX_EXPONENT:
        raise ArithmeticError("the ball is too large")
    if magnitude_bits < -_MAX_EXPONENT:
        return Fraction(int(mantissa > 0), 2**_MAX_EXPONENT)
    return mantissa * Fraction(2) ** exponent


def get_lower_bound(value: ProvedValue) -> Fraction:
    return -get_upper_bound(-value)


def is_at_most(value: ProvedValue, limit: Fraction) -> bool:
    """Whether `value <= limit` is proved. Undecided counts as false."""
    return value <= limit if isinstance(value, Fraction) else bool(value <= to_ball(limit))


def bound_probability(value: ProvedValue) -> Fraction:
    """Return a rational in [0, 1] that is at least the probability which `value` bounds."""
    return max(get_upper_bound(value), Fraction(0)) if is_at_most(value, Fraction(1)) else Fraction(1)


def estimate_log(value: ProvedValue) -> float:
    """Return the float logarithm of the probability bound `value`. An undefined ball counts as 1."""
    upper_bound = to_ball(value).upper()
    if not upper_bound.is_finite():
        return 0.0
    return float(upper_bound.log()) if upper_bound > 0 else -math.inf
