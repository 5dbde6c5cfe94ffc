"""The text of a certificate, read from its exported HTML, and assertions on the numbers in that text.

text = render_derivation(solve_spec("{increments: {range: [-1, 2]}, horizon: 50, delta: 0.05}"))
assert_prints(text, 50 * 2, after="v =")
"""

import html
import re
from decimal import Decimal
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import NamedTuple

import mpmath

import tailcert

RECORD_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format-1" / "methods"

# Groups of three digits are separated by a comma in prose and by a space in a formula.
NUMBER_PATTERN = re.compile(
    r"""(?<![\w.])(?P<sign>−)?(?:
        10\^\(?(?P<power>−?\d+)(?:(?<=\d)\))?
      | (?P<mantissa>(?:\d{1,3}(?:[, ]\d{3})+(?!\d)|\d+)(?:\.\d+)?)(?P<ellipsis>…)?
        (?:(?:e|\ ×\ 10\^)(?P<parenthesis>\()?(?P<exponent>[−+]?\d+)(?(parenthesis)\)))?
    )""",
    re.VERBOSE,
)


class PrintedNumber(NamedTuple):
    value: Fraction
    digit_count: int | None  # significant digits, or None for a ratio of integers, which is exact
    start: int
    text: str


@cache
def solve_spec(spec_text):
    """Return the certificate of the YAML `spec_text`."""
    return tailcert.solve(tailcert.parse(spec_text))


@cache
def load_record(name):
    """Return the certificate of the stored record `name`, such as "sum-bennett", without solving."""
    verification = tailcert.verify(RECORD_DIRECTORY / f"{name}.json")
    assert verification.verified, verification.checks[-1]
    return verification.certificate


def render_html(certificate):
    return tailcert.export(certificate, "html").decode()


def render_derivation(certificate):
    """Return the derivation of `certificate` as text, with one line for each heading, step and table row."""
    return extract_derivation(render_html(certificate))


def extract_derivation(page):
    """Return the text of the `<h2>` section of the HTML `page` that contains the proof steps."""
    sections = [section for section in re.split(r"<h2\b.*?</h2>", page) if 'class="step"' in section]
    assert sections, "the page has no element of class `step`"
    return convert_to_text("".join(sections))


def extract_first_page(page):
    """Return the text of page one of the HTML `page`."""
    return convert_to_text(re.search(r'<section class="first.*?</section>', page, re.DOTALL)[0])


def convert_to_text(markup):
    """Return the HTML fragment `markup` as lines of text, with each formula in linear notation."""
    markup = " ".join(re.sub(r"<!--.*?-->", "", markup, flags=re.DOTALL).split())
    markup = re.sub(r'<div class="label">(.*?)</div> <div[^>]*>(.*?)</div>', r"\1: \2", markup)
    markup = re.sub(r"</t[dh]>\s*(?=<t[dh])", " | ", markup)
    markup = markup.replace('<span class="equation">', " ")  # a displayed equation is a separate word
    markup = re.sub(r"</?(?:h\d|p|div|li|tr|table)\b[^>]*>", "\n", markup)
    lines = html.unescape(re.sub(r"<[^>]*>", "", markup)).split("\n")
    return "".join(" ".join(line.split()) + "\n" for line in lines if line.strip())


def parse_decimal(match):
    """Return the value of a `match` of NUMBER_PATTERN."""
    exponent = (match["power"] or match["exponent"] or "0").replace("−", "-")
    mantissa = re.sub("[, ]", "", match["mantissa"] or "1")
    return Decimal(f"{'-' if match['sign'] else ''}{mantissa}e{exponent}")


def find_numbers(text):
    """Return every number in `text`. `1/3` yields 1, 3 and 1/3, and `5%` yields 5 and 0.05."""
    numbers = []
    for match in NUMBER_PATTERN.finditer(text):
        if re.match(r"\d+\. ", text[match.start() :]) and text[: match.start()][-1:] in ("", "\n"):
            continue  # the index of a step
        decimal = parse_decimal(match)
        number = PrintedNumber(Fraction(decimal), len(decimal.as_tuple().digits), match.start(), match[0])
        numbers.append(number)
        if text.startswith("%", match.end()):
            numbers.append(number._replace(value=number.value / 100, text=f"{match[0]}%"))
    for match in re.finditer(r"(?<![\w.])(−?\d+)/([1-9]\d*)(?![\d…]|\.\d)", text):
        ratio = Fraction(int(match[1].replace("−", "-")), int(match[2]))
        numbers.append(PrintedNumber(ratio, None, match.start(), match[0]))
    return numbers


def convert_to_fraction(value):
    if isinstance(value, int | Fraction | Decimal | str):
        return Fraction(value)
    return Fraction(repr(float(value)) if isinstance(value, float) else mpmath.nstr(value, 30))


def matches_value(number, expected, min_digits, rel):
    """Return whether `number` is within one unit in its last digit of `expected`, or within `rel` of it."""
    if expected == 0:
        return number.value == 0
    digit_count = max(number.digit_count or 12, min_digits)
    magnitude = (Decimal(expected.numerator) / expected.denominator).adjusted()
    last_digit_unit = Fraction(10) ** (magnitude + 1 - digit_count)
    if number.value.denominator == expected.denominator == 1 and number.text[-1].isdigit():
        last_digit_unit = min(last_digit_unit, 1) if "^" not in number.text else last_digit_unit
    slack = abs(expected) * (Fraction(rel) or Fraction(1, 10**13))  # `expected` may be a float
    error = abs(number.value - expected)
    return error <= slack or error < last_digit_unit + (slack if expected.denominator > 1 else 0)


def find_numbers_after(text, symbol):
    """Return the numbers that directly follow `symbol`, such as "λ =", ignoring spaces and parentheses."""
    pattern = r"\s*".join(map(re.escape, "".join(symbol.split())))
    boundary = r"(?<![^\W\d])" if symbol[0].isalpha() else ""
    starts = {match.end() for match in re.finditer(rf"{boundary}{pattern}[\s(]*", text)}
    return [number for number in find_numbers(text) if number.start in starts]


def read_number(text, after):
    """Return the first number that follows the symbol `after`, to read a tuning parameter from `text`."""
    numbers = find_numbers_after(text, after)
    assert numbers, f"no number follows {after!r} in:\n{text}"
    return min(numbers, key=lambda number: (number.start, -len(number.text))).value


def assert_prints(text, expected, after=None, *, min_digits=4, rel=0):
    """Assert that `text` prints `expected` to the digits printed, rounded in either direction.

    `expected` is an int, Fraction, float or mpmath number. `after` is a symbol, such as "λ =", that must
    directly precede the number. Trailing zeros are not printed, so a number with fewer than `min_digits`
    digits is padded with zeros. `rel` is a relative tolerance, for the result of a numerical search.
    """
    __tracebackhide__ = True
    expected = convert_to_fraction(expected)
    numbers = find_numbers_after(text, after) if after else find_numbers(text)
    if not any(matches_value(number, expected, min_digits, rel) for number in numbers):
        nearest = sorted(numbers, key=lambda number: abs(number.value - expected))[:3]
        location = f" after {after!r}" if after else ""
        raise AssertionError(
            f"expected {float(expected):.12g}{location}, but the nearest printed numbers are "
            f"{[number.text for number in nearest]} in:\n{text}"
        )
