import random
from fractions import Fraction as F

import mpmath
import pytest

from tailcert.expressions.tree import Number, Operation, StepNumber, VariableRef
from tailcert.spec.field_errors import FieldError
from tailcert.spec.formula import parse_formula
from tailcert.spec.scope import Scope

X, Y = VariableRef("X"), VariableRef("Y")


def parse_tree(text):
    scope = Scope({"p": F(1, 100), "lambda": F(2)}, frozenset({"X", "Y", "故障", "log", "दोष"}))
    return parse_formula(text, scope).tree


def capture_error(text):
    with pytest.raises(FieldError) as caught:
        parse_tree(text)
    return caught.value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1", F(1, 10)), ("1e-3", F(1, 1000)), ("1%", F(1, 100)), ("2.5 %", F(1, 40)), ("1/120", F(1, 120)),
        ("1_000", 1000), ("010", 10), (".5", F(1, 2)), ("1E+2", 100), ("1e-300", F(1, 10**300)),
        ("-2^2", -4), ("2^-1", F(1, 2)), ("2^3^2", 512), ("2**3 + 1", 9), ("1 - 2 - 3", -4), ("8 / 4 / 2", 1),
        ("2 × 3 − 1", 5), ("2^-1 * 4", 2), ("lambda * p", F(1, 50)), ("1 < 2 <= 2", 1), ("3 > 2 > 1", 1),
        ("(3 > 2) > 1", 0), ("not 1 == 2", 1), ("1 or 0 and 0", 1), ("NOT 0 AND 2", 1), ("1 ≠ 2", 1),
        ("min(3,2,1)", 1), ("MAX(1, 2)", 2), ("clip(5, 0, 1)", 1), ("abs(-p)", F(1, 100)),
        ("if(p > 1, 2, 3)", 3),
        ("sqrt(4/9)", F(2, 3)), ("(8/27)^(2/3)", F(4, 9)), ("exp(0) + ln(1)", 1), ("1^(10^200)", 1),
    ],
)  # fmt: skip
def test_constants_are_exact(text, value):
    assert parse_tree(text) == Number(F(value))


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("sqrt(2)", lambda: mpmath.sqrt(2)),
        ("exp(-100/3)", lambda: mpmath.exp(mpmath.mpf(-100) / 3)),
        ("log(1 + 1e-90)", lambda: mpmath.log1p(mpmath.mpf(10) ** -90)),
        ("0.05^(1/59)", lambda: mpmath.root(mpmath.mpf(1) / 20, 59)),
    ],
)
def test_irrational_constants_have_thirty_digits(text, reference):
    with mpmath.workdps(60):
        assert parse_tree(text) == Number(F(mpmath.nstr(reference(), 30)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Y^2 + 1", Operation("+", (Operation("^", (Y, Number(F(2)))), Number(F(1))))),
        ("X * (Y - p)", Operation("*", (X, Operation("-", (Y, Number(F(1, 100))))))),
        ("Y[k-1]", VariableRef("Y", 1)),
        ("Y[k - lambda - 1]", VariableRef("Y", 3)),
        ("Y[k]", Y),
        ("Y[k+1]", VariableRef("Y", -1)),
        ("k", StepNumber()),
        ("past_sum(1)", Operation("past_sum", (Number(F(1)),))),
        ("X < Y < k", Operation("and", (Operation("<", (X, Y)), Operation("<", (Y, StepNumber()))))),
        ("故障 + दोष", Operation("+", (VariableRef("故障"), VariableRef("दोष")))),
        ("log(log)", Operation("log", (VariableRef("log"),))),
    ],
)
def test_parser_builds_expected_tree(text, expected):
    assert parse_tree(text) == expected


@pytest.mark.parametrize(
    ("text", "code", "offset", "fragment"),
    [
        ("2Y", "syntax", 1, "`*`"),
        ("X +", "syntax", 3, "end of the formula"),
        ("(X", "syntax", 2, "`)`"),
        ("X = 1", "syntax", 2, "`==`"),
        ("10⁶", "syntax", 2, "`^`"),
        ("max（X, 1)", "syntax", 3, "full-width"),
        ("Y[1]", "syntax", 2, "Y[k-1]"),
        ("Y[k-X]", "syntax", 2, "integer"),
        ("Y[k*2]", "syntax", 2, "integer"),
        ("clip(X, 1)", "syntax", 0, "clip(x, low, high)"),
        ("__import__('os')", "syntax", 11, "text"),
        ("X + lamda", "invalid", 4, "`lambda`"),
        ("y", "invalid", 0, "`Y`"),
        ("sqr(X)", "invalid", 0, "`sqrt`"),
        ("X - 0,5", "invalid", 4, "0.5"),
        ("min(X,1,000)", "invalid", 6, "1000"),
        ("max(0,5, X)", "invalid", 4, "0.5"),
        ("1/(p - 1%)", "invalid", 1, "division by zero"),
        ("log(0)", "invalid", 0, "logarithm"),
        ("(-8)^(1/3)", "invalid", 4, "negative"),
        ("9^9^9^9", "limit", 3, "too large"),
        ("1e999999999", "limit", 0, "exponent"),
        ("exp(1e9)", "limit", 0, "too large"),
        ("exp(-1e9)", "limit", 0, "too small"),
        ("1e200 * 1e200", "limit", 0, "too large"),
        ("Y[k-1e9]", "limit", 2, "lag"),
        ("(" * 500 + "X" + ")" * 500, "limit", 100, "nested"),
        ("X" + "+X" * 500, "limit", 0, "nested"),
        ("X" + " " * 2000, "limit", None, "2,000"),
        ("0<(" * 40 + "X" + ")<1" * 40, "limit", None, "in total"),
    ],
)
def test_errors_have_code_offset_and_remedy(text, code, offset, fragment):
    error = capture_error(text)
    assert (error.code, error.offset) == (code, offset)
    assert fragment in error.message + error.remedy


def test_random_arithmetic_agrees_with_python():
    rng = random.Random(2)

    def generate_formula(depth):
        if depth == 0:
            return rng.choice(["", "-"]) + f"<{rng.randrange(1, 9)}>" + rng.choice(["", "", "**2", "**-1"])
        text = f"{generate_formula(depth - 1)} {rng.choice('+-*/')} {generate_formula(rng.randrange(depth))}"
        return f"({text})" if rng.random() < 0.3 else text

    for _ in range(500):
        text = generate_formula(4)
        try:
            expected = eval(text.replace("<", "F(").replace(">", ")"))
        except ZeroDivisionError:
            continue
        assert parse_tree(text.replace("<", "").replace(">", "")) == Number(expected)


def test_random_tokens_parse_or_raise_field_error():
    rng = random.Random(3)
    tokens = [*"XYkp01()[],+-*/^<%.e_ −（²\u00a0", "1e300", "min(", "if(", "exp(", "log(", "sqrt(", "not ", "==", "0.5"]
    parsed_count = 0
    for _ in range(20_000):
        text = "".join(rng.choices(tokens, k=rng.randrange(1, 8)))
        try:
            parse_tree(text)
            parsed_count += 1
        except FieldError as error:
            assert error.remedy
            assert 0 <= (error.offset or 0) <= len(text)
    assert parsed_count > 200
