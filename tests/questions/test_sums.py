"""The wording of certificates about sums, and edge cases of the methods."""

import re
from fractions import Fraction

import mpmath
import pytest

from tailcert import api
from tailcert.errors import Refusal
from tailcert.questions import registry as dispatch
from tests.derivations import render_derivation_html

SCALED_BERNOULLI_SPEC = """
variables: {Y: {distribution: bernoulli(0.1)}, I: {range: [0, 1], predictable: true}}
increments: {formula: I * (Y - 0.1)}
"""


def solve_and_verify(text, common_keys="delta: 0.05\nside: upper"):
    certificate = api.solve(api.parse(f"{text}\n{common_keys}"))
    dispatch.verify_recorded_guarantee(certificate.facts, certificate.guarantee)
    return certificate


def render_derivation(certificate):
    return " ".join(" ".join(map(render_derivation_html, certificate.explanation.derivations)).split())


def test_negative_increments_do_not_exclude_earlier_crossing():
    blocks = "[{steps: 10, range: [-1, 1]}, {steps: 10, formula: Y - 3}]"
    guarantee = solve_and_verify(f"variables: {{Y: {{range: [0, 1]}}}}\nincrements: {blocks}").guarantee
    assert guarantee.threshold < 10
    assert not guarantee.vacuous


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        (SCALED_BERNOULLI_SPEC, "0.09 × I^2"),
        (SCALED_BERNOULLI_SPEC + "variance_budget: 5", "0.09 × I^2"),
        ("increments: {range: [-inf, 2]}", "the step's conditional variance"),
        ("increments: {range: [-1, 2]}", "2"),
        (
            "increments: [{steps: 5, range: [-1, 2]}, {steps: 7, variance: 3}]\nboundary: growing",
            "2 up to step 5, then 3 up to step 12",
        ),
    ],
)
def test_rule_defines_variance_process(text, amount):
    assert solve_and_verify(text).rule[-1].endswith(f"each step adds {amount}.")


def test_statement_distinguishes_quadratic_variation_from_variance_process():
    certificate = solve_and_verify("increments: {symmetric: true}\nvariance_budget: 50\nboundary: growing")
    assert r"u(Q_k) \text{ and } V_{k}" in certificate.statement.formula
    assert ["Q" in line for line in certificate.rule[-2:]] == [True, False]


def test_derivation_defines_symbols_and_step_count():
    spec_text = SCALED_BERNOULLI_SPEC.replace("range: [0, 1]", "values: [0, 1]")
    text = render_derivation(solve_and_verify(spec_text + "variance_budget: 9\nmethod: bentkus"))
    assert "for the conditional expectation given" in text
    assert re.search(r"\b100\b.{0,400}adds at least 0\.09 ", text, re.DOTALL)


def test_hint_distribution_exhausts_budget_at_horizon():
    (hint,) = solve_and_verify("increments: {range: [-inf, 2]}\nvariance_budget: 20\nhorizon: 100").guarantee.hints
    assert "2 or -0.1," in hint.assumption


def test_value_hint_describes_centred_value():
    hints = solve_and_verify("variables: {X: {range: [0, 100], mean: 2}}\nvalue: X").guarantee.hints
    assert hints[0].assumption.startswith("The centred value takes only the values 98 or -2")


def test_highly_asymmetric_sides_verify():
    text = "increments: {range: [-100, inf]}\nfocus: [5, 6]\nreport_at: [1]"
    assert solve_and_verify(text, "delta: 1e-300").guarantee.boundary[0].threshold > 10**150


def test_mixture_is_tabulated_beyond_focus():
    text = "increments: {sub_gaussian: 1}\nfocus: [10, 1000]\nreport_at: [1e90]\nmethod: tuned-mixture"
    assert 10**45 < solve_and_verify(text).guarantee.boundary[0].threshold < 10**90


def test_method_past_work_limit_is_rejected():
    text = "increments: {range: [-inf, 1]}\nfocus: [10, 1000]\nreport_at: [1e15]"
    codes = {candidate.method: candidate.code for candidate in solve_and_verify(text).guarantee.candidates}
    assert codes["gamma-poisson-mixture"] == "work-limit"
    with pytest.raises(Refusal, match=r"Remove `method`: tuned-mixture applies"):
        solve_and_verify(text + "\nmethod: gamma-poisson-mixture")


