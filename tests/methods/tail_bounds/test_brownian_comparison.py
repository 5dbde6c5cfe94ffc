"""The Brownian comparison against long processes, and the one-step inequality on which its proof rests."""

import math
import random
from fractions import Fraction as F

import numpy as np
import pytest
from mpmath import erfc, findroot, log, mpf, npdf, sqrt, workdps
from scipy.special import bdtrc, ndtri

from tailcert.errors import NotApplicableError
from tailcert.methods.registry import Parameters
from tailcert.methods.tail_bounds.inequalities.brownian_comparison import BROWNIAN_COMPARISON
from tailcert.model.sum_process import Step
from tailcert.numerics.balls import bound_probability
from tailcert.numerics.interval import Interval
from tests.methods.tail_bounds.settings import build_process, build_range_step, build_upper_bounded_step


def compute_bound(process, level):
    return bound_probability(BROWNIAN_COMPARISON.build_implementation(process).compute_bound(F(level), Parameters()))


def build_budget_process(max_decrement, max_increment, budget):
    return build_process(Step(Interval(-F(max_decrement), F(max_increment))), budget=F(budget))


def sample_relative_drift(rng):
    """E U after a random step on two values and zero, less U before it, relative to U."""
    max_decrement = mpf(10) ** rng.uniform(-3, 3)
    decrement, increment = (end * rng.choice([1, 1, rng.random()]) for end in (max_decrement, mpf(1)))
    nonzero_probability = rng.choice([1, mpf(10) ** rng.uniform(-6, 0)])
    variance, skew, slope = nonzero_probability * decrement * increment, mpf(1) / 3, (max_decrement + 1) / 3
    variance_penalty = 5 * variance + 4 * skew**2
    next_scale = sqrt(variance_penalty) * rng.choice([1, mpf(10) ** rng.uniform(0, 4)])
    initial_scale = findroot(
        lambda scale: scale**2 - next_scale**2 - variance_penalty * log(scale / next_scale) - variance, next_scale
    )

    def compute_potential(distance, scale):
        gap = distance - slope * log(scale / next_scale)
        if gap < 0:
            return 1 - 2 * npdf(0) * gap / scale
        return erfc((sqrt(scale**2 + 2 * skew * gap) - scale) / skew / sqrt(2))

    distance = slope * log(initial_scale / next_scale) + next_scale * rng.choice([0, mpf(10) ** rng.uniform(-3, 2)])
    outcomes = (
        (0, 1 - nonzero_probability),
        (-decrement, nonzero_probability * increment / (increment + decrement)),
        (increment, nonzero_probability * decrement / (increment + decrement)),
    )
    mean = sum(mass * compute_potential(distance - value, next_scale) for value, mass in outcomes)
    return mean / compute_potential(distance, initial_scale) - 1


def test_potential_is_supermartingale():
    rng = random.Random(1)
    with workdps(50):
        assert max(sample_relative_drift(rng) for _ in range(500)) <= 0


@pytest.mark.parametrize("step_count", [10, 300, 10**4, 10**6])
@pytest.mark.parametrize("score", [0.1, 1, 2, 3, 6])
def test_bound_dominates_simple_random_walk(step_count, score):
    level = math.ceil(score * math.sqrt(step_count))
    # By reflection, the walk reaches `level` with probability P(S >= level) + P(S > level).
    expected = sum(bdtrc(min((step_count + end) // 2, step_count), step_count, 0.5) for end in (level - 1, level))
    assert compute_bound(build_budget_process(1, 1, step_count), level - F(1, 10**9)) >= expected


@pytest.mark.parametrize(("max_decrement", "max_increment"), [(4, 4), (2, 6), (6, 2)])
def test_bound_dominates_optimal_policy(max_decrement, max_increment):
    budget, max_distance = 4000, 700
    actions = [
        (decrement, increment) for decrement in range(1, max_decrement + 1) for increment in range(1, max_increment + 1)
    ]
    # probabilities[w, max_increment + j] is the probability of increasing by j with the budget w.
    probabilities = np.zeros((budget + 1, max_increment + max_distance + max_decrement))
    probabilities[:, : max_increment + 1] = 1
    for remaining_budget in range(1, budget + 1):
        row = probabilities[remaining_budget, max_increment:-max_decrement]
        for decrement, increment in actions:
            if decrement * increment <= remaining_budget:
                next_row = probabilities[remaining_budget - decrement * increment]
                mean = (
                    decrement * next_row[max_increment - increment :][:max_distance]
                    + increment * next_row[max_increment + decrement :][:max_distance]
                ) / (decrement + increment)
                np.maximum(row, mean, out=row)
    for level in range(1, 400, 7):
        assert (
            compute_bound(build_budget_process(max_decrement, max_increment, budget), level - F(1, 10**9))
            >= probabilities[budget, max_increment + level]
        )


@pytest.mark.parametrize(("budget", "ratio"), [(300, 1.09), (10**4, 1.02), (10**12, 1.00001)])
def test_bound_converges_to_brownian_reflection(budget, ratio):
    brownian_level = -ndtri(0.025) * math.sqrt(budget)
    process = build_budget_process(1, 1, budget)
    assert compute_bound(process, brownian_level * ratio) <= F(1, 20) < compute_bound(process, brownian_level)


def test_width_bounds_increment_and_decrement():
    process = build_process(Step(width=F(2), variance=F(1)), 900)
    assert compute_bound(process, 70) == compute_bound(
        build_process(Step(Interval(F(-2), F(2)), variance=F(1)), 900), 70
    )
    assert compute_bound(process, 70) > compute_bound(build_process(build_range_step(-1, 1), 900), 70)


def test_range_without_lower_bound_is_rejected():
    with pytest.raises(NotApplicableError) as rejection:
        BROWNIAN_COMPARISON.build_implementation(build_process(build_upper_bounded_step(1), budget=F(10**4)))
    assert rejection.value.code == "range"
    assert "`range` is [-inf, 1]" in str(rejection.value)
