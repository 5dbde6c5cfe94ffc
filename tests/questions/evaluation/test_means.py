from fractions import Fraction
from math import log, sqrt

import numpy as np
import pytest
from scipy.special import betaincinv

from tests.questions.evaluation.helpers import COIN, LOSS, evaluate_spec, get_refusal

IID = "sampling: iid\ndelta: 0.05\n"
GROUPS = "groups: {column: site, values: [a, b]}\n"


def compute_expected_limit(events, n, delta):
    return pytest.approx(betaincinv(events + 1, n - events, 1 - delta), rel=1e-8)


def test_counts_and_rows_give_the_same_exact_limit():
    spec = COIN + IID + "horizon: 60\nside: upper\nscale: 1000"
    counted, listed = evaluate_spec(spec, n=60, events=2), evaluate_spec(spec, X=[1, 1] + [0] * 58)
    assert float(counted.upper) == compute_expected_limit(2, 60, 0.05)
    assert (listed.upper, listed.lower, listed.events) == (counted.upper, None, 2)
    assert counted.scaled.upper == 1000 * counted.upper


def test_counts_of_a_trillion_need_no_array():
    outcome = evaluate_spec(COIN + IID + "horizon: data\nside: upper", n=10**12, events=0)
    assert float(outcome.upper) == pytest.approx(log(20) / 1e12, rel=1e-8)


def test_two_values_other_than_zero_and_one():
    spec = "variables: {X: {values: [-2, 8]}}\nmean: X\n" + IID + "horizon: data\nside: upper"
    outcome = evaluate_spec(spec, X=[8, -2, -2, -2])
    assert (outcome.estimate, float(outcome.upper + 2) / 10) == (Fraction(1, 2), compute_expected_limit(1, 4, 0.05))


def test_one_look_refuses_too_few_rows_and_reports_too_many():
    spec = COIN + IID + "horizon: 20\nside: upper"
    assert get_refusal(spec, X=[0] * 19).code == "data"
    assert get_refusal(spec, n=21, events=0).code == "data"
    outcome = evaluate_spec(spec, X=[0] * 20 + [1] * 5, file_order="declared")
    assert (outcome.n, outcome.rows, float(outcome.upper)) == (20, 25, compute_expected_limit(0, 20, 0.05))
    assert (outcome.departure_details[0].count, outcome.departure_details[0].total_count) == (20, 25)


def test_listed_looks_report_at_the_last_one_reached():
    spec, values = LOSS + IID + "looks: [20, 50, 100]", np.random.default_rng(0).random(70)
    assert evaluate_spec(spec, X=values).n == 50
    assert evaluate_spec(spec, X=values).upper == evaluate_spec(spec, X=values[:50]).upper
    assert get_refusal(spec, X=values[:19]).code == "data"


@pytest.mark.parametrize(
    "spec", [LOSS + IID + "horizon: data", COIN + IID + "horizon: unlimited", COIN + IID + "horizon: data\n" + GROUPS]
)
def test_counts_are_refused_where_they_do_not_suffice(spec):
    assert "not enough" in get_refusal(spec, n=10, events=1).message


@pytest.mark.parametrize(("n", "events"), [(0, 0), (5, 6), (5, -1), (31, 0)])
def test_impossible_counts_are_refused(n, events):
    spec = COIN + "sampling: without-replacement\npopulation: 30\ndelta: 0.05\nhorizon: data"
    assert get_refusal(spec, n=n, events=events).code == "data"


def test_stated_epsilon_is_the_radius():
    outcome = evaluate_spec(COIN + IID + "epsilon: 0.1\nhorizon: 200", X=[1] * 70 + [0] * 130)
    assert (outcome.lower, outcome.upper) == (Fraction("0.25"), Fraction("0.45"))


@pytest.mark.parametrize("horizon", ["50", "data"])
def test_pinned_margin_gives_the_limits(horizon):
    outcome = evaluate_spec(LOSS + IID + f"method: hoeffding\nhorizon: {horizon}", X=[0.5] * 50)
    assert float(outcome.upper) == pytest.approx(0.5 + sqrt(log(40) / 100), rel=1e-8)


