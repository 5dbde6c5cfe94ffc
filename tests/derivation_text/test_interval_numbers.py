"""The numbers that interval derivations print, against references computed from the mathematics."""

import math
import re
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import logsumexp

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

ALPHA, LOG_THRESHOLD = 0.025, math.log(40)
INDICATORS = (np.arange(60) % 4 == 0).astype(float)
UNIT_VALUES = np.arange(60) % 7 / 8
IS_TREATED = np.arange(60) % 5 < 2
ARM_DATA = {"y": 2 + 4 * UNIT_VALUES, "a": IS_TREATED.astype(int)}
DIFFERENCE = build_comparison("range: [2, 6]", "measure: difference")
SCORE_WEIGHTS = 0.2 * np.where(IS_TREATED, 1 / 0.4, -1 / 0.6)


def read_limits(text, evidence_count, values=UNIT_VALUES, low=2, width=4):
    """Check the columns that all methods share. Return (values, evidence, limit) for each side."""
    rows = [row for row in read_rows(text, evidence_count + 5) if row[0] == len(values)]
    sides = []
    for row, is_upper in zip(rows, (False, True), strict=True):
        _, total, *evidence, limit, result = row
        side_values = 1 - values if is_upper else values
        assert total == approx(side_values.sum(), rel=1e-9)
        assert result == approx(low + width * (1 - limit if is_upper else limit), abs=1e-9 * width)
        sides.append((side_values, evidence, limit))
    assert_prints(text, ALPHA, after="α =")
    return sides


def render_bounded_result(method, sampling=IID):
    return render_result(BOUNDED + sampling, method, 2 + 4 * UNIT_VALUES)


def assert_log_wealth_at_threshold(log_wealth, evidence):
    assert LOG_THRESHOLD <= log_wealth < LOG_THRESHOLD + 1e-6
    assert evidence == approx([LOG_THRESHOLD] * 2, rel=1e-8)


def compute_dirichlet_cdf(values, level):
    """Return P(sum of W_i x_i < level), with x_0 = 0, as a divided difference with separated knots."""
    with mpmath.workdps(1200):
        knots = [mpmath.mpf(x) + index * mpmath.mpf(10) ** -16 for index, x in enumerate([0, *values])]
        terms = (
            (level - knot) ** len(values) / mpmath.fprod(other - knot for other in knots if other != knot)
            for knot in knots
            if knot < level
        )
        return float(mpmath.fsum(terms))


def compute_shifted_scores(centre, sign):
    """Return the scores minus their least possible value, and that value. `sign` is -1 when mirrored."""
    min_score = min(0.5 + sign * (y - centre) * weight for y in (0, 1) for weight in set(SCORE_WEIGHTS))
    return 0.5 + sign * (UNIT_VALUES - centre) * SCORE_WEIGHTS - min_score, min_score


def read_difference_limits(text):
    assert_prints(text, 0.4, after="p =")
    find_step(text, "20μ − 10")
    scores = 0.5 + (UNIT_VALUES - UNIT_VALUES.mean()) * SCORE_WEIGHTS
    return zip((1, -1), read_limits(text, 2, scores, low=-10, width=20), strict=True)


def test_clopper_pearson_prints_beta_quantile_and_tail():
    text = render_result(BINARY + IID, "clopper-pearson", INDICATORS)
    for values, [tail], limit in read_limits(text, 1, INDICATORS, low=0, width=1):
        quantile = stats.beta.ppf(ALPHA, values.sum(), 61 - values.sum())
        assert quantile - 1e-9 < limit <= quantile
        assert tail == approx(stats.binom.sf(values.sum() - 1, 60, limit), rel=1e-7)