def test_beta_binomial_mixture_is_accurate_for_rare_increments():
    # For rare positive increments it tends to a Poisson mixture with nearly the same weights.
    text = "increments: {range: [-1e-7, 1]}\nfocus: [300, 500]\nreport_at: [5e9]\nmethod: "
    beta, gamma = (solve_and_verify(f"{text}{name}-mixture").guarantee for name in ("beta-binomial", "gamma-poisson"))
    assert abs(beta.boundary[0].threshold / gamma.boundary[0].threshold - 1) < Fraction(1, 100)


def test_unreachable_variances_do_not_affect_ranking():
    text = "increments: {range: [-1, 1]}\nfocus: [0.01, 1000]"
    assert solve_and_verify(text).guarantee.method != "budget-table"


EXPOSURE_SPEC = """
variables: {Y: {distribution: poisson(2 * E)}, E: {range: [0, 5], predictable: true}}
increments: {formula: 3 * (Y - 2 * E)}
"""


def compute_poisson_crossing(mean, level):
    """Return the probability that a centred unit-rate Poisson process exceeds `level` by time `mean`."""
    surviving_masses, time, count = [mpmath.mpf(1)], 0, int(level) + 1
    while time < mean:
        # Until the time `count - level`, reaching `count` is a crossing.
        duration = min(count - level, mean) - time
        masses = [
            mpmath.exp(-duration) * duration**arrival_count / mpmath.factorial(arrival_count)
            for arrival_count in range(count)
        ]
        surviving_masses = [
            mpmath.fdot(surviving_masses, masses[total::-1][: len(surviving_masses)]) for total in range(count)
        ]
        time, count = time + duration, count + 1
    return 1 - sum(surviving_masses)


def test_poisson_threshold_with_predictable_exposure_is_nearly_exact():
    certificate = solve_and_verify(EXPOSURE_SPEC + "variance_budget: 180")
    level = float(certificate.guarantee.threshold) / 3
    assert compute_poisson_crossing(20, level) <= 0.05 < compute_poisson_crossing(20, level / 1.2)
    assert "reduction of Poisson increments" in render_derivation(certificate)


def test_poisson_boundary_matches_bounded_increments():
    focus = "focus: [10, 1000]"
    counts, bounded = (
        solve_and_verify(EXPOSURE_SPEC + focus),
        solve_and_verify("increments: {range: [-inf, 3]}\n" + focus),
    )
    assert counts.guarantee.boundary == bounded.guarantee.boundary
    assert "reduction of Poisson increments" in render_derivation(counts)
    assert "reduction of Poisson increments" not in render_derivation(bounded)


@pytest.mark.parametrize(
    ("other_variables", "formula", "jump"),
    [
        ("Z: {distribution: poisson(1), independent: true}", "Y - 2 * Z + 1", 2),
        ("W: {range: [-4, 1], predictable: true}", "W * (Y - 1)", 4),
        ("W: {range: [0, inf], predictable: true}", "W * (Y - 1)", None),
        ("Z: {distribution: poisson(1)}", "Y + Z - 2", None),
        ("Z: {distribution: exponential(1), independent: true}", "Y - Z", None),
        ("Z: {distribution: bernoulli(0.5), independent: true}", "Z * (Y - 1)", None),
        ("Z: {rule: Y^2}", "Z - 2", None),
    ],
)
def test_max_jump_requires_linear_formula_in_independent_poisson_variables(other_variables, formula, jump):
    variables = f"variables: {{Y: {{distribution: poisson(1)}}, {other_variables}}}"
    text = f"{variables}\nincrements: {{formula: {formula}}}\nvariance_budget: 9\ndelta: 0.05"
    assert api.check(api.parse(text)).setting.blocks[0].step.max_jump == jump


def test_unbounded_candidate_distributions_use_chernoff_bound():
    text = """
variables: {Y: {distribution: exponential(1)}, W: {values: [1, 3], predictable: true}}
increments: {formula: W * (Y - 1)}
horizon: 10
"""
    # At the best rate, the larger weight gives exp(-10 (u - ln(1 + u))) at the level 30 u.
    expected_ratio = mpmath.findroot(lambda u: 10 * (u - mpmath.log1p(u)) - mpmath.log(20), 1)
    assert float(solve_and_verify(text).guarantee.threshold) == pytest.approx(30 * float(expected_ratio), rel=1e-8)
