"""Columns evaluated in floats, compared with the same formulas in exact arithmetic."""

import itertools
import random
from fractions import Fraction as F

import mpmath
import numpy as np
import pytest

from tailcert.data.checks.cells import build_exact_column
from tailcert.expressions.column_evaluator import ColumnEvaluator
from tailcert.validation.variables.domains import Domain
from tests.validation.formulas import build_current_read, generate_formula, list_past_reads
from tests.validation.specs import build_spec

ROWS = 25


def evaluate_formula(text, columns, rule="0"):
    variables = "; ".join(f"{name}: {{range: [-inf, inf]}}" for name in columns)
    spec = build_spec(f"mean: '{text}'", f"{variables}; g: {{rule: '{rule}'}}")
    recorded = {name: build_exact_column(np.array(cells, dtype=float), Domain()) for name, cells in columns.items()}
    (rows,) = set(map(len, columns.values()))
    return ColumnEvaluator(rows, recorded, {"g": spec.variables["g"].rule.tree})(spec.mean.tree)


def assert_encloses(column, expected):
    errors = np.broadcast_to(column.errors, len(expected))
    for row, value in enumerate(expected):
        assert abs(F(column.values[row]) - value) <= F(errors[row])
        assert column.exact(row) == value


@pytest.mark.parametrize("seed", range(80))
def test_random_formulas_and_their_sums_are_enclosed_and_ties_are_exact(seed):
    rng = random.Random(seed)
    columns = {
        "X": [rng.choice([0, 0.1, 0.2, 0.3, 0.5, 1, -0.7]) for _ in range(ROWS)],
        "Y": [rng.choice([0, 1]) for _ in range(ROWS)],
        "Z": [rng.choice([rng.uniform(-3, 3), 0.3]) for _ in range(ROWS)],
    }
    leaves = [
        build_current_read("X"),
        build_current_read("Y"),
        build_current_read("Z"),
        build_current_read("X"),
        *list_past_reads(rng.choice("XYZ")),
    ]
    rule_text, rule = generate_formula(rng, leaves + list_past_reads("g"), 2)
    text, function = generate_formula(rng, [*leaves, build_current_read("g"), build_current_read("g")], 3)
    rows, expected = [], []
    for index in range(ROWS):
        rows.append({name: F(repr(cells[index])) for name, cells in columns.items()})
        rows[-1]["g"] = F(rule(rows) > F(3, 10))
        expected.append(function(rows))
    column = evaluate_formula(text, columns, f"{rule_text} > 0.3")
    assert_encloses(column, expected)
    sums = list(itertools.accumulate(expected))
    assert_encloses(column.running_sums, sums)
    for level in (sums[7], max(sums), sums[3] - F(1, 10**40)):
        assert column.running_sums.find_first_above(level) == next(
            (i for i, total in enumerate(sums) if total > level), None
        )


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("sqrt(X)", mpmath.sqrt),
        ("exp(-X)", lambda x: mpmath.exp(-x)),
        ("log(X + 1)", lambda x: mpmath.log(x + 1)),
        ("X^7", lambda x: x**7),
        ("(X + 0.1)^X", lambda x: (x + mpmath.mpf("0.1")) ** x),
    ],
)
def test_irrational_functions_are_enclosed(text, function):
    cells = [0, 1e-9, 0.1, 1 / 3, 1, 2.5, 37.123456789]
    column = evaluate_formula(text, {"X": cells})
    with mpmath.workdps(60):
        for cell, value, error in zip(cells, column.values, column.errors, strict=True):
            assert abs(function(mpmath.mpf(repr(cell))) - value) <= error <= 1e-12 * max(abs(value), 1)


def test_divisor_that_is_exactly_zero_leaves_no_value_though_its_float_is_not_zero():
    column = evaluate_formula("1 / (X + 0.2 - 0.3)", {"X": [0.1, 0.2]})
    assert np.isnan(column.values[0])
    assert column.exact(1) == 10


def test_branch_that_is_not_taken_needs_no_value():
    assert list(evaluate_formula("if(X > 0, 1 / X, 5) + (X > 0 and log(X) > 0)", {"X": [0, 2]}).values) == [5, 1.5]


def test_moving_average_is_evaluated_with_bounded_precision():
    column = evaluate_formula("g", {"X": [1] * 3000}, "0.9 * g[k-1] + 0.1 * X")
    assert column.values == pytest.approx(1 - 0.9 ** np.arange(1, 3001), rel=1e-12)
