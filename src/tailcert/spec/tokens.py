"""The formula tokenizer."""

import re
import unicodedata
from fractions import Fraction
from typing import Literal, NamedTuple

from tailcert.spec.field_errors import FieldError, find_lookalike_error, quote_text

MAX_FORMULA_LENGTH = 2000
MAX_DIGITS = 400
MAX_EXPONENT = 300
KEYWORDS = ("and", "or", "not")

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_NUMBER = rf"(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+−]?[0-9]+)?(?:\s*%)?"
_TOKEN_PATTERN = re.compile(
    rf"(?P<number>{_NUMBER})"
    r"|(?P<symbol>\*\*|[<>=!]=|[-+*/^<>()\[\],−–×·÷≤≥≠])"
    r"|(?P<name>[^\s!-/:-@\[-^`{-~−–×·÷≤≥≠]+)"
    r"|\S"
)
_ALIASES = {"**": "^", "−": "-", "–": "-", "×": "*", "·": "*", "÷": "/", "≤": "<=", "≥": ">=", "≠": "!="}
_REMEDIES = {
    "=": "Write `==` to compare.",
    "&": "Write `and`.",
    "|": "Write `or`, or `abs(x)`.",
    "!": "Write `not`, or `!=`.",
    "%": "`%` only follows a number, as in 5%.",
    "$": "Write the number alone; a currency goes under `unit`.",
    ":": "Write `if(condition, a, b)` for a choice, and `1/30` for a ratio.",
    "'": "Formulas have no strings: map a column's text to numbers under `labels`.",
    '"': "Formulas have no strings: map a column's text to numbers under `labels`.",
}


class Token(NamedTuple):
    kind: Literal["number", "symbol", "name", "end"]
    text: str
    offset: int


def tokenize_formula(text: str) -> list[Token]:
    if len(text) > MAX_FORMULA_LENGTH:
        message = f"This formula has {len(text):,} characters; the limit is {MAX_FORMULA_LENGTH:,}."
        raise FieldError("limit", message, "Split it into variables that each have a `rule`.")
    if error := find_lookalike_error(text):
        raise error
    return [*map(_build_token, _TOKEN_PATTERN.finditer(text)), Token("end", "", len(text))]


def _build_token(match: re.Match[str]) -> Token:
    lexeme, offset = match[0], match.start()
    if match.lastgroup == "number":
        return Token("number", lexeme, offset)
    if match.lastgroup == "symbol" or lexeme.lower() in KEYWORDS:
        return Token("symbol", _ALIASES.get(lexeme, lexeme.lower()), offset)
    if lexeme.isidentifier():
        return Token("name", lexeme, offset)
    index = next(i for i in range(len(lexeme)) if not lexeme[: i + 1].isidentifier())
    char = lexeme[index]
    name = unicodedata.name(char, "")
    remedy = "Write a power with `^`, as in 10^6." if name.startswith("SUPERSCRIPT") else _REMEDIES.get(char)
    message = f"A number or formula cannot contain {quote_text(char)} (U+{ord(char):04X} {name.lower()})."
    raise FieldError("syntax", message, remedy or "Remove it.", offset + index)


def parse_number_token(token: Token) -> Fraction:
    digits = token.text.removesuffix("%").strip().replace("−", "-")
    exponent = digits.lower().partition("e")[2]
    if len(digits) > MAX_DIGITS or abs(int(exponent or 0)) > MAX_EXPONENT:
        raise FieldError(
            "limit",
            f"The number {quote_text(token.text)} exceeds the digit or exponent limit.",
            f"Use at most {MAX_DIGITS} digits, and an exponent between -{MAX_EXPONENT} and {MAX_EXPONENT}.",
            token.offset,
        )
    return Fraction(digits) / 100 if token.text.endswith("%") else Fraction(digits)
