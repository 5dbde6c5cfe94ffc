from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import beta

from tailcert import api
from tests.questions.evaluation.helpers import COIN, LOSS, evaluate_spec, get_refusal
from tests.questions.evaluation.test_arms import build_trial_spec, generate_units

IID = "sampling: iid\ndelta: 0.05\n"
ONE_LOOK = COIN + IID + "claim: {below: 5%}\n"  # 59 observations, because 0.95^59 < 0.05 < 0.95^58
CONTINUOUS = ONE_LOOK + "horizon: unlimited\n"
LISTED = COIN + IID + "claim: {below: 30%}\nlooks: [50, 100]\n"
ORDER_BY = "order_by: time\n"
GROUPS = "groups: {column: site, values: [a, b]}\n"
FINITE = COIN + "sampling: without-replacement\npopulation: 100\ndelta: 0.1\nside: upper\n"
SUM = "variables: {Y: {distribution: bernoulli(0.5)}}\nincrements: {formula: Y - 0.5}\ndelta: 0.05\n"
SORTED = np.repeat([0, 1], [170, 30])
SHUFFLED = np.random.default_rng(0).permutation(SORTED)


def permute_rows(columns, seed=0):
    order = np.random.default_rng(seed).permutation(len(next(iter(columns.values()))))
    return {name: np.asarray(values)[order] for name, values in columns.items()}


def remove_file_fields(outcome):
    return outcome.model_copy(update={"data_sha256": None, "row_order": None})


def test_surplus_rows_of_unknown_order_are_refused():
    problem = get_refusal(ONE_LOOK, X=SHUFFLED)
    assert problem.code == "data"
    assert all(remedy in problem.remedy for remedy in ("`draw`", "`order_by`", "--in-order"))
    assert "group b" in get_refusal(COIN + IID + GROUPS + "horizon: 2", X=[0] * 5, site=list("aabbb")).message
    assert "unknown" in get_refusal(SUM + "horizon: 20\nlooks: end", Y=[0, 1] * 11).message


def test_uncounted_rows_are_not_surplus():
    spec = "variables: {X: {values: [0, 1]}, G: {values: [0, 1], predictable: true}}\nmean: X\n"
    outcome = evaluate_spec(spec + IID + "count_when: G == 1\nhorizon: 3", X=[1, 0, 1, 0, 1], G=[0, 1, 1, 1, 0])
    assert (outcome.n, outcome.events, outcome.row_order) == (3, 1, None)


def test_declared_surplus_rows_are_summarized():
    outcome = evaluate_spec(ONE_LOOK, X=[0] * 69 + [1] * 30, file_order="declared")
    assert (outcome.verdict, outcome.n, outcome.row_order) == ("met", 59, "declared")
    summary = outcome.departure_details[-1]
    assert (summary.code, summary.count, summary.events, summary.mean) == ("unused-summary", 40, 30, 0.75)
    sum_outcome = evaluate_spec(SUM + "horizon: 20\nlooks: end", Y=[0, 1] * 10 + [1] * 4, file_order="declared")
    assert (sum_outcome.estimate, sum_outcome.departure_details[-1].count, sum_outcome.departure_details[-1].mean) == (
        0,
        4,
        0.5,
    )


@pytest.mark.parametrize(("heading", "key", "source"), [("draw", "", "draw"), ("time", ORDER_BY, "order_by")])
@pytest.mark.parametrize("file_order", ["unknown", "declared"])
def test_order_column_selects_the_first_observations(heading, key, source, file_order):
    columns = permute_rows({"X": [1] * 3 + [0] * 97, heading: np.arange(1, 101)})
    outcome = evaluate_spec(ONE_LOOK + key, file_order=file_order, **columns)
    assert (outcome.verdict, outcome.events, outcome.row_order) == ("not-met", 3, source)
    assert float(outcome.upper) == pytest.approx(beta.ppf(0.95, 4, 56))


def test_rows_are_ordered_before_formulas_read_the_past():
    spec = SUM.replace("Y - 0.5", "'(Y - 0.5) * Y[k-1]'") + "horizon: 6\n" + ORDER_BY
    times = [f"2026-03-{day:02}T08:00:00" for day in range(7, 13)]
    outcome = evaluate_spec(spec, **permute_rows({"Y": [1, 1, 1, 1, 0, 0], "time": times}))
    assert (outcome.estimate, outcome.row_order) == (1, "order_by")


def test_errors_keep_file_row_numbers_after_ordering():
    assert get_refusal(CONTINUOUS, X=[0, 7, 0], draw=[2, 3, 1]).line == 2


@pytest.mark.parametrize(
    ("draws", "expected"),
    [([1, 2, 4, 5], "3 is missing"), ([2, 3, 4, 5], "1 is missing"), ([1, 2, 2, 3], "2 is repeated")],
)
@pytest.mark.parametrize("key", ["", "order_by: draw"])
def test_draw_numbers_must_be_consecutive(draws, expected, key):
    assert expected in get_refusal(COIN + IID + "horizon: 4\n" + key, X=[0] * 4, draw=draws).message