def test_unbounded_observation_gets_a_margin_at_the_size_of_the_data():
    spec = "variables: {X: {variance: 4}}\nmean: X\n" + IID + "horizon: data\nmethod: chebyshev"
    outcome = evaluate_spec(spec, X=[100, -100, 3, 5, 2] * 4)
    assert (float(outcome.lower), float(outcome.upper)) == pytest.approx((0, 4), abs=1e-7)


def test_groups_share_delta():
    spec = COIN + IID + GROUPS + "horizon: data\nside: upper"
    a, b = evaluate_spec(spec, X=[1, 0, 0, 0, 0, 0, 0], site=list("abababb")).groups
    assert (float(a.upper), float(b.upper)) == (
        compute_expected_limit(1, 3, 0.025),
        compute_expected_limit(0, 4, 0.025),
    )


def test_group_without_rows_keeps_the_whole_range():
    _, empty = evaluate_spec(LOSS + IID + GROUPS + "horizon: data", X=[0.5, 0.25], site=["a", "a"]).groups
    assert (empty.n, empty.estimate, empty.lower, empty.upper) == (0, None, 0, 1)


def test_finite_class_shares_delta():
    outcome = evaluate_spec(COIN + IID + "horizon: 500\nside: upper\nhypotheses: {count: 1000}", n=500, events=9)
    assert float(outcome.upper) == compute_expected_limit(9, 500, 0.05 / 1000)


def test_clusters_are_averaged_first():
    clustered = evaluate_spec(COIN + IID + "horizon: data\ncluster: user", X=[1, 0, 1, 0, 0], user=list("aabcc"))
    plain = evaluate_spec(LOSS + IID + "horizon: data", X=[0.5, 1, 0])
    assert (clustered.n, clustered.method, clustered.upper) == (3, "gaffke", plain.upper)


def test_adaptive_count_selects_a_method_valid_at_a_stopping_time():
    outcome = evaluate_spec(COIN + IID + "horizon: data\ncount_when: past_sum(X) < 3", X=[0, 1] * 20)
    assert (outcome.n, outcome.method) == (6, "symmetric-betting")


@pytest.mark.parametrize(
    ("question", "method"),
    [
        ("sampling: same-mean\nhorizon: data", "symmetric-betting"),
        ("sampling: drifting\nhorizon: 400", "betting-mixture"),
        ("sampling: drifting\nhorizon: unlimited", "betting-mixture"),
        ("sampling: iid\nhorizon: 1000\nlooks: continuous", "betting"),
        ("sampling: iid\nhorizon: unlimited\nfocus: [100, 1000]", "betting"),
        ("sampling: without-replacement\npopulation: 500\nhorizon: 400", "symmetric-betting"),
        ("sampling: without-replacement\npopulation: 500\nhorizon: unlimited", "betting"),
        ("sampling: iid\nhorizon: 400\nmethod: empirical-bernstein", "empirical-bernstein"),
    ],
)
def test_paired_differences_under_each_sampling(question, method):
    spec = "variables: {A: {range: [0, 5]}, B: {range: [0, 5]}}\nmean: A - B\ndelta: 0.05\n" + question
    base = np.random.default_rng(0).uniform(0, 3, (2, 400))
    outcome = evaluate_spec(spec, A=base[0] + 1, B=base[1])
    assert outcome.method == method
    assert 0.6 < outcome.lower < np.mean(base[0] + 1 - base[1]) < outcome.upper < 1.5


def test_limits_that_pass_the_estimate_are_widened_and_reported():
    outcome = evaluate_spec(COIN + IID + "horizon: unlimited", X=[1] * 100 + [0] * 400, file_order="declared")
    assert outcome.lower <= outcome.estimate <= outcome.upper
    assert outcome.departure_details[0].code == "limit-widened"


@pytest.mark.parametrize("events", range(5))
def test_at_one_look_the_verdict_and_the_limit_agree(events):
    outcome = evaluate_spec(COIN + IID + "claim: {below: 5%}\nhorizon: 130", n=130, events=events)
    assert float(outcome.upper) == compute_expected_limit(events, 130, 0.05)
    assert outcome.verdict == ("met" if events <= 2 else "not-met")


