"""A fact given the predictable variables is not one on average over them, nor the other way round."""

from fractions import Fraction as F

import pytest

from tests.validation.specs import FIXED_HORIZON, INDICATOR, build_facts, get_problems

PREDICTABLE_COIN = "{distribution: bernoulli(0.5), predictable: true}"
NARROW = "X: {range: [0, 1], variance: 0.01}"
SCORE = "s: {range: [0, 1], predictable: true}"
ARMS = f"compare: {{outcome: X, treated: A}}; sampling: iid; {FIXED_HORIZON}"


def get_declared_texts(keys, variables):
    return {entry.key: entry.text for entry in build_facts(keys, variables).assumptions if entry.status == "declared"}


def test_value_may_follow_predictable_draw_that_it_does_not_read():
    # X = 100 C has no variance given C, and is always 50 from its mean.
    (problem,) = get_problems("value: X; delta: 0.05", f"X: {{variance: 1}}; C: {PREDICTABLE_COIN}")
    assert "`C`" in problem.message


@pytest.mark.parametrize(
    ("condition", "variable", "variance"),
    [("s > 0.5", SCORE, F(1, 4)), ("I", INDICATOR, F(1, 100)), ("I", f"{INDICATOR}; {SCORE}", F(1, 4))],
)
def test_iid_observation_may_follow_covariate(condition, variable, variance):
    # With s uniform, X = (s > 0.75) has no variance given s, and is a fair coin among the counted.
    facts = build_facts(f"mean: X; sampling: iid; count_when: {condition}; {FIXED_HORIZON}", f"{NARROW}; {variable}")
    assert facts.setting.observation.variance == variance


@pytest.mark.parametrize(
    ("keys", "variables"),
    [
        (f"{ARMS}; count_when: I", f"A: {PREDICTABLE_COIN}; {INDICATOR}"),
        (f"{ARMS}; count_when: C", f"A: {PREDICTABLE_COIN}; C: {PREDICTABLE_COIN}"),
        (f"{ARMS}; count_when: A", f"A: {PREDICTABLE_COIN}"),
        (f"{ARMS}; count_when: A[k-1]; cluster: c", "A: {distribution: bernoulli(0.5)}"),
        (f"{ARMS}; count_when: R[k-1]; cluster: c", "A: {distribution: bernoulli(0.5)}; R: {rule: A}"),
    ],
)
def test_indicator_that_may_know_arm_is_refused(keys, variables):
    # An indicator equal to A counts treated units only, and the control mean is never seen.
    assert [entry.code for entry in get_problems(keys, f"X: {{values: [0, 1]}}; {variables}")] == ["not-predictable"]


@pytest.mark.parametrize(
    ("condition", "arm"),
    [
        ("I", "{distribution: bernoulli(0.5)}"),
        ("I", "{distribution: bernoulli(0.4 + I/5), predictable: true}"),
        ("A[k-1]", PREDICTABLE_COIN),
    ],
)
def test_indicator_that_comes_before_arm_is_accepted(condition, arm):
    assert build_facts(f"{ARMS}; count_when: {condition}", f"X: {{values: [0, 1]}}; {INDICATOR}; A: {arm}").setting.arms


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (f"increments: {{variance: s}}; {FIXED_HORIZON}", True),
        (f"mean: X; sampling: same-mean; {FIXED_HORIZON}", True),
        (f"mean: X; sampling: drifting; {FIXED_HORIZON}", True),
        ("value: X + s; delta: 0.05", True),
        (f"increments: {{formula: -s * X}}; side: upper; {FIXED_HORIZON}", False),
    ],
)
def test_log_says_where_past_includes_predictable_variables(keys, expected):
    assert ("past" in get_declared_texts(keys, f"{NARROW}; {SCORE}")) == expected


def test_log_declares_history_and_cluster_count():
    # X = Z[k-1] is iid, and has no variance given the past.
    texts = get_declared_texts(f"mean: X; sampling: iid; {FIXED_HORIZON}", f"{NARROW}; Z: {{values: [0, 1]}}")
    assert "earlier step" in texts["sampling"]
    # If clusters with a 1 are long, a fixed number of rows is a stopping rule.
    texts = get_declared_texts("mean: X; sampling: iid; cluster: c; horizon: data; delta: 0.05", "X: {values: [0, 1]}")
    assert "clusters" in texts["size"]


@pytest.mark.parametrize("keys", ["count_when: X[k-1] > 0", "groups: {column: g, values: [a, b]}"])
def test_log_declares_independence_of_uncounted_rows(keys):
    # Each observation may be minus the row before it: iid with any variance, and none given the past.
    texts = get_declared_texts(f"mean: X; sampling: iid; {keys}; {FIXED_HORIZON}", "X: {variance: 1}")
    assert "earlier step" in texts["sampling"]


@pytest.mark.parametrize(("condition", "adaptive"), [("C", False), ("C == D", True), ("R", True)])
def test_indicator_on_two_predictable_draws_can_stop_count(condition, adaptive):
    # D = C until the average looks good, and then D = 1 - C. Each is a fair coin given the past.
    variables = f"X: {{values: [0, 1]}}; C: {PREDICTABLE_COIN}; D: {PREDICTABLE_COIN}; R: {{rule: C * D}}"
    facts = build_facts(f"mean: X; sampling: iid; count_when: {condition}; {FIXED_HORIZON}", variables)
    assert facts.setting.adaptive_count == adaptive