@pytest.mark.parametrize("cells", [[0, 1, 0, 0], [1, 2, 1, 2], ["home", "away", "", "home"], [901, 902, 904, 905]])
def test_unrelated_draw_column_is_ignored(cells):
    assert evaluate_spec(CONTINUOUS, X=[0] * 4, draw=cells).row_order == "assumed"


@pytest.mark.parametrize("draws", [[1, 2, 3, 11, 12], [1, 2, 3, 1, 2], [1, 3, 5, 2, 4]])
def test_draws_of_groups_may_be_numbered_separately(draws):
    spec = COIN + IID + GROUPS + "horizon: 10\nlooks: continuous"
    assert evaluate_spec(spec, X=[0] * 5, site=list("aaabb"), draw=draws).row_order == "draw"


@pytest.mark.parametrize("draws", [[1, 2, 3, 11, 13], [1, 2, 3, 12, 13], [1, 2, 4, 11, 12], [1, 2, 3, 2, 3]])
def test_gap_in_the_draws_of_a_group_is_refused(draws):
    spec = COIN + IID + GROUPS + "horizon: 10\nlooks: continuous"
    assert "column `draw`" in get_refusal(spec, X=[0] * 5, site=list("aaabb"), draw=draws).message


@pytest.mark.parametrize("design", ["", GROUPS, "cluster: user\n", GROUPS + "cluster: user\n"])
def test_sample_output_has_one_outcome_in_any_row_order(design, tmp_path):
    (tmp_path / "plan.yaml").write_text(COIN + IID + design + "horizon: 12\nlooks: continuous")
    ledger = "".join(f"{'ab'[row % 2]},u{row % 14},{int(row % 3 == 0)}\n" for row in range(40))
    (tmp_path / "ledger.csv").write_text("site,user,X\n" + ledger)
    drawn = api.sample(tmp_path / "plan.yaml", tmp_path / "ledger.csv", seed="1", size=9)
    header, *rows = drawn.csv.splitlines()
    outcomes = []
    for lines in (rows, sorted(rows, key=lambda line: line[::-1])):
        (tmp_path / "data.csv").write_text("\n".join([header, *lines]))
        outcomes.append(api.evaluate(tmp_path / "plan.yaml", tmp_path / "data.csv").outcome)
    assert [outcome.row_order for outcome in outcomes] == ["draw", "draw"]
    assert outcomes[0].n == (18 if "groups" in design else 9)
    assert remove_file_fields(outcomes[0]) == remove_file_fields(outcomes[1])


def test_tie_across_the_horizon_leaves_the_order_unknown():
    spec, values = COIN + IID + "horizon: 4\n" + ORDER_BY, [0, 0, 0, 1, 0, 0]
    assert evaluate_spec(spec, X=values, time=[1, 1, 2, 2, 3, 3]).row_order == "order_by"
    assert "tie" in get_refusal(spec, X=values, time=[1, 1, 1, 2, 2, 2]).message
    assert evaluate_spec(spec, X=values, time=[1, 1, 1, 2, 2, 2], file_order="declared").row_order == "declared"
    assert "tie" in get_refusal(spec, X=values, time=[2, 2, 2, 1, 1, 1], file_order="declared").message