def test_continuous_test_stops_at_the_first_limit_beyond_it():
    spec, values = LOSS + IID + "claim: {below: 0.4}\nhorizon: unlimited", [0.1, 0.3] * 100
    met = evaluate_spec(spec, X=values)
    assert (met.verdict, met.n) == ("met", met.decided_at)
    assert met.upper <= Fraction("0.4")
    before = evaluate_spec(spec, X=values[: met.n - 1])
    assert (before.verdict, before.upper > Fraction("0.4")) == ("continue", True)


def test_claim_about_groups_needs_all_of_them():
    spec = COIN + IID + GROUPS + "claim: {below: 20%}\nhorizon: 20"
    outcome = evaluate_spec(spec, X=[0] * 20 + [1] * 20, site=["a"] * 20 + ["b"] * 20)
    assert [estimate.verdict for estimate in (outcome, *outcome.groups)] == ["not-met", "met", "not-met"]


def test_claim_between_two_looks_is_reported_at_the_earlier_one():
    spec = COIN + IID + "claim: {above: 20%}\nexpected: 40%\nlooks: [10, 20, 60]"
    outcome = evaluate_spec(spec, X=[1, 0, 0] * 5)
    assert (outcome.verdict, outcome.n, outcome.rows) == ("continue", 10, 15)


def test_group_that_is_smaller_than_the_horizon_is_examined_in_full():
    groups = "groups: {column: site, values: [a, b], populations: {a: 5, b: 1000}}\n"
    spec = LOSS + "sampling: without-replacement\ndelta: 0.05\nepsilon: 0.3\n" + groups
    small, large = evaluate_spec(spec, X=[0.5] * 105, site=["a"] * 5 + ["b"] * 100, file_order="declared").groups
    assert (small.lower, small.upper, large.upper) == (0.5, 0.5, Fraction("0.8"))


@pytest.mark.parametrize("variable", [LOSS, COIN + "method: betting-mixture\n"])
def test_drifting_claim_is_tested_only_at_its_looks(variable):
    # Values that are certain are their own conditional means, so the claim is false at both looks.
    spec = variable + "sampling: drifting\ndelta: 0.05\nclaim: {above: 0.5}\nlooks: [500, 1000]"
    assert evaluate_spec(spec, X=[1] * 60 + [0] * 940).verdict == "not-met"
    assert evaluate_spec(spec, X=[0] * 300 + [1] * 700).decided_at == 1000


def test_drifting_claim_is_met_at_the_first_step_whose_limit_is_beyond_it():
    spec = LOSS + "sampling: drifting\ndelta: 0.05\nclaim: {above: 0.5}\nhorizon: unlimited"
    values = [0.5] * 20_000 + [0.9] * 5000
    met = evaluate_spec(spec, X=values)
    before = evaluate_spec(spec, X=values[: met.decided_at - 1])
    assert before.lower < Fraction(1, 2) < met.lower
    assert (before.verdict, met.verdict) == ("continue", "met")


def test_single_limit_that_passes_the_estimate_is_widened_and_reported():
    outcome = evaluate_spec(
        COIN + IID + "horizon: unlimited\nside: lower", X=[1] * 100 + [0] * 400, file_order="declared"
    )
    assert outcome.lower <= outcome.estimate
    assert outcome.departure_details[0].code == "limit-widened"


def test_limit_is_not_reported_beyond_a_claim_that_the_rule_has_not_met():
    # 258 of 500 is within one standard error of a half, but the first rows let the bets rule that out.
    values = [1] * 200 + [0] * 242 + [1] * 58
    outcome = evaluate_spec(COIN + IID + "claim: {above: 0.5}\nlooks: [500, 1000]", X=values, file_order="declared")
    assert (outcome.verdict, outcome.lower) == ("continue", Fraction(1, 2))


def test_large_population_approximates_sampling_with_replacement():
    spec, values = COIN + "delta: 0.05\nhorizon: unlimited\n", [0, 1, 1] * 20
    large_population = evaluate_spec(spec + "sampling: without-replacement\npopulation: 1e15", X=values)
    assert float(large_population.lower) == pytest.approx(
        float(evaluate_spec(spec + "sampling: iid", X=values).lower), 1e-3
    )
