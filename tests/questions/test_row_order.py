"""Which guarantees declare that they depend on row order."""

import pytest

from tailcert import api
from tailcert.questions.registry import verify_recorded_guarantee
from tailcert.questions.row_order import list_method_assumptions

MEAN = "variables: {X: {values: [0, 1]}}\nmean: X\ndelta: 0.05\nsampling: iid\n"
ARMS = (
    "variables: {Y: {range: [0, 1]}, A: {distribution: bernoulli(0.5)}}\n"
    "compare: {outcome: Y, treated: A}\ndelta: 0.05\nsampling: iid\nhorizon: data\n"
)
SUM = "variables: {X: {distribution: bernoulli(0.5)}}\nincrements: {formula: X - 0.5}\n"
SUM += "delta: 0.05\nhorizon: 20\n"
GATED = (
    "variables: {X: {values: [0, 1]}, G: {values: [0, 1], predictable: true}}\nmean: X\ncount_when: G == 1\n"
    "delta: 0.05\nsampling: iid\nhorizon: data\nclaim: {below: 0.3}\n"
)


def list_keys(plan, guarantee):
    return [assumption.key for assumption in list_method_assumptions(plan.source.spec, plan.facts, guarantee)]


@pytest.mark.parametrize(
    ("spec", "expected_keys"),
    [
        (MEAN + "claim: {below: 0.3}", []),
        (MEAN + "claim: {below: 0.3}\nlooks: [10, 20]", ["row-order"]),
        (MEAN + "horizon: data", ["prespecified"]),
        (MEAN + "horizon: data\nmethod: betting", ["row-order", "prespecified"]),
        (MEAN + "horizon: 20\nclaim: {below: 0.3}\ncount_when: k > 3", ["row-order"]),
        (MEAN + "horizon: 20\nclaim: {below: 0.3}\ncount_when: X[k-1] == 0", ["row-order"]),
        (
            MEAN + "horizon: 9000\nside: upper\nhypotheses: {linear: {radius: 1, norm: 1, margin: 0.1}}",
            ["margin-violations"],
        ),
        (ARMS, []),
        (ARMS + "method: betting-mixture", ["row-order"]),
        (SUM, ["row-order"]),
        (SUM + "looks: end", []),
        (SUM + "looks: end\nvariance_budget: 2", ["row-order"]),
        (GATED, []),
    ],
)
def test_method_assumptions(spec, expected_keys):
    plan = api.solve(api.parse(spec))
    assert list_keys(plan, plan.guarantee) == expected_keys


def test_stored_sequential_test_at_one_look_verifies_and_depends_on_order():
    plan = api.solve(api.parse(GATED))
    # Release 1.0.0 recorded for this spec what it recorded for continuous looks.
    stored = api.solve(api.parse(GATED + "looks: continuous")).guarantee
    assert stored.method == "likelihood-mixture"
    verify_recorded_guarantee(plan.facts, stored)
    assert list_keys(plan, stored) == ["row-order"]