def test_tie_across_a_listed_look_leaves_the_order_unknown():
    spec = SUM + "looks: [50, 100]\n" + ORDER_BY
    values = np.repeat([0, 1, 0, 1], 25)
    assert evaluate_spec(spec, Y=values, time=np.arange(100) // 50).row_order == "order_by"
    assert evaluate_spec(spec, Y=values, time=np.arange(100) // 60).row_order == "assumed"


def test_coarse_timestamps_are_tested_only_within_ties():
    days = np.arange(1000) // 50
    values = (np.random.default_rng(0).random(1000) < 0.1 + days / 25) * 1
    spec = COIN + IID + "horizon: unlimited\n"
    assert "sorted" in get_refusal(spec, X=values).message
    assert evaluate_spec(spec + ORDER_BY, X=values, time=days).row_order == "assumed"
    assert "sorted" in get_refusal(spec + ORDER_BY, X=values[np.lexsort((values, days))], time=days).message


@pytest.mark.parametrize("spec", [CONTINUOUS, LISTED, CONTINUOUS.replace("iid", "same-mean")])
def test_sorted_outcomes_are_refused_unless_declared(spec):
    assert "sorted by outcome" in get_refusal(spec, X=SORTED).message
    assert evaluate_spec(spec, X=SHUFFLED).row_order == "assumed"
    assert evaluate_spec(spec, X=SORTED, file_order="declared").row_order == "declared"


def test_sorted_rows_are_accepted_where_they_need_not_be_exchangeable():
    assert evaluate_spec(COIN + "sampling: drifting\ndelta: 0.05\nhorizon: unlimited", X=SORTED).n == 200
    by_group = {"X": [*SHUFFLED, *(1 - SHUFFLED)], "site": np.repeat(["a", "b"], 200)}
    assert evaluate_spec(CONTINUOUS + GROUPS, **by_group).row_order == "assumed"


def test_sorted_group_is_refused():
    columns = {"X": np.column_stack([SHUFFLED, SORTED]).ravel(), "site": ["a", "b"] * 200}
    assert "group b" in get_refusal(CONTINUOUS + GROUPS, **columns).message


def test_change_over_time_in_sum_is_reported_as_crossing():
    outcome = evaluate_spec(SUM + "horizon: 200", Y=[0, 1] * 50 + [1] * 100)
    assert (outcome.verdict, outcome.row_order) == ("crossed", "assumed")


def test_sorted_arms_and_outcomes_sorted_within_arms_are_refused():
    spec, data = build_trial_spec("difference", "horizon: unlimited", "0.5"), generate_units(600, 0.5)
    order = np.argsort(data["A"], kind="stable")
    assert "by arm" in get_refusal(spec, A=data["A"][order], Y=data["Y"][order]).message
    # Opposite trends in the two arms cancel in the pooled outcomes.
    outcomes = (np.arange(600) < 300) == (data["A"] == 1)
    assert "within arm" in get_refusal(spec, A=data["A"], Y=outcomes * 1).message


def test_interleaved_clusters_are_refused_where_order_matters():
    spec, values = COIN + IID + "cluster: user\n", [0, 1, 0, 1]
    for question, file_order in [("horizon: unlimited", "unknown"), ("horizon: 2", "declared")]:
        assert get_refusal(spec + question, X=values, user=list("uvuw"), file_order=file_order).line == 3
        assert evaluate_spec(spec + question, X=values, user=list("uuvw"), file_order=file_order).row_order
    assert evaluate_spec(spec + "horizon: data", X=values, user=list("uvuw")).estimate == Fraction("0.6666666667")
    assert evaluate_spec(spec + GROUPS + "horizon: unlimited", X=values, user=list("uvuv"), site=list("abab")).n == 2


@pytest.mark.parametrize(
    "spec",
    [
        LOSS + IID + "horizon: data\n" + GROUPS,
        LOSS + IID + "horizon: data\ncluster: user",
        build_trial_spec("ratio", "horizon: data", "0.3"),
        build_trial_spec("difference", "horizon: data", "0.3"),
        SUM + "horizon: 300\nlooks: end",
    ],
)
def test_one_look_outcome_is_invariant_under_permutation(spec):
    random = np.random.default_rng(3)
    columns = generate_units(300, 0.3) | {
        "X": random.random(300),
        "site": random.choice(["a", "b"], 300),
        "user": random.integers(40, size=300),
    }
    expected = evaluate_spec(spec, **columns)
    assert expected.row_order is None
    order = np.lexsort((columns["X"], columns["Y"], columns["A"]))
    actual = evaluate_spec(spec, **{name: values[order] for name, values in columns.items()})
    assert remove_file_fields(actual) == remove_file_fields(expected)


@pytest.mark.parametrize("file_order", ["unknown", "presumed"])
def test_repeated_items_must_fit_the_sampling_scheme(file_order):
    columns = {"draw": [1, 2, 3], "ledger_row": [5, 9, 5], "file_order": file_order}
    assert get_refusal(FINITE + "horizon: 3", X=[0, 0, 0], **columns).line == 3
    assert get_refusal(COIN + IID + "horizon: 3", X=[1, 0, 0], **columns).line == 3
    assert evaluate_spec(COIN + IID + "horizon: 3", X=[1, 0, 1], **columns).events == 2


def test_presumed_order_allows_surplus_rows_unless_they_are_sorted():
    outcome = evaluate_spec(ONE_LOOK, X=SHUFFLED, file_order="presumed")
    assert outcome.events == SHUFFLED[:59].sum()
    (unused,) = outcome.departure_details
    assert (unused.code, unused.count, unused.total_count) == ("unused-after-decision", 59, 200)
    assert "sorted" in get_refusal(ONE_LOOK, X=SORTED, file_order="presumed").message


def test_presumed_order_is_refused_only_where_draws_contradict_the_result():
    spec, columns = COIN + IID + "horizon: 3\n", {"X": [0, 1, 0, 1], "file_order": "presumed"}
    assert evaluate_spec(spec, draw=[3, 1, 2, 4], **columns).events == 1
    assert get_refusal(spec, draw=[4, 1, 2, 3], **columns).line == 1
    assert get_refusal(spec + "looks: continuous", draw=[3, 1, 2, 4], **columns).line == 1
    assert evaluate_spec(FINITE + "horizon: 3", draw=[1, 2, 3, 4], ledger_row=[5, 6, 7, 5], **columns).n == 3


def test_near_census_limit_is_not_widened_except_in_format_1():
    # With 2 events among 100, a sample of 95 has at most one with probability 1 - 95 * 94 / 9900 < 0.1.
    outcome = evaluate_spec(FINITE + "horizon: 95", n=95, events=1)
    assert (outcome.upper, outcome.departures) == (Fraction(1, 100), ())
    stored = evaluate_spec(FINITE + "horizon: 95", n=95, events=1, file_order="presumed")
    assert (stored.upper, stored.departure_details[0].code) == (Fraction("0.01052631579"), "limit-widened")
