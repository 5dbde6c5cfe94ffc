"""An empty outcome is accepted exactly where no substituted value could change the result."""

from fractions import Fraction as F

import numpy as np
import pytest

from tailcert import api
from tests.data.checks.test_table_checker import (
    INDICATOR_SUM,
    MEAN,
    UNIT,
    check_columns,
    list_exact_values,
    list_violations,
)
from tests.validation.specs import BUDGET, COIN, INDICATOR


@pytest.mark.parametrize(
    "formula", ["I * (Y - 0.1)", "-(0.1 - Y) * I / 1", "if(I, Y - 0.1, 0)", "I * Y - 0.1 * I", "D"]
)
@pytest.mark.parametrize("blank", [None, np.nan, " "])
def test_zero_indicator_needs_no_outcome(formula, blank):
    variables = f"{COIN}; {INDICATOR}; D: {{rule: I * (Y - 0.1)}}"
    keys = f"increments: {{formula: '{formula}'}}; {BUDGET}"
    result = check_columns(keys, variables, Y=[1, blank, 0], I=[1, 0, 1], D=[0.9, blank, -0.1])
    assert list_exact_values(result.column) == [F(9, 10), 0, F(-1, 10)]
    assert list_exact_values(result.variances) == [F(9, 100), 0, F(9, 100)]


def test_row_that_is_not_counted_needs_no_outcome():
    result = check_columns(f"{MEAN}; count_when: I", f"{UNIT}; {INDICATOR}", X=[None, 0.25, None], I=[0, 1, 0])
    assert list_exact_values(result.column) == [F(1, 4)]


def test_blank_is_not_checked_against_a_distribution():
    variables = f"{INDICATOR}; Y: {{distribution: bernoulli(1 - I/2)}}"
    keys = f"increments: {{formula: I * (Y - 0.5)}}; {BUDGET}"
    assert list_exact_values(check_columns(keys, variables, Y=[None, 1], I=[0, 1]).column) == [0, F(1, 2)]
    assert "probability 0" in list_violations(keys, variables, Y=[None, 0], I=[0, 0])[0]


@pytest.mark.parametrize(
    ("keys", "variables", "indicators", "expected"),
    [
        (INDICATOR_SUM, f"{COIN}; {INDICATOR}", [1, 1], "is empty."),
        (INDICATOR_SUM, f"{COIN}; {INDICATOR}", [1, None], "is empty."),
        (f"increments: {{formula: I * (Y - 0.1) + Y - 0.1}}; {BUDGET}", f"{COIN}; {INDICATOR}", [1, 0], "is empty."),
        (INDICATOR_SUM, f"{COIN}; I: {{rule: 'past_sum(Y) == 0'}}", [1, 0], "later steps read it"),
        (INDICATOR_SUM, f"{COIN}; R: {{rule: Y}}; I: {{rule: '1 - R[k-1]'}}", [1, 0], "later steps read it"),
    ],
)
def test_blank_that_could_affect_the_result_is_refused(keys, variables, indicators, expected):
    assert expected in list_violations(keys, variables, Y=[1, None], I=indicators)[0]


@pytest.mark.parametrize("text", ["I,X\n1,0.5\n0,\n1,0.25\n", "I;X\n1;0,5\n0;\n1;0,25\n"])
def test_log_with_blanks_is_read_from_a_file(tmp_path, text):
    (log := tmp_path / "log.csv").write_text(text)
    plan = f"{MEAN}; count_when: I; variables: {{{UNIT}, {INDICATOR}}}".replace("; ", "\n")
    outcome = api.evaluate(api.parse(plan), log).outcome
    assert (outcome.n, outcome.rows, outcome.estimate) == (2, 3, F(3, 8))
