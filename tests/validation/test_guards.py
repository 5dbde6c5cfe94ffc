"""A divisor must not cancel the condition that keeps it from being zero."""

from fractions import Fraction as F

import pytest

from tests.validation.specs import COIN, FIXED_HORIZON, INDICATOR, PROPENSITY, build_facts, build_step, get_problems


@pytest.mark.parametrize(
    "guarded",
    [
        "if(I, Y / I, 0)",
        "if(I, 0, Y / (1 - I))",
        "if(I > 0, Y / (I > 0), 0)",
        "if(I, Y * I^-1, 0)",
        "if(I, if(Y, 1 / I, 0), 0)",
        "if(I, I^(-Y), 0) - 0.9 * I",
        "if(I, Y / (I > 0), 0) * if(I > 0, 1 / I, 0)",
    ],
)
@pytest.mark.parametrize("draw", [COIN, "Y: {range: [0, 1], mean: 0.1}"])
def test_drift_includes_both_branches(guarded, draw):
    # At one value of I, every step is -0.1.
    problems = get_problems(f"increments: {{formula: '{guarded} - 0.1'}}; {FIXED_HORIZON}", f"{draw}; {INDICATOR}")
    assert [problem.code for problem in problems] == ["drift"]


@pytest.mark.parametrize(
    ("formula", "variance"),
    [
        ("if(I > 0, (Y - 0.1) / (2 * I - 1), 0)", F(9, 100)),
        ("if(I, A / q, 0) - I", 4),
        ("if(I, (Y - 0.1) / (1 + (q > 0.5)), 0)", F(9, 100)),
    ],
)
def test_guarded_quotient_without_drift_is_accepted(formula, variance):
    assert build_step(formula, f"{COIN}; {INDICATOR}; {PROPENSITY}").variance == variance


@pytest.mark.parametrize(("guard", "rule"), [("I", "I * q"), ("s > 0", "(s > 0) * q")])
def test_rule_in_divisor_does_not_cancel_its_guard(guard, rule):
    # While the guard is false, every step is -1.
    variables = f"{INDICATOR}; {PROPENSITY}; s: {{values: [-1, 1], predictable: true}}; p: {{rule: '{rule}'}}"
    problems = get_problems(f"increments: {{formula: 'if({guard}, A / p, 0) - 1'}}; {FIXED_HORIZON}", variables)
    assert [problem.code for problem in problems] == ["drift"]


def test_indicator_in_divisor_does_not_hide_variance():
    # At I = 1 this is X Y, and Y may always be 1.
    value = "if(I * w, if(I == 1, Y, Y / (1 - I)) * X / (I * w), X) * I * w"
    variables = "w: {values: [1, 2], predictable: true}; X: {range: [-1, 2], mean: 0}"
    variables += f"; Y: {{values: [0, 1], independent: true}}; {INDICATOR}"
    assert build_facts(f"value: '{value}'; delta: 0.1", variables).setting.blocks[0].step.variance >= 2
