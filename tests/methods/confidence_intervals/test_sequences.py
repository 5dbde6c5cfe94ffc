"""The time-uniform interval methods."""

import math
from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest

from tailcert.methods.confidence_intervals.procedure import Counts, Design
from tailcert.methods.confidence_intervals.wealth import WealthProcess
from tests.methods.confidence_intervals.helpers import build_procedure, compute_limit, find_exclusion

FOCUS = (Fraction(2), Fraction(200))
CONSTANT_MEAN_CASES = [
    ("betting", True),
    ("betting", False),
    ("empirical-bernstein", False),
    ("betting-mixture", True),
    ("betting-mixture", False),
]


def build_sequential_design(n, has_horizon, population=None):
    sampling = "without-replacement" if population else "same-mean"
    return Design(sampling, False, False, n if has_horizon else None, population, None if has_horizon else FOCUS)


def find_reference_exclusion(values, mean, delta, population=None):
    """Compute the bets that target a horizon from the certificate's formulas, one value at a time."""
    n, log_deficit, block_end = len(values), math.log(1 / delta), 0
    for t, value in enumerate(values):
        total, squares = sum(values[:t]), sum(x * x for x in values[:t])
        conditional_mean = (population * mean - total) / (population - t) if population else mean
        if value > 0 >= conditional_mean:
            return t + 1
        if t == block_end:
            block_end += max(1, min(t // 2, (n - t) // 8, n // 20))
            rho = (squares - total**2 / t + 0.1) / (total - total**2 / t + 0.1) if t else 1
            target_size = 1.25 * (n - t) * ((population - t) / (population - n + 1) if population else 1)
            stake = min(
                0.99, math.sqrt(2 * log_deficit / (rho * target_size) * conditional_mean / (1 - conditional_mean))
            )
        log_deficit -= math.log(1 - stake + stake * value / conditional_mean)
        if log_deficit <= 0:
            return t + 1
    return None


@pytest.mark.parametrize("population", [None, 400])
@pytest.mark.parametrize("seed", range(4))
def test_the_betting_limit_follows_the_stated_formulas(seed, population):
    values = np.random.default_rng(seed).beta(1 + seed, 2, 150).tolist()
    limit = float(compute_limit("betting", values, "1/20", build_sequential_design(150, True, population)))
    late_delta = 0.05 * 0.98  # the remainder is reserved for the first steps
    assert find_reference_exclusion(values, limit, late_delta, population)
    assert not find_reference_exclusion(values, limit + 1e-5, late_delta, population)


@pytest.mark.parametrize("population", [None, 30_000])
def test_betting_with_a_large_horizon_gives_an_early_limit(population):
    values, design = [0, 1] * 50, build_sequential_design(10_000, True, population)
    limit = compute_limit("betting", values, "1/40", design)
    # No valid limit is far above the exact binomial one, 0.398.
    assert 0.25 < limit < 0.398
    assert find_exclusion("betting", values, float(limit) - 1e-9, "1/40", design)
    assert not find_exclusion("betting", values, float(limit) + 1e-4, "1/40", design)


@pytest.mark.parametrize("population", [None, 130])
@pytest.mark.parametrize("has_horizon", [True, False])
def test_exclusion_step_is_monotone_in_the_mean(has_horizon, population):
    for seed in range(4):
        values = np.random.default_rng(seed).beta(0.3 + seed, 0.5, 60)
        design = build_sequential_design(60, has_horizon, population)
        steps = [find_exclusion("betting", values, m, "1/5", design) or 61 for m in np.linspace(0.01, 0.99, 60)]
        assert steps == sorted(steps)
        assert steps[0] < steps[-1] == 61


@pytest.mark.parametrize(("name", "has_horizon"), CONSTANT_MEAN_CASES)
def test_uniform_coverage_of_bernoulli_values_by_enumeration(name, has_horizon):
    n, delta = 8, Fraction(3, 10)
    paths = list(product((0, 1), repeat=n))
    for rate in (0.1, 0.4, 0.7):
        miss_probability = sum(
            rate ** sum(path) * (1 - rate) ** (n - sum(path))
            for path in paths
            if find_exclusion(name, path, rate, delta, build_sequential_design(n, has_horizon))
        )
        assert 0 < miss_probability <= delta or (miss_probability == 0 and name == "empirical-bernstein")


@pytest.mark.parametrize(("name", "has_horizon"), CONSTANT_MEAN_CASES[:3])
def test_every_order_of_a_small_population_is_covered(name, has_horizon):
    items, delta = (0, 0, 0, 0.25, 0.5, 1, 1, 1), Fraction(2, 5)
    draws = list(permutations(items, 4))
    design = build_sequential_design(4, has_horizon, len(items))
    is_miss = {draw: compute_limit(name, draw, delta, design) > Fraction(15, 32) for draw in set(draws)}
    assert sum(is_miss[draw] for draw in draws) <= delta * len(draws)


@pytest.mark.parametrize(("name", "has_horizon"), CONSTANT_MEAN_CASES)
def test_uniform_coverage_of_skewed_values_by_simulation(name, has_horizon):
    runs = np.random.default_rng(1).beta(0.2, 1.8, (300, 200))
    miss_count = sum(
        bool(find_exclusion(name, run, 0.1, "1/5", build_sequential_design(200, has_horizon))) for run in runs
    )
    assert miss_count <= 75  # the mean is at most 60, with a standard deviation of 7


def test_mixture_covers_a_history_dependent_mean():
    n, delta, design = 9, Fraction(3, 10), Design("drifting", True, False, 9)
    limits, miss_probability = {}, 0.0
    for path in product((0, 1), repeat=n):
        # After a 1 the mean drops, which keeps its average low while the wealth is high.
        means = [0.15 if step and path[step - 1] else 0.5 for step in range(n)]
        for k in range(1, n + 1):
            counts = Counts(k, sum(path[:k]))
            if counts not in limits:
                limits[counts] = compute_limit("betting-mixture", counts, delta, design)
            if limits[counts] > sum(means[:k]) / k:
                miss_probability += math.prod(
                    mean if value else 1 - mean for mean, value in zip(means, path, strict=True)
                )
                break
    assert 0 < miss_probability <= delta


def test_mixture_limit_is_not_a_running_maximum():
    design = Design("drifting", one_look=False)
    assert compute_limit("betting-mixture", [1] * 200, "1/20", design) > 0.9
    assert compute_limit("betting-mixture", [1] * 200 + [0] * 800, "1/20", design) < 0.2


@pytest.mark.parametrize(("name", "has_horizon"), CONSTANT_MEAN_CASES)
def test_limit_first_exceeds_a_mean_at_its_exclusion_step(name, has_horizon):
    values, design = np.random.default_rng(2).beta(6, 4, 300), build_sequential_design(300, has_horizon)
    step = find_exclusion(name, values, 0.5, "1/20", design)
    assert (
        compute_limit(name, values[: step - 1], "1/20", design)
        <= 0.5
        < compute_limit(name, values[:step], "1/20", design)
    )


@pytest.mark.parametrize(("population", "expected"), [(None, 0.405973383), (200, 0.430674770)])
def test_empirical_bernstein_reference_values(population, expected):
    limit = compute_limit(
        "empirical-bernstein", [0.2, 0.4, 0.6, 0.8] * 25, "1/40", build_sequential_design(100, False, population)
    )
    assert float(limit) == pytest.approx(expected, abs=1e-9)


def test_sorted_sample_is_permuted_at_one_look():
    values = np.linspace(1, 0, 200)
    design = Design("without-replacement", horizon=200, population=5000)
    assert 0.44 < compute_limit("betting", values, "1/20", design) < 0.5


def test_a_census_gives_the_mean():
    values = np.arange(16) / 16
    assert compute_limit("betting", values, "1/20", Design("without-replacement", horizon=16, population=16)) == 15 / 32


@pytest.mark.parametrize("has_horizon", [True, False])
def test_wealth_stays_zero_after_underflow(has_horizon):
    values = np.concatenate([np.zeros(70_000), np.tile([0.0] * 4000 + [1.0] * 4000, 4)])
    assert (
        compute_limit("betting", values, Fraction(1, 10**300), build_sequential_design(len(values), has_horizon))
        < values.mean()
    )


def test_betting_with_a_horizon_is_nearly_as_narrow_as_gaffke():
    runs = np.random.default_rng(3).beta(2, 5, (12, 300))
    gaps = {
        name: np.mean([run.mean() - float(compute_limit(name, run, "1/40", design)) for run in runs])
        for name, design in (("gaffke", Design("iid")), ("betting", build_sequential_design(300, True)))
    }
    assert gaps["betting"] < 1.1 * gaps["gaffke"]


def test_grid_weights_sum_to_at_most_one():
    for low, high in [("1e-100", "1e-100"), (1, 1), (100, 1000), ("1e-100", "1e100"), ("1e100", "1e100")]:
        design = Design("iid", one_look=False, focus=(Fraction(low), Fraction(high)))
        assert 0.99 < sum(build_procedure("betting", design).parameters.weights) <= 1
        assert 0 < compute_limit("betting", [0.5] * 50, "1/20", design) + Fraction(1, 10**9) < 0.5


@pytest.mark.parametrize("has_horizon", [True, False])
def test_search_without_an_exclusion_takes_few_passes(has_horizon, monkeypatch):
    passes, compute_wealth = [], WealthProcess.compute_wealth
    monkeypatch.setattr(
        WealthProcess, "compute_wealth", lambda *arguments: passes.append(arguments) or compute_wealth(*arguments)
    )
    assert compute_limit("betting", [0] * 100, "1/20", build_sequential_design(100, has_horizon)) == 0
    assert len(passes) < 6
