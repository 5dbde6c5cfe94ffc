"""The numbers that the derivations of hypothesis tests print, against independent references."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats
from scipy.special import rel_entr

from tests.derivation_text.mean_cases import (
    BINARY,
    BOUNDED,
    IID,
    POPULATION,
    build_comparison,
    find_step,
    read_rows,
    render_plan,
)
from tests.derivation_text.printed import assert_prints, read_number

RATE_CLAIM = "claim: {below: 0.3}\nexpected: 0.1\n"
MEAN_CLAIM = "claim: {below: 4}\nexpected: 2.8\n"  # 0.5 and 0.2 after rescaling to [0, 1]
LOOKS = (20, 40, 60)
SEQUENTIAL = BINARY + IID + RATE_CLAIM + f"looks: {list(LOOKS)}\n"
COUNTS = np.arange(61)


def compute_critical_value(distribution, alpha=0.05):
    """Return the largest count whose lower tail is at most `alpha`, or -1."""
    return int(np.sum(distribution.cdf(COUNTS) <= alpha)) - 1


def compute_pass_probabilities(critical_values, rate):
    """Return the probability of a first pass at each of `LOOKS`."""
    masses, probabilities = np.ones(1), []
    for size, critical_value in zip(np.diff(LOOKS, prepend=0), critical_values, strict=True):
        masses = np.convolve(masses, stats.binom.pmf(np.arange(size + 1), size, rate))
        probabilities.append(masses[: critical_value + 1].sum())
        masses[: critical_value + 1] = 0
    return np.array(probabilities)


def assert_prints_operating_characteristics(text, critical_values):
    prose = "\n".join(line for line in text.splitlines() if " | " not in line)
    assert_prints(prose, compute_pass_probabilities(critical_values, 0.3).sum(), rel=1e-9)
    probabilities = compute_pass_probabilities(critical_values, 0.1)
    step = find_step(text, "r = 0.1")
    assert_prints(step, probabilities.sum(), rel=1e-9)
    assert_prints(step, probabilities @ LOOKS + (1 - probabilities.sum()) * 60)


def assert_prints_bentkus_power(text, threshold):
    masses = stats.binom.pmf(COUNTS, 60, 0.2)
    bounds = (masses @ np.maximum(COUNTS - h, 0) / (threshold - h) for h in range(math.ceil(threshold)))
    assert_prints(find_step(text, "(B′ − h)_+"), 1 - min(bounds), rel=1e-9)


@pytest.mark.parametrize(
    ("sampling", "method", "null", "alternative"),
    [
        (IID, "binomial", stats.binom(60, 0.3), stats.binom(60, 0.1)),
        (POPULATION, "hypergeometric", stats.hypergeom(200, 60, 60), stats.hypergeom(200, 20, 60)),
    ],
    ids=["binomial", "hypergeometric"],
)
def test_exact_test_prints_critical_value_error_and_power(sampling, method, null, alternative):
    text, _ = render_plan(BINARY + sampling + RATE_CLAIM, method)
    critical_value = compute_critical_value(null)
    assert_prints(text, 0.3, after="θ_0 =")
    assert_prints(text, 0.05, after="α = δ =")
    assert_prints(text, critical_value, after="T_n ≤ c =")
    assert_prints(find_step(text, "T_n ≤ c ="), null.cdf(critical_value))
    assert_prints(text, alternative.cdf(critical_value), after=f"P(T_n ≤ {critical_value}) ≥")


def test_population_test_prints_null_count_rounded_up():
    text, _ = render_plan(BINARY + POPULATION + "claim: {below: 0.3333}\n", "hypergeometric")
    assert_prints(find_step(text, "⌈Nθ_0⌉"), math.ceil(200 * 0.3333))


def test_groups_print_bonferroni_level():
    groups = "groups: {column: site, values: [north, south, east, west]}\n"
    text, _ = render_plan(BINARY + IID + RATE_CLAIM + groups, "binomial")
    assert_prints(text, Fraction(1, 80), after="δ/4 =")
    assert_prints(text, compute_critical_value(stats.binom(60, 0.3), 0.0125), after="T_n ≤ c =")


def test_solved_size_prints_sizes_from_which_power_holds():
    text, _ = render_plan(BINARY + IID + RATE_CLAIM + "power: 0.8\n", "binomial", horizon=None)
    sizes = np.arange(1, 120)
    critical_values = np.sum(stats.binom.cdf(COUNTS[:, None], sizes, 0.3) <= 0.05, axis=0) - 1
    has_power = stats.binom.cdf(critical_values, sizes, 0.1) >= 0.8
    assert_prints(find_step(text, "T_n ≤ c ="), int(sizes[has_power][0]), after="n =")
    hoeffding_size = ((math.sqrt(math.log(20) / 2) + math.sqrt(math.log(5) / 2)) / 0.2) ** 2
    step = find_step(text, "n(u − v)")
    assert_prints(step, 0.3, after="u =")
    assert_prints(step, 0.1, after="v =")
    assert_prints(step, math.ceil(hoeffding_size), after="n =")
    assert_prints(step, int(sizes[~has_power][-1]) + 1)


@pytest.mark.parametrize(
    ("sampling", "null"),
    [(IID, stats.binom(60, 0.5)), (POPULATION, stats.hypergeom(200, 100, 60))],
    ids=["iid", "without-replacement"],
)
def test_bentkus_prints_hinge_expectation_and_bound(sampling, null):
    text, _ = render_plan(BOUNDED + sampling + MEAN_CLAIM, "bentkus")
    assert_prints(text, 0.5, after="θ_0 =")
    step = find_step(text, "(h − j)P(B = j)")
    threshold, hinge = float(read_number(step, "s =")), float(read_number(step, "h ="))
    expectation = null.pmf(COUNTS) @ np.maximum(hinge - COUNTS, 0)
    assert_prints(step, expectation)
    assert_prints(step, expectation / (hinge - threshold), rel=1e-8)
    assert 0.04999 < expectation / (hinge - threshold) <= 0.05
    if sampling == IID:
        assert_prints_bentkus_power(text, threshold)


@pytest.mark.parametrize("method", ["hoeffding", "hoeffding-kl"])
def test_exponential_test_prints_threshold_bound_and_power(method):
    text, _ = render_plan(BOUNDED + IID + MEAN_CLAIM, method)
    step = find_step(text, "q = s/n")
    threshold = float(read_number(step.split("q = s/n")[1], "s ="))
    q = threshold / 60
    exponent = 2 * (0.5 - q) ** 2 if method == "hoeffding" else rel_entr(q, 0.5) + rel_entr(1 - q, 0.5)
    assert math.exp(-60 * exponent) == approx(0.05, rel=1e-6)
    assert_prints(step, math.exp(-60 * exponent), rel=2e-8)
    assert_prints_bentkus_power(text, threshold)


def test_gaffke_test_prints_binomial_critical_value():
    text, _ = render_plan(BOUNDED + IID + MEAN_CLAIM, "gaffke")
    critical_value = compute_critical_value(stats.binom(60, 0.5))
    assert_prints(text, critical_value, after="c =")
    assert_prints(text, stats.binom.cdf(critical_value, 60, 0.5), after="^(n − j) ≤")
    assert_prints(text, stats.binom.cdf(critical_value, 60, 0.2), after=f"P(T_n ≤ {critical_value}) ≥")


def test_interval_test_prints_level_and_null_value():
    text, _ = render_plan(BOUNDED + IID + "claim: {below: 4.25}\n", "frozen-interval")
    assert_prints(find_step(text, "δ = 0.05"), 4.25)


def test_margin_test_prints_both_margins():
    text, guarantee = render_plan(BOUNDED + IID + MEAN_CLAIM, "chebyshev")
    radius = math.sqrt(4 / (60 * 0.05))
    lines = text.splitlines()
    second_step = next(line for line in lines if re.search(r"(?<![\d.])2\.8\b", line))
    first_step = lines[lines.index(second_step) - 1]
    assert_prints(first_step, radius, after="ε =")
    assert_prints(first_step, 4)
    assert_prints(second_step, 4 - radius - 2.8, rel=1e-6)
    assert_prints(second_step, 1 - guarantee.power, rel=1e-8)


def test_stopping_table_prints_cumulative_error():
    text, _ = render_plan(SEQUENTIAL, "stopping-table")
    looks, critical_values, errors = zip(*[row for row in read_rows(text, 3) if row[0] in LOOKS], strict=True)
    critical_values = list(map(int, critical_values))
    assert looks == LOOKS
    assert errors == approx(np.cumsum(compute_pass_probabilities(critical_values, 0.3)), rel=1e-9)
    assert_prints_operating_characteristics(text, critical_values)


@pytest.mark.parametrize("method", ["sprt", "likelihood-mixture"])
def test_likelihood_test_prints_operating_characteristics(method):
    text, _ = render_plan(SEQUENTIAL, method)
    weight = 1 if method == "sprt" else float(read_number(text, "w ="))

    def compute_e_value(size, count):
        def compute_ratio(rate):
            return (rate / 0.3) ** count * ((1 - rate) / 0.7) ** (size - count)

        return weight * compute_ratio(0.1) + (1 - weight) * integrate.quad(compute_ratio, 0, 0.3)[0] / 0.3

    critical_values = [sum(compute_e_value(size, count) >= 20 for count in range(size)) - 1 for size in LOOKS]
    find_step(text, "L_k(0.1)")
    assert_prints_operating_characteristics(text, critical_values)


def assert_prints_conditional_test(text, compute_null_rate, alpha, treated_rate):
    """`compute_null_rate` maps an event count to the least null probability of a control event."""
    critical_values = np.array(
        [compute_critical_value(stats.binom(count, compute_null_rate(count)), alpha) for count in COUNTS]
    )
    for event_count, min_treated_count in read_rows(text, 2):
        assert min_treated_count == event_count - critical_values[int(event_count)]
    event_rate = 0.4 * treated_rate + 0.6 * 0.2
    control_share = 0.6 * 0.2 / event_rate
    power = stats.binom.pmf(COUNTS, 60, event_rate) @ stats.binom.cdf(critical_values, COUNTS, control_share)
    step = find_step(text, "[m_1, m_2]")
    assert_prints(step, event_rate)
    assert_prints(step, control_share)
    assert_prints(step, power, rel=1e-6)


def test_ratio_test_prints_conditional_critical_values():
    arms = build_comparison("values: [0, 1]", "measure: ratio, baseline: 0.2")
    text, _ = render_plan(arms + "claim: {above: 1.2}\nexpected: 3\n", "binomial")
    null_rate = 0.6 / (0.6 + 0.4 * 1.2)
    assert_prints(text, 0.4, after="π =")
    assert_prints(text, null_rate, after="θ_0 =")
    assert_prints_conditional_test(text, lambda _: null_rate, 0.05, treated_rate=0.6)


def test_difference_test_prints_conditional_critical_values():
    arms = build_comparison("values: [0, 1]", "measure: difference, baseline: 0.2")
    text, _ = render_plan(arms + "claim: {above: 0.05}\nexpected: 0.5\n", "binomial")
    gamma = float(read_number(text, "γ ="))
    assert_prints(text, 0.6, after="s =")
    assert_prints(text, -0.05, after="d =")
    assert_prints(find_step(text, "γ ="), 0.05 - gamma, after="α =")

    def compute_null_rate(event_count):
        root = math.sqrt(event_count - math.log(gamma) / 6) - math.sqrt(-math.log(gamma) / 2)
        return max(0.6 - 0.6 * 0.4 * 0.05 * 60 / root**2, 0) if root > 0 else 0

    assert_prints_conditional_test(text, compute_null_rate, 0.05 - gamma, treated_rate=0.7)
