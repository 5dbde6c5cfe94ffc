import pytest

from tailcert import api
from tests.examples import CONTROL_TEST, build_sum_spec

MEAN = "variables: {X: {range: [0, 1]}}\nmean: X\nsampling: iid\nmethod: hoeffding\n"


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (build_sum_spec(100, threshold=40), "at least 95%, the running sum stays at or below 40"),
        (build_sum_spec(100, threshold=40, side="lower"), "stays at or above −40 at every step up to step 100"),
        (build_sum_spec(100, threshold=40, side="both", looks="end"), "below 40 in absolute value at step 100"),
        (build_sum_spec(100, threshold=15), "not established at δ = 0.05"),
        (build_sum_spec(100, threshold=90, delta=1e-12), "at least 1 − 1e−12"),
        (build_sum_spec(100, delta="1/3"), "at least 66.66%"),
        (MEAN + "epsilon: 0.05\ndelta: 0.05", "within 0.05 of the sample mean from 738 observations"),
        (MEAN + "epsilon: 10%\ndelta: 0.05\nside: upper", "is at most 10% above the sample mean"),
        (CONTROL_TEST, "H₀ that the true rate of “deviation” is at least 5%"),
        (CONTROL_TEST + "\nterminology: audit", "The risk of overreliance is at most 5%"),
    ],
    ids=range(10),
)
def test_statement_contains_guaranteed_values(spec, words):
    assert words in api.solve(api.parse(spec)).record.statement


def test_drifting_result_names_its_rows():
    plan = api.parse("variables: {X: {range: [0, 1]}}\nmean: X\nsampling: drifting\nhorizon: data\ndelta: 0.05")
    assert "over the first 40 observations" in api.evaluate(plan, {"X": [0.25, 0.5] * 20}).record.statement


def test_martingale_bound_defines_its_increments():
    statement = api.solve(api.parse(api.starters()["rare-fault-monitor"])).statement
    assert r"D_k = I_{k} \cdot (Y_{k} - {0.01}) \le {0.99}" in statement.setting
    assert r"S_{k} > x \text{ and } V_{k} \le v \right) \le \delta" in statement.symbolic_formula
    assert all(value in statement.symbol_values for value in ("x = {8.8}", "v = {9.9}", r"\delta = {0.01}"))


@pytest.mark.parametrize(("side", "formula", "kind"), [("upper", "Y - 0.6", "super"), ("lower", "Y - 0.4", "sub")])
def test_increments_with_drift_are_not_called_martingale_differences(side, formula, kind):
    spec = f"variables: {{Y: {{distribution: bernoulli(0.5)}}}}\nincrements: {{formula: {formula}}}\nside: {side}\n"
    assert f"a {kind}martingale" in api.solve(api.parse(spec + "horizon: 9\ndelta: 0.05")).statement.setting