def test_hypergeometric_interval_prints_least_count_and_tail():
    text = render_result(BINARY + POPULATION, "hypergeometric-interval", INDICATORS)
    assert_prints(text, 200, after="N =")
    for values, [tail], limit in read_limits(text, 1, INDICATORS, low=0, width=1):
        tails = stats.hypergeom.sf(values.sum() - 1, 200, np.arange(201), 60)
        min_count = np.argmax(tails > ALPHA)
        assert (limit, tail) == approx((min_count / 200, tails[min_count - 1]), rel=1e-9)


def test_gaffke_prints_dirichlet_quantile():
    text = render_bounded_result("gaffke")
    find_step(text, "(X_i − 2)/4")
    for values, [bound], limit in read_limits(text, 1):
        assert ALPHA * 0.999 < compute_dirichlet_cdf(values, limit) <= bound <= ALPHA


def test_empirical_bernstein_prints_sums_at_best_step():
    text = render_bounded_result("empirical-bernstein")
    order = np.argsort(np.arange(60) * 2654435769 % 2**32)
    steps = np.arange(1, 61)
    for values, [step, *sums], limit in read_limits(text, 4):
        values = values[order]
        centres = (0.5 + np.cumsum(values)) / (steps + 1)
        variances = (0.25 + np.cumsum((values - centres) ** 2)) / (steps + 1)
        rates = np.minimum(0.5, np.sqrt(2 * LOG_THRESHOLD / (60 * np.append(0.25, variances[:-1]))))
        penalties = (values - np.append(0.5, centres[:-1])) ** 2 * (-np.log1p(-rates) - rates)
        expected_sums = np.cumsum([rates * values, penalties, rates], axis=1)
        limits = (expected_sums[0] - expected_sums[1] - LOG_THRESHOLD) / expected_sums[2]
        assert step == limits.argmax() + 1
        assert sums == approx(expected_sums[:, limits.argmax()], rel=1e-5)
        assert limits.max() - 1e-9 < limit <= limits.max()


def test_betting_prints_step_at_which_wealth_reaches_threshold():
    text = render_bounded_result("betting")
    assert_prints(text, 1.25, after="T =")
    assert_prints(text, 0.99, after="s = min")
    prior = float(read_number(text, "Z^2/t +"))
    order = np.argsort(np.arange(60) * 2654435769 % 2**32)

    def find_rejection_step(values, mean):
        log_wealth, block_end = 0, 0
        for t, value in enumerate(values):
            if t == block_end:
                block_end += max(1, int(min(t / 2, (60 - t) / 8, 60 / 20)))
                total, squares = values[:t].sum(), values[:t] @ values[:t]
                dispersion = (squares - total**2 / t + prior) / (total - total**2 / t + prior) if t else 1
                ratio = 2 * (LOG_THRESHOLD - log_wealth) / (dispersion * 1.25 * (60 - t))
                stake = min(0.99, math.sqrt(ratio * mean / (1 - mean)))
            log_wealth += math.log(1 - stake + stake * value / mean)
            if log_wealth >= LOG_THRESHOLD:
                return t + 1
        return None

    for values, [step], limit in read_limits(text, 1):
        assert find_rejection_step(values[order], limit) == step
        assert find_rejection_step(values[order], limit + 1e-6) is None


def test_betting_mixture_prints_bets_that_reproduce_limit():
    text = render_bounded_result("betting-mixture")
    sizes, weights = np.array(read_rows(text, find_step(text, "T_j |").count("|") + 1))
    assert weights.sum() <= 1
    tilts = np.expm1(np.minimum(14, np.sqrt(8 * LOG_THRESHOLD / sizes)))
    for values, evidence, limit in read_limits(text, 2):
        log_wealths = np.log1p(np.outer(tilts, values)).sum(axis=1) - 60 * np.log1p(tilts * limit)
        assert_log_wealth_at_threshold(logsumexp(log_wealths, b=weights), evidence)


