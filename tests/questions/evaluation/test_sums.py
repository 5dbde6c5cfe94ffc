from fractions import Fraction

import numpy as np
import pytest

from tailcert.certificate.issue import issue_plan
from tailcert.certificate.results import evaluate_plan
from tailcert.questions.request import EvaluationRequest
from tailcert.spec.load import parse_spec
from tests.questions.evaluation.helpers import build_plan, evaluate_spec, get_refusal

BERNOULLI_SPEC = (
    "variables: {Y: {distribution: bernoulli(0.01)}, I: {values: [0, 1], predictable: true}}\n"
    "increments: {formula: I * (Y - 0.01)}\nside: upper\ndelta: 0.01\nhorizon: unlimited\n"
)
VARIANCE_BUDGET_SPEC = BERNOULLI_SPEC + "variance_budget: 9.9"
TWO_POINT_SPEC = "variables: {Y: {distribution: {-0.1: 0.5, 0.1: 0.5}}}\nincrements: {formula: Y}\n"


def evaluate_events(spec, event_indicators):
    return evaluate_spec(spec, Y=event_indicators, I=[1] * len(event_indicators))


def test_reaching_the_threshold_is_not_crossing_it():
    assert evaluate_events(VARIANCE_BUDGET_SPEC, [0] * 11 + [1] * 9).verdict == "within"  # the sum is exactly 8.8
    outcome = evaluate_events(VARIANCE_BUDGET_SPEC, [0] * 10 + [1] * 9 + [0] * 500)
    assert (outcome.verdict, outcome.decided_at, outcome.upper) == ("crossed", 19, Fraction("8.8"))


def test_last_step_within_the_budget_counts_and_the_next_does_not():
    assert evaluate_events(VARIANCE_BUDGET_SPEC, [0] * 981 + [1] * 19).decided_at == 1000
    outcome = evaluate_events(VARIANCE_BUDGET_SPEC, [0] * 982 + [1] * 40)
    assert (outcome.verdict, outcome.budget_spent_at) == ("within", 1001)
    assert outcome.departure_details[0].code == "budget-spent"


@pytest.mark.parametrize("sign", [1, -1])
def test_sums_are_compared_exactly_on_both_sides(sign):
    spec = TWO_POINT_SPEC + "threshold: 0.3\nhorizon: 5"
    assert evaluate_spec(spec, Y=[0.1 * sign] * 3).verdict == "within"
    assert evaluate_spec(spec, Y=[0.1 * sign] * 4).decided_at == 4


def test_rows_beyond_a_solved_horizon_are_unused():
    outcome = evaluate_spec(TWO_POINT_SPEC + "threshold: 0.35\ndelta: 0.1\nside: upper", Y=[-0.1] * 3 + [0.1] * 20)
    assert (outcome.n, outcome.verdict, outcome.rows) == (5, "within", 23)


def test_only_the_planned_looks_count():
    path = [0.1] * 4 + [-0.1] * 2
    assert evaluate_spec(TWO_POINT_SPEC + "threshold: 0.3\nhorizon: 6\nlooks: end", Y=path).verdict == "within"
    assert evaluate_spec(TWO_POINT_SPEC + "threshold: 0.3\nlooks: [3, 6]", Y=path).verdict == "within"
    assert evaluate_spec(TWO_POINT_SPEC + "threshold: 0.3\nlooks: [4, 6]", Y=path).decided_at == 4
    assert get_refusal(TWO_POINT_SPEC + "threshold: 0.3\nhorizon: 7\nlooks: end", Y=path).code == "data"


def test_growing_boundary_crossing_matches_its_table():
    points = ", ".join(f"{step} * 0.0099" for step in range(1, 9))
    spec = BERNOULLI_SPEC + f"focus: [0.1, 10]\nreport_at: [{points}]"
    table = issue_plan(parse_spec(spec)).guarantee.boundary
    first_crossing_step = next(step for step, row in enumerate(table, 1) if step * Fraction("0.99") > row.threshold)
    assert evaluate_events(spec, [1] * 30).decided_at == first_crossing_step
    assert evaluate_events(spec, ([0] * 99 + [1]) * 50).verdict == "within"


def test_symmetric_steps_are_indexed_by_their_squares():
    spec = "variables: {Y: {mean: 0, symmetric: true}}\nincrements: {formula: Y}\ndelta: 0.05\nfocus: [10, 1000]"
    noise = np.random.default_rng(0).normal(size=500)
    assert evaluate_spec(spec, Y=noise).verdict == "within"
    assert evaluate_spec(spec, Y=noise - 1).verdict == "crossed"


def test_evaluation_plots_only_on_demand(monkeypatch):
    calls = []
    monkeypatch.setattr("tailcert.reporting.threshold.outcome.plot_findings", lambda *_: calls.append(1) or ())
    result = evaluate_plan(build_plan(VARIANCE_BUDGET_SPEC), EvaluationRequest({"Y": [0, 1], "I": [1, 1]}))
    assert (result.outcome.verdict, result.outcome_cautions, calls) == ("within", (), [])
    assert (result.explanation.derivations[-1].template, calls) == ("results/crossing", [1])


def test_counts_are_refused_for_a_sum():
    assert get_refusal(VARIANCE_BUDGET_SPEC, n=10, events=1).code == "data"


def test_sum_between_two_looks_is_reported_at_the_earlier_one():
    spec = TWO_POINT_SPEC + "threshold: 0.3\nlooks: [3, 9]"
    outcome = evaluate_spec(spec, Y=[0.1] * 8)
    assert (outcome.verdict, outcome.n, outcome.estimate) == ("within", 3, Fraction("0.3"))
    assert (outcome.departure_details[0].count, outcome.departure_details[0].total_count) == (3, 8)
    assert get_refusal(spec, Y=[0.1] * 2).code == "data"


@pytest.mark.parametrize(("budget", "exhaustion_step"), [(0.4, 41), (0.001, 1)])
def test_growing_boundary_ends_with_the_budget(budget, exhaustion_step):
    spec = TWO_POINT_SPEC + f"boundary: growing\ndelta: 0.05\nvariance_budget: {budget}"
    outcome = evaluate_spec(spec, Y=[0.1, -0.1] * 20 + [0.1] * 200, file_order="declared")
    assert (outcome.verdict, outcome.budget_spent_at) == ("within", exhaustion_step)
