from fractions import Fraction as F

import numpy as np
import pytest

from tailcert.data.checks.table_checker import check_table, list_columns
from tailcert.data.tables.memory import build_table
from tailcert.errors import Refusal
from tailcert.validation.validate import validate_spec
from tests.validation.specs import BUDGET, COIN, FIXED_HORIZON, INDICATOR, PROPENSITY, build_spec, get_statuses

INDICATOR_SUM = f"increments: {{formula: I * (Y - 0.1)}}; {BUDGET}"
MEAN = "mean: X; sampling: iid; horizon: data; delta: 0.05"
UNIT = "X: {range: [0, 1]}"
RULE_INDICATOR = f"{COIN}; I: {{rule: 'past_sum(Y) == 0'}}"
GROUPS = "groups: {column: site, values: [north, south]}"


def check_columns(keys, variables="", **data):
    spec = build_spec(keys, variables)
    return check_table(spec, validate_spec(spec), build_table(data, list_columns(spec)))


def list_violations(keys, variables="", **data):
    with pytest.raises(Refusal) as caught:
        check_columns(keys, variables, **data)
    assert {problem.code for problem in caught.value.problems} == {"data"}
    return [problem.message for problem in caught.value.problems]


def list_exact_values(column):
    return [column.exact(row) for row in range(len(column))]


def test_sum_has_increments_and_variances():
    result = check_columns(INDICATOR_SUM, f"{COIN}; {INDICATOR}", Y=[1, 0, 1], I=[1, 1, 0])
    assert list_exact_values(result.column) == [F(9, 10), F(-1, 10), 0]
    assert list_exact_values(result.variances) == [F(9, 100), F(9, 100), 0]


def test_data_check_ranges_but_never_timing_or_distributions():
    actual = get_statuses(check_columns(INDICATOR_SUM, f"{COIN}; {INDICATOR}", Y=[1], I=[1]).assumptions)
    assert (actual["range:I"], actual["support:Y"]) == ("checked", "checked")
    assert (actual["timing:I"], actual["law:Y"], actual["increment-drift"]) == ("declared", "declared", "proved")


def test_sum_equal_to_a_level_has_not_exceeded_it():
    result = check_columns(f"increments: {{range: [-1, 1]}}; {FIXED_HORIZON}", increment=[0.1, 0.2, 0.0, 1e-9])
    assert 0.1 + 0.2 > 0.3
    assert result.column.running_sums.find_first_above(F(3, 10)) == 3


def test_budget_is_spent_only_when_exceeded():
    result = check_columns(f"increments: {{formula: A / q - 1}}; {BUDGET}", PROPENSITY, A=[0] * 4, q=[0.3] * 4)
    assert result.variances.running_sums.find_first_above(F(7)) == 3


def test_variable_with_a_rule_and_without_a_column_is_computed():
    result = check_columns(INDICATOR_SUM, RULE_INDICATOR, Y=[0, 1, 1])
    assert list_exact_values(result.column) == [F(-1, 10), F(9, 10), 0]


def test_recorded_indicator_is_checked_against_its_rule():
    assert (
        get_statuses(check_columns(INDICATOR_SUM, RULE_INDICATOR, Y=[1, 0], I=[1, 0]).assumptions)["rule:I"]
        == "checked"
    )
    (message,) = list_violations(INDICATOR_SUM, RULE_INDICATOR, Y=[1, 1, 0], I=[1, 1, 0])
    assert message.startswith("Row 2, column `I`") and "which gives 0" in message


def test_recorded_weight_may_be_rounded_but_its_rule_is_used():
    variables = f"{COIN}; I: {{rule: 1 / (k + 2)}}"
    assert check_columns(INDICATOR_SUM, variables, Y=[1, 1], I=[0.3333, 0.25]).column.exact(0) == F(3, 10)
    assert list_violations(INDICATOR_SUM, variables, Y=[1, 1], I=[0.3343, 0.25])


def test_rules_that_read_each_others_history_are_evaluated():
    variables = f"{COIN}; I: {{rule: 'past_sum(I * Y) < 2 and not J[k-1]'}}; J: {{rule: I * Y}}"
    result = check_columns(INDICATOR_SUM, variables, Y=[1, 1, 0, 1, 0, 0])
    assert [value != 0 for value in list_exact_values(result.variances)] == [True, False, True, True, False, False]


def test_each_invalid_column_is_reported_at_its_first_violation():
    first, second = list_violations(INDICATOR_SUM, f"{COIN}; {INDICATOR}", Y=[0, 2, 2], I=[1, 1, 0.5])
    assert first.startswith("Row 2, column `Y`") and second.startswith("Row 3, column `I`")


def test_cell_at_the_end_of_a_range_is_inside_it():
    result = check_columns(MEAN, "X: {range: [1/10, 1/3]}", X=[0.1, 1 / 3])
    assert list_exact_values(result.column) == [F(1, 10), F(1, 3)]
    assert list_violations(MEAN, "X: {range: [1/10, 1/3]}", X=[np.nextafter(0.1, 0)])


@pytest.mark.parametrize(
    ("distribution", "formula", "cell"),
    [("bernoulli(s)", "X - s", 1), ("uniform(0, s + 1)", "X - (s + 1) / 2", 1.5), ("poisson(2)", "X - 2", 0.5)],
)
def test_outcome_that_the_distribution_excludes_in_its_row_is_refused(distribution, formula, cell):
    variables = f"s: {{range: [0, 1], predictable: true}}; X: {{distribution: '{distribution}'}}"
    (message,) = list_violations(
        f"increments: {{formula: {formula}}}; {FIXED_HORIZON}", variables, s=[1, 0], X=[1, cell]
    )
    assert message.startswith("Row 2, column `X`")