@pytest.mark.parametrize("sampling", [IID, POPULATION], ids=["iid", "without-replacement"])
def test_symmetric_betting_prints_bets_that_reproduce_limit(sampling):
    text = render_bounded_result("symmetric-betting", sampling)
    dispersions, weights = np.array(read_rows(text, 5))
    assert weights.sum() <= 1
    max_stake = float(read_number(text, "s_(ij) ="))
    blocks, start = [], 0  # of zero-based draw indices
    while start < 60:
        blocks.append(np.arange(start, min(start + (200 - start) // 5, 60)))
        start += len(blocks[-1])
    information = sum(len(block) / np.mean(200 - block) ** 2 for block in blocks)
    for values, evidence, limit in read_limits(text, 2):
        log_wealths = np.zeros(len(weights))
        for block in blocks:
            size, means = 60, limit
            if sampling == POPULATION:
                size = information * np.mean(200 - block) ** 2
                earlier_totals = np.outer(values.sum() - values, block) / 59
                means = np.mean((200 * limit - earlier_totals) / (200 - block), axis=1)
            stakes = max_stake * np.tanh(np.sqrt(2 * LOG_THRESHOLD * limit / (1 - limit) / size / dispersions))
            log_wealths += len(block) * np.log1p(np.outer(stakes, values / means - 1)).mean(axis=1)
        assert_log_wealth_at_threshold(logsumexp(log_wealths, b=weights), evidence)


def test_gaffke_difference_prints_centre_and_dirichlet_quantile():
    text = render_result(DIFFERENCE, "gaffke-difference", ARM_DATA)
    score_share, centre_share = Fraction(24, 25), Fraction(1, 50)
    assert_prints(find_step(text, "ℓ_(c^∗) > μ"), score_share)
    assert_prints(find_step(text, "ℓ ≤ ℓ_(c^∗)"), centre_share)
    grid_size = 2 * math.isqrt(60) + 2
    lower_centres = 2 * (np.arange(grid_size // 2 + 1) / grid_size) ** 2
    for sign, (_, [centre, bound], limit) in read_difference_limits(text):
        assert min(centre, 1 - centre) in lower_centres
        scores, min_score = compute_shifted_scores(centre, sign)
        alpha = ALPHA * score_share
        assert alpha * 0.999 < compute_dirichlet_cdf(scores, limit - min_score) <= bound <= alpha


def test_score_mixture_prints_bets_that_reproduce_limit():
    text = render_result(DIFFERENCE, "score-mixture", ARM_DATA)
    step = find_step(text, "(c, σ)")
    bets = [tuple(map(float, pair)) for pair in re.findall(r"\(([\d.]+), ([\d.]+)\)", step)]
    assert_prints(step, Fraction(1, len(bets)))
    min_offset = float(read_number(step, "− h,"))
    for sign, (_, evidence, limit) in read_difference_limits(text):
        log_wealths = []
        for centre, deviation in bets:
            scores, min_score = compute_shifted_scores(centre, sign)
            scale = deviation * math.sqrt(60 * 0.4 / (8 * 0.6 * LOG_THRESHOLD))
            offset = max(scale - (0.5 - min_score), min_offset * (0.5 - min_score))
            log_wealths.append(np.log((offset + scores) / (offset + max(limit - min_score, 0))).sum())
        assert_log_wealth_at_threshold(logsumexp(log_wealths, b=1 / len(bets)), evidence)


def test_ratio_prints_odds_factor_and_limits():
    data = {"y": np.ones(60), "a": INDICATORS}
    text = render_result(build_comparison("values: [0, 1]", "measure: ratio"), "clopper-pearson", data)
    assert_prints(text, Fraction(6, 4), after="μ/(1 − μ) =")
    means = stats.beta.ppf(ALPHA, 15, 46), stats.beta.isf(ALPHA, 16, 45)
    assert [row[-1] for row in read_rows(text, 6)] == approx([1.5 * mean / (1 - mean) for mean in means])


def test_sequential_difference_prints_score_range():
    text, _ = render_plan(DIFFERENCE, "betting")
    assert_prints(text, 4 / 0.4, after="|X_i| ≤")
    find_step(text, "(X_i + 10)/20")
