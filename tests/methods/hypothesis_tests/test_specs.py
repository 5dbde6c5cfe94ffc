"""Claims as users write them, and what their certificates say."""

import pytest

from tailcert import api
from tailcert.errors import Refusal

COUNT = "variables: {x: {values: [0, 1]}}; mean: x; sampling: iid; delta: 0.05"
AMOUNT = "variables: {x: {range: [0, 1]}}; mean: x; sampling: iid; delta: 0.05"
RATIO = (
    "variables: {y: {values: [0, 1]}, t: {distribution: bernoulli(0.5)}}; sampling: iid; delta: 0.025;"
    " compare: {outcome: y, treated: t, measure: ratio, baseline: 5%}; claim: {below: 0.7}"
)


def solve_spec(text):
    return api.solve(api.parse(text.replace("; ", "\n")))


def get_figure_texts(certificate):
    return {figure.key: figure.text for figure in certificate.figures}


@pytest.mark.parametrize("looks", [[32, 62, 164], [164]])
def test_listed_looks_of_ratio_count_events(looks):
    certificate = solve_spec(f"{RATIO}; expected: 0.3; looks: {looks}")
    assert "up to 164 events" in certificate.statement.sentence
    assert get_figure_texts(certificate)["horizon"] == "164 events"
    assert get_figure_texts(certificate)["expected_length"].endswith(" events")
    data = {"y": [0, 0, 1] * 200, "t": [1, 1, 0] * 200}
    assert api.evaluate(certificate, data).outcome.decided_at == 3 * looks[0]


def test_continuous_horizon_of_ratio_counts_units():
    certificate = solve_spec(f"{RATIO}; expected: 0.1; looks: continuous; horizon: 700")
    assert "up to 700 units" in certificate.statement.sentence
    assert get_figure_texts(certificate)["horizon"] == "700"


def test_figures_state_direction_of_probability_bounds():
    figure_texts = get_figure_texts(solve_spec(f"{AMOUNT}; claim: {{below: 5%}}; expected: 1%; power: 0.8"))
    assert figure_texts["attained_error"] == "≤ 0.05"
    assert figure_texts["power"].startswith("≥ 80")


def test_report_at_selects_rows_of_unlimited_table():
    guarantee = solve_spec(f"{COUNT}; claim: {{above: 0.5}}; horizon: unlimited; report_at: [50, 5000]").guarantee
    assert [row.at for row in guarantee.boundary] == [50, 5000]


def test_unlimited_sprt_table_lists_every_early_step():
    guarantee = solve_spec(f"{COUNT}; claim: {{above: 0.5}}; expected: 0.6; horizon: unlimited; method: sprt").guarantee
    table = {row.at: row.count for row in guarantee.boundary}
    for step in range(17, 1001, 7):
        count = table[step]
        assert 6**count * 4 ** (step - count) >= 20 * 5**step > 6 ** (count - 1) * 4 ** (step - count + 1)


def test_single_row_table_passes_at_unlisted_steps():
    certificate = solve_spec(f"{AMOUNT}; claim: {{below: 3%}}; looks: continuous; horizon: 150; method: hoeffding-kl")
    assert api.evaluate(certificate, {"x": [0] * 150}).outcome.decided_at < certificate.guarantee.boundary[0].at
    assert any("Between the rows" in sentence for sentence in certificate.rule)


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        (f"{AMOUNT}; claim: {{below: 0.3}}; looks: [50, 100]; method: chebyshev", "for one look only"),
        (f"{COUNT}; claim: {{below: 0.3}}; looks: [50, 100]; hypotheses: {{vc_dimension: 2}}", "Use one look"),
        (f"{RATIO}", "Add `expected`, and `baseline`"),
    ],
)
def test_refusal_names_cause(text, fragment):
    with pytest.raises(Refusal) as refusal:
        solve_spec(text)
    assert fragment in str(refusal.value)


@pytest.mark.parametrize(("n", "has_departure"), [(100, False), (200, True)])
def test_totals_after_first_look_report_unchecked_looks(n, has_departure):
    certificate = solve_spec(f"{COUNT}; claim: {{above: 0.5}}; looks: [100, 200, 300]")
    departures = api.evaluate(certificate, n=n, events=n // 2).outcome.departure_details
    assert any(departure.code == "earlier-looks-unchecked" for departure in departures) == has_departure
