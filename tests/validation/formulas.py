"""Random formulas as text, each with a plain Python function that computes it from a list of rows."""

import operator
from fractions import Fraction

CONSTANTS = ["0", "1", "2", "-1", "1/2", "0.3", "-0.7", "3"]
INFIX = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "<": operator.lt,
    ">=": operator.ge,
    "==": operator.eq,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
}
FORMS = {
    "min({}, {})": min,
    "max({}, {})": max,
    "abs({})": abs,
    "(-({}))": operator.neg,
    "(not {})": operator.not_,
    "(({})^2)": lambda a: a * a,
    "(({})^3)": lambda a: a**3,
    "clip({}, -1, 1)": lambda a: min(max(a, -1), 1),
    "if({}, {}, {})": lambda c, a, b: a if c else b,
    "({} / (1 + abs({})))": lambda a, b: a / (1 + abs(b)),
    **{f"({{}} {symbol} {{}})": function for symbol, function in INFIX.items()},
}
WEIGHTS = [4 if shape[4:5] in "+-*" and shape.startswith("({} ") else 1 for shape in FORMS]


def build_current_read(name):
    return name, lambda rows: rows[-1][name]


def list_past_reads(name):
    """The ways of reading a variable's past. The last row is the current step."""

    def compute_total(rows):
        return sum((row[name] for row in rows[:-1]), Fraction(0))

    return [
        (f"{name}[k-1]", lambda rows: rows[-2][name] if len(rows) > 1 else Fraction(0)),
        (f"{name}[k-2]", lambda rows: rows[-3][name] if len(rows) > 2 else Fraction(0)),
        (f"past_sum({name})", compute_total),
        (f"past_mean({name})", lambda rows: compute_total(rows) / max(len(rows) - 1, 1)),
        ("k", lambda rows: Fraction(len(rows))),
    ]


def generate_formula(rng, leaves, depth):
    if depth == 0 or rng.random() < 0.15:
        if rng.random() < 0.75:
            return rng.choice(leaves)
        text = rng.choice(CONSTANTS)
        return f"({text})", lambda rows: Fraction(text)
    (form,) = rng.choices(list(FORMS), WEIGHTS)
    texts, functions = zip(*(generate_formula(rng, leaves, depth - 1) for _ in range(form.count("{}"))), strict=True)
    return form.format(*texts), lambda rows: Fraction(FORMS[form](*(function(rows) for function in functions)))