def test_declared_range_of_a_rule_is_checked():
    variables = f"{COIN}; I: {{rule: 'I[k-1] + Y[k-1]', range: [0, 2]}}"
    assert get_statuses(check_columns(INDICATOR_SUM, variables, Y=[1, 1, 0]).assumptions)["range:I"] == "checked"
    assert list_violations(INDICATOR_SUM, variables, Y=[1, 1, 1, 0])[0].startswith("Row 4")


def test_each_block_has_its_own_range_and_rows_past_the_horizon_are_unused():
    keys = "increments: [{steps: 1, range: [-2, 2]}, {steps: 2, range: [-1, 1]}]; delta: 0.05"
    result = check_columns(keys, increment=[2, 1, -1, 0])
    assert (result.row_count, list_exact_values(result.column)) == (4, [2, 1, -1])
    assert list_violations(keys, increment=[1, 2, 0])[0].startswith("Row 2")


def test_budget_without_a_formula_needs_the_variances():
    keys = f"increments: {{range: [-1, 1]}}; {BUDGET}"
    assert "no column `variance`" in list_violations(keys, increment=[0.5])[0]
    assert list_exact_values(check_columns(keys, increment=[0.5], variance=[0.25]).variances) == [F(1, 4)]
    assert list_violations(keys, increment=[0.5], variance=[-0.25])


def test_only_counted_rows_are_observations():
    result = check_columns(
        f"{MEAN}; count_when: I", f"X: {{values: [2, 5]}}; {INDICATOR}", X=[5, 2, 5, 2], I=[0, 1, 1, 0]
    )
    assert (list(result.source_rows), list(result.events), list_exact_values(result.column)) == (
        [1, 2],
        [False, True],
        [2, 5],
    )


def test_clusters_are_averaged_in_order_of_first_appearance():
    result = check_columns(f"{MEAN}; cluster: case", UNIT, X=[0.1, 1, 0.2, 0.4], case=["b", "a", "b", "b"])
    assert (list_exact_values(result.column), list(result.source_rows)) == ([F(7, 30), 1], [3, 1])
    assert abs(F(result.column.values[0]) - F(7, 30)) <= result.column.max_error < 1e-15


def test_groups_are_those_listed_in_advance():
    assert list(check_columns(f"{MEAN}; {GROUPS}", UNIT, X=[0, 1], site=["South", "north"]).groups) == [1, 0]
    assert "`west`" in list_violations(f"{MEAN}; {GROUPS}", UNIT, X=[0, 1], site=["south", "west"])[0]


def test_cluster_stays_in_one_group():
    data = {"X": [0, 1], "site": ["south", "north"], "case": ["a", "a"]}
    assert "share one group" in list_violations(f"{MEAN}; {GROUPS}; cluster: case", UNIT, **data)[0]


def test_sample_is_no_larger_than_its_population():
    keys = "mean: X; sampling: without-replacement; population: 2; horizon: data; delta: 0.05"
    assert list_violations(keys, UNIT, X=[0, 1, 0])[0].startswith("Row 3")


def test_two_arms_have_their_propensities():
    keys = "compare: {outcome: X, treated: A}; sampling: iid; horizon: data; delta: 0.05"
    result = check_columns(keys, f"{UNIT}; {PROPENSITY}", X=[0.5, 1], A=[1, 0], q=[0.2, 0.7])
    assert (list(result.treated), list_exact_values(result.propensity)) == ([True, False], [F(1, 5), F(7, 10)])


def test_columns_that_serve_only_for_checks_are_optional():
    columns = list_columns(build_spec(INDICATOR_SUM, f"{RULE_INDICATOR}; W: {{range: [0, 1]}}"))
    assert [column.heading for column in columns if not column.optional] == ["Y"]


def test_rate_may_be_written_as_a_percentage():
    assert list_exact_values(check_columns(MEAN, UNIT, X=["5%", "0.5"]).column) == [F(1, 20), F(1, 2)]
    assert list_violations(MEAN, "X: {range: [0, 100]}", X=["5%"])


def test_increment_with_zero_variance_must_be_zero():
    declared = f"increments: {{range: [-1, 1]}}; {BUDGET}"
    assert list_violations(declared, increment=[0, 1], variance=[0, 0])[0].startswith("Row 2")
    variables = "r: {range: [0, 1], predictable: true}; Y: {distribution: poisson(r)}"
    counts = f"increments: {{formula: Y - r}}; {BUDGET}"
    assert list_violations(counts, variables, r=[1, 0], Y=[3, 3])[0].startswith("Row 2")


def test_tie_that_rounding_would_decide_is_refused():
    keys = "mean: log(X) / log(2) >= 3; sampling: iid; horizon: data; delta: 0.05"
    assert list(check_columns(keys, "X: {range: [1, 100]}", X=[7, 9]).events) == [False, True]
    with pytest.raises(Refusal, match="undecidable"):
        check_columns(keys, "X: {range: [1, 100]}", X=[7, 8])


def test_split_blocks_and_vanishing_weights_are_evaluated_as_one_formula():
    keys = "increments: {formula: 0.5^k * (Y - 0.1)}; delta: 0.05"
    for horizon in ("horizon: 1200", "horizon: unlimited"):
        result = check_columns(f"{keys}; {horizon}", COIN, Y=[1] * 1200)
        assert result.column.running_sums.values[-1] == pytest.approx(0.9)
        assert result.variances.running_sums.values[-1] == pytest.approx(0.03)
