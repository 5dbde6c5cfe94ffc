"""An identity is used only where its divisors are non-zero and its expectations exist."""

from dataclasses import replace
from fractions import Fraction as F

import pytest

from tailcert.numerics.interval import Interval
from tailcert.validation import increments
from tests.validation.specs import COIN, FIXED_HORIZON, INDICATOR, build_step, get_problems

UNIFORM = "U: {distribution: 'uniform(0, 1)'}"
ZERO_PROPENSITY = f"{UNIFORM}; q: {{values: [0, 0.5], predictable: true}}"
SYMMETRIC = "X: {mean: 0, symmetric: true, independent: true}"
UNDESCRIBED = "Z: {description: any distribution}"


def get_codes(formula, variables, keys=FIXED_HORIZON):
    return [problem.code for problem in get_problems(f"increments: {{formula: '{formula}'}}; {keys}", variables)]


@pytest.mark.parametrize(
    "weight",
    [
        "if(U < q, 1 / q, 0)",
        "if(U >= q, 0, q^-1)",
        "if(U < q, 1 / p, 0)",
        "if(U < p, 1 / p, 0)",
        "if(U < q^2, 1 / q / q, 0)",
        "if(U < sqrt(q), 1 / sqrt(q), 0)",
        "if(U < q, q / q^2, 0)",
        "if(U < q, 10 * Y / q, 0)",
        "if(U < q, if(I, 1 / q, 1 / q), 0)",
    ],
)
def test_zero_propensity_has_drift(weight):
    # At q = 0 the weight is 0, so every increment is -1.
    variables = (
        f"{ZERO_PROPENSITY}; p: {{rule: q}}; {INDICATOR}; Y: {{distribution: bernoulli(0.1), independent: true}}"
    )
    assert get_codes(f"{weight} - 1", variables) == ["drift"]


def test_zero_propensity_drift_suits_upper_side():
    step = build_step("if(U < q, 1 / q, 0) - 1", ZERO_PROPENSITY, f"{FIXED_HORIZON}; side: upper")
    assert (step.drift, step.variance) == (Interval(F(-1), F(0)), 1)


@pytest.mark.parametrize(
    ("formula", "variables", "expected_variance"),
    [
        ("if(U < q, 1 / q, 0) - (q > 0)", ZERO_PROPENSITY, 1),
        ("if(q > 0, if(U < q, 1 / q, 0) - 1, 0)", ZERO_PROPENSITY, 1),
        ("if(U < q, 1 / q, 0) - 1", f"{UNIFORM}; q: {{range: [0.25, 0.5], predictable: true}}", 3),
    ],
)
def test_guarded_propensity_has_zero_drift(formula, variables, expected_variance):
    step = build_step(formula, variables)
    assert (step.drift, step.variance) == (Interval(F(0), F(0)), expected_variance)


@pytest.mark.parametrize(
    ("formula", "variables"),
    [
        ("X^3", SYMMETRIC),
        ("X^3", "X: {mean: 0, symmetric: true, variance: 1}"),
        ("X * abs(X)", SYMMETRIC),
        ("exp(X) - exp(-X)", "X: {mean: 0, symmetric: true, variance: 1}"),
        ("X * Z", f"{SYMMETRIC}; {UNDESCRIBED}"),
        ("X * Z^2", f"{SYMMETRIC}; Z: {{mean: 0}}"),
        ("(Y - 0.1) * Z", f"Y: {{distribution: bernoulli(0.1), independent: true}}; {UNDESCRIBED}"),
        ("if(Y, 9 * Z, -Z)", f"Y: {{distribution: bernoulli(0.1), independent: true}}; {UNDESCRIBED}"),
        ("X * exp(Z)", f"{SYMMETRIC}; Z: {{distribution: exponential(1)}}"),
        ("min(X^3, 1)", SYMMETRIC),
    ],
)
def test_expectation_that_may_not_exist_is_refused(formula, variables):
    assert get_codes(formula, variables, "delta: 0.05; side: upper") == ["drift"]


@pytest.mark.parametrize(
    ("formula", "variables"),
    [
        ("X^3", "X: {mean: 0, symmetric: true, sub_gaussian: 1}"),
        ("X^3", "X: {mean: 0, symmetric: true, range: [-2, 2]}"),
        ("X * abs(X)", "X: {mean: 0, symmetric: true, variance: 1}"),
        ("clip(X^3, -1, 1)", SYMMETRIC),
        ("X * Z", f"{SYMMETRIC}; Z: {{mean: 3}}"),
        ("X * exp(Z)", f"{SYMMETRIC}; Z: {{distribution: 'normal(0, 1)'}}"),
    ],
)
def test_integrable_symmetric_term_has_zero_drift(formula, variables):
    assert build_step(formula, variables, "delta: 0.05").drift == Interval(F(0), F(0))


@pytest.mark.parametrize("false_fact", [{"variance": F(1, 100)}, {"range": Interval(F(-1, 10), F(1, 2))}])
def test_distribution_that_contradicts_derived_fact_is_refused(monkeypatch, false_fact):
    derive_step = increments.derive_step
    monkeypatch.setattr(increments, "derive_step", lambda *args: replace(derive_step(*args), **false_fact))
    assert get_codes("I * (Y - 0.1)", f"{COIN}; {INDICATOR}") == ["limit"]


def test_choice_that_is_proved_infeasible_is_omitted_from_candidates():
    variables = "x: {range: [0, 1], predictable: true}; p: {rule: 'if(x > 0.5, 0.1, 0.5)'}"
    step = build_step("(Y - p) * (1 / p)", f"{variables}; Y: {{distribution: bernoulli(p)}}")
    variances = {action.distribution.variance for action in step.candidate_distributions}
    assert {1, 9} <= variances
    assert 25 not in variances  # p = 0.5 together with 1 / p = 10
