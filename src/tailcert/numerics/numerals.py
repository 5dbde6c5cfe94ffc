"""Numbers as a certificate prints them, in text and in LaTeX."""

import math
import re
from fractions import Fraction

from flint import arb

from tailcert.numerics.balls import get_lower_bound, get_upper_bound
from tailcert.numerics.exact import SIGNIFICANT_DIGITS, format_number, round_down, round_up

Number = Fraction | float | arb

_LONG_INTEGER_PART = re.compile(r"(?<![\d.])\d{4,}")
_FOUR_DIGITS = re.compile(r"^(−?\d),(\d{3})(?!,)")  # mathematics leaves these unspaced
_BALL_DIGITS = 25


class Numeral(str):
    """The text of a number, as distinct from any other text."""


def format_numeral(value: Number, digits: int = SIGNIFICANT_DIGITS) -> Numeral:
    """Format `value` exactly if that is short, otherwise as `digits` digits and an ellipsis."""
    if isinstance(value, int | Fraction) and value.denominator == 1 and 0 <= value.numerator < 10**16:
        return Numeral(f"{value.numerator:,}")  # a stopping table has thousands of these
    if isinstance(value, arb):
        text = _format_ball(value, digits)
    elif isinstance(value, float) and math.isinf(value):
        text = "∞" if value > 0 else "-∞"
    else:
        text = format_number(value, digits)
    return Numeral(_LONG_INTEGER_PART.sub(lambda match: f"{int(match[0]):,}", text).replace("-", "−"))


def _format_ball(value: arb, digits: int) -> str:
    # The midpoint is rounded first, so that a ball around 0.1 does not read 0.0999…
    mantissa, _, exponent = value.mid().str(_BALL_DIGITS, radius=False).partition("e")
    if exponent and abs(int(exponent)) > _BALL_DIGITS:
        return f"{format_number(Fraction(mantissa), digits)}e{int(exponent)}"
    return format_number(Fraction(f"{mantissa}e{exponent or 0}"), digits)


def round_value_up(value: Number, digits: int = SIGNIFICANT_DIGITS) -> Fraction:
    return round_up(get_upper_bound(value) if isinstance(value, arb) else value, digits)


def round_value_down(value: Number, digits: int = SIGNIFICANT_DIGITS) -> Fraction:
    return round_down(get_lower_bound(value) if isinstance(value, arb) else value, digits)


def format_latex(value: Number | str, before: str = "", after: str = "") -> str:
    """Format `value` as a LaTeX group, parenthesised where the text `before` or `after` requires it.

    A string that is not a `Numeral` is already LaTeX.
    """
    if isinstance(value, str) and not isinstance(value, Numeral):
        return f" {value} "
    text = value if isinstance(value, Numeral) else format_numeral(value)
    is_negative, has_exponent = text.startswith("−"), "e" in text
    body = (
        _FOUR_DIGITS.sub(r"\1\2", text)
        .replace("−", "-")
        .replace(",", r"\,")
        .replace("…", r"{\ldots}")
        .replace("∞", r"\infty")
    )
    body = re.sub(r"(\d+)/(\d+)", r"\\tfrac{\1}{\2}", body)
    body = re.sub(r"e\+?(-?[\d\\,]+)$", r"\\times10^{\1}", body)
    body = re.sub(r"^(-?)1\\times", r"\1", body)
    is_base = after.lstrip().startswith("^") and (is_negative or has_exponent or "/" in text)
    is_operand = is_negative and before.rstrip().endswith(("+", "-", "/", r"\cdot", r"\times", r"\,"))
    is_divisor = has_exponent and before.rstrip().endswith("/")
    return f"{{({body})}}" if is_base or is_operand or is_divisor else f"{{{body}}}"
