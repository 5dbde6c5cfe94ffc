"""The numbers that margin derivations print, against references computed from the mathematics."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from pytest import approx
from scipy import stats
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
    render_result,
)
from tests.derivation_text.printed import assert_prints, read_number


def compute_binary_kl(q, p):
    return rel_entr(q, p) + rel_entr(1 - q, 1 - p)


def compute_failure_counts(n, mean, radius):
    """Return the largest count that is too low and the smallest that is too high."""
    return math.ceil(n * (mean - radius)) - 1, math.floor(n * (mean + radius)) + 1


def compute_worst_binomial_error(n, radius):
    """The supremum is approached from the right of a mean at which a count becomes too low."""
    means = [Fraction(j, n) + radius + Fraction(1, 10**15) for j in range(n)]
    counts = {float(mean): compute_failure_counts(n, mean, radius) for mean in means if mean < 1}
    low, high = np.array(list(counts.values())).T
    return max(stats.binom.cdf(low, n, list(counts)) + stats.binom.sf(high - 1, n, list(counts)))


def test_binomial_prints_worst_mean_and_tails():
    text, guarantee = render_plan(BINARY + IID + "epsilon: 0.2\n", "binomial", horizon=None)
    n, radius = guarantee.horizon, Fraction(1, 5)
    assert_prints(text, n, after="n =")
    assert_prints(text, math.floor(2 * n * radius) + 1, after="⌊2nt⌋ + 1 =")
    mean = read_number(text, "μ =")
    low, high = compute_failure_counts(n, mean + Fraction(1, 10**15), radius)
    error = stats.binom.cdf(low, n, float(mean)) + stats.binom.sf(high - 1, n, float(mean))
    assert error == approx(compute_worst_binomial_error(n, radius))
    assert_prints(text, error, after=f"ℙ(Z ≤ {low}) + ℙ(Z ≥ {high}) ≤")


def test_binomial_prints_sizes_from_which_margin_holds():
    text, _ = render_plan(BINARY + IID + "epsilon: 0.2\n", "binomial", horizon=None)
    sizes = range(5, 60)
    last_normal_failure = max(n for n in sizes if 2 * stats.norm.sf(2 * (n / 5 - 1) / n**0.5) > 0.05)
    last_exact_failure = max(n for n in sizes if compute_worst_binomial_error(n, Fraction(1, 5)) > 0.05)
    step = find_step(text, "Q(2(nt − 1)/√n)")
    assert_prints(step, last_normal_failure + 1, after="n =")
    assert_prints(step, last_exact_failure + 1)


def test_hypergeometric_prints_worst_population_and_tails():
    text, guarantee = render_plan(BINARY + POPULATION, "hypergeometric")

    def compute_error(one_count):
        low, high = compute_failure_counts(60, Fraction(one_count, 200), guarantee.epsilon)
        return stats.hypergeom.cdf(low, 200, one_count, 60) + stats.hypergeom.sf(high - 1, 200, one_count, 60)

    mean = read_number(text, "μ =")
    low, high = compute_failure_counts(60, mean, guarantee.epsilon)
    max_error = max(map(compute_error, range(201)))
    assert compute_error(int(200 * mean)) == approx(max_error)
    assert_prints(text, max_error, after=f"ℙ(Z ≤ {low}) + ℙ(Z ≥ {high}) ≤")
    assert_prints(find_step(text, "K = Nμ"), 200, after="N =")


def test_zubkov_serov_prints_normal_quantile_and_tail():
    text, guarantee = render_plan(BINARY + IID, "zubkov-serov")
    z = 2 * (60 * float(guarantee.epsilon) - 1) / math.sqrt(60)
    assert_prints(text, z, after="2(nt − 1)/√n =")
    assert_prints(find_step(text, "2(nt − 1)/√n ="), stats.norm.sf(z))


@pytest.mark.parametrize("n", [60, 150])  # one size for each branch of the minimum
def test_serfling_prints_population_correction_and_bound(n):
    text, guarantee = render_plan(BOUNDED + POPULATION, "serfling", horizon=n)
    t, correction = guarantee.epsilon / 4, min(1 - (n - 1) / 200, (1 - n / 200) * (1 + 1 / n))
    assert_prints(text, 4, after="w =")
    assert_prints(text, t, after="ε/w =")
    assert_prints(text, correction, after="(1 + 1/n)) =")
    assert_prints(text, math.exp(-2 * n * t**2 / correction), after="e^(−2nt^2/ρ) ≤")


def test_berry_esseen_prints_bound_for_every_variance():
    text, guarantee = render_plan(BOUNDED + IID, "berry-esseen", horizon=2000)
    n, t, split = 2000, float(guarantee.epsilon / 4), float(read_number(text, "s_0 ="))
    assert_prints(text, 0.33554, after="C =")  # Shevtsova (2011)
    assert_prints(text, 0.415, after="c =")
    assert_prints(text, 0.25, after="s ≤")
    assert_prints(text, math.exp(-n * t**2 / (2 * split + 2 * t / 3)), after="2t/3)) ≤")
    rows = read_rows(text, 3)
    assert (rows[0][0], rows[-1][1]) == (split, 0.25)
    assert all(row[1] == next_row[0] for row, next_row in pairwise(rows))
    for low, high, bound in rows:
        normal_tail = stats.norm.sf(t * math.sqrt(n / high))
        assert bound == approx(normal_tail + 0.33554 * (math.sqrt(1 / low - 3) + 0.415) / n**0.5, rel=1e-5)


def test_cells_print_relative_entropy_bound_of_each_side():
    text, guarantee = render_plan(BOUNDED + IID, "hoeffding-kl")
    assert_prints(text, 60 * guarantee.epsilon, after="nε =")
    assert_prints(text, 4, after="w =")
    rows = read_rows(text, 4)
    for low, high, *bounds in rows:
        width = 1 - low + high
        for bound, mean in zip(bounds, ((1 - low) / width, high / width), strict=True):
            divergence = compute_binary_kl(mean + float(guarantee.epsilon) / (4 * width), mean)
            assert bound == approx(math.exp(-60 * divergence), rel=1e-8)
    assert sum(rows[0][2:]) == max(sum(row[2:]) for row in rows) == approx(0.05, rel=1e-6)
    line_after_table = text.split(" | ")[-1].splitlines()[1]
    assert_prints(line_after_table, sum(rows[0][2:]), rel=1e-8)


def test_finite_class_prints_union_bound_and_excess_risk():
    text, guarantee = render_plan(BOUNDED + IID + "hypotheses: {count: 5}\n", "hoeffding")
    assert_prints(find_step(text, "M = 5"), 5 * math.exp(-2 * 60 * (guarantee.epsilon / 4) ** 2))
    assert_prints(text, 4, after="R =")
    assert_prints(text, 4 * math.sqrt(2 * math.log(4 / 0.05) / 60), after="(R/δ)/n) ≤")
    assert_prints(text, 2 * guarantee.epsilon, after="2ε =")
    assert_prints(text, 4 * (1 - (0.05 / 5) ** (1 / 60)), after="(δ/M)^(1/n)) ≤")


def test_vc_prints_growth_function_and_bound():
    text, guarantee = render_plan(BINARY + IID + "hypotheses: {vc_dimension: 3}\n", "vc", horizon=2000)
    n, m, t = 2000, int(read_number(text, "m =")), guarantee.epsilon
    growth = Fraction(math.comb(n + m, 3) * (n + m - 2), n + m - 5)
    assert growth >= sum(math.comb(n + m, size) for size in range(4))
    assert_prints(text, 3, after="d =")
    assert_prints(text, math.log(growth), after="ln G ≤")
    bound = 2 * growth * math.exp(-2 * n * (m * t - 1) ** 2 / ((n + m) * (m + 1)))
    assert_prints(find_step(text, "(mt − 1)^2"), bound)


@pytest.mark.parametrize(
    ("fragment", "method", "width", "complexity"),
    [
        (BOUNDED + "hypotheses: {rademacher: 0.03}\n", "rademacher", 4, 0.03),
        (
            BINARY + "hypotheses: {linear: {radius: 2, norm: 3, margin: 1.5}}\nside: upper\n",
            "linear-margin",
            1,
            2 * 3 / (1.5 * math.sqrt(2000)),
        ),
    ],
    ids=["rademacher", "linear-margin"],
)
def test_rademacher_prints_complexity_and_bound(fragment, method, width, complexity):
    text, guarantee = render_plan(fragment + IID, method, horizon=2000)
    assert_prints(text, complexity, after="(h) ≤")
    step = find_step(text, "ℙ(F > ε)")
    assert_prints(step, width, after="w =")
    assert_prints(step, math.exp(-2 * 2000 * ((guarantee.epsilon - 2 * complexity) / width) ** 2))
    if method == "linear-margin":
        for symbol, value in {"r =": 2, "Λ =": 3, "γ =": 1.5}.items():
            assert_prints(text, value, after=symbol)


def test_anytime_margin_prints_variance_increment_and_radius():
    fragment = BOUNDED + IID + "looks: continuous\nreport_at: [100]\n"
    text, _ = render_plan(fragment, "normal-mixture", horizon="unlimited")
    variance, precision = 100 * 4**2 / 4, float(read_number(text, "ρ ="))
    boundary = math.sqrt((variance + precision) * math.log((variance + precision) / (precision * 0.05**2)))
    step = find_step(text, "u(4 · k)/k")
    assert_prints(step, 100, after="k =")
    assert_prints(step, boundary / 100, rel=1e-8)


def test_scores_print_centre_range_and_variance():
    text, _ = render_plan(build_comparison("range: [2, 6]", "measure: difference"), "hoeffding")
    expected_values = {"c =": 4, "p =": 0.4, "h =": 2, "h/p =": 5, "(p(1 − p)) =": Fraction(400, 24)}
    for symbol, value in expected_values.items():
        assert_prints(text, value, after=symbol)


@pytest.mark.parametrize("horizon", [60, "data"])
def test_result_prints_average_radius_and_limits(horizon):
    values = 2 + np.arange(60) % 7 / 2
    [row] = read_rows(render_result(BOUNDED + IID, "hoeffding", values, horizon), 6)
    average, radius = values.mean(), 4 * math.sqrt(math.log(2 / 0.05) / (2 * 60))
    assert row == approx([60, average, radius, average - radius, average + radius], rel=1e-8)
    assert row[3] <= average - radius < average + radius <= row[4]


def test_result_prints_first_crossing():
    fragment = "variables: {x: {distribution: bernoulli(0.25)}}\nincrements: {formula: x - 0.25}\n"
    values = np.arange(60) % 2
    text = render_result(fragment + "looks: continuous\n", "hoeffding", {"x": values})
    threshold, sums = math.sqrt(60 * math.log(2 / 0.05) / 2), np.cumsum(values - 0.25)
    index = int(np.argmax(sums > threshold))
    step = [line for line in text.splitlines() if "S_k =" in line][-1]
    assert_prints(step, index + 1, after="k =")
    assert_prints(step, sums[index], after="S_k =")
    assert_prints(step, (index + 1) * 0.25 * 0.75, after="V_k =")
    assert_prints(step, threshold, rel=1e-8)
