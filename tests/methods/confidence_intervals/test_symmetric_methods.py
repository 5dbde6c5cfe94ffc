"""Coverage of the order-independent methods, and their bounds against independent computations."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import mpmath
import numpy as np
import pytest

from tailcert.methods.confidence_intervals.chords import spread_to_bin_ends
from tailcert.methods.confidence_intervals.procedure import Counts, Design
from tailcert.methods.confidence_intervals.reduction import Observations, reduce_sample
from tailcert.model.sample import Arms, Observation, Sample
from tailcert.numerics.balls import use_precision
from tailcert.numerics.interval import Interval
from tests.methods.confidence_intervals.helpers import compute_limit

DISPERSIONS, WEIGHTS = (0.6, 0.15, 0.03, 0.005), (0.375, 0.3125, 0.1875, 0.125)


@pytest.fixture(autouse=True)
def use_working_precision():
    with use_precision():
        yield


def compute_stake(mean, span, delta):
    return 0.99 * math.tanh(math.sqrt(2 * math.log(1 / delta) / span * mean / (1 - mean)))


def list_count_vectors(total, length):
    return (counts for counts in itertools.product(range(total + 1), repeat=length) if sum(counts) == total)


def test_bin_ends_keep_the_count_and_lower_a_concave_sum():
    values = np.unique(np.random.default_rng(0).beta(0.3, 4, 20_000))
    ends, counts = spread_to_bin_ends(values, np.ones(len(values)))
    assert len(ends) <= 1024
    assert math.fsum(counts) == len(values)
    assert 0 <= math.fsum(np.log1p(9 * values)) - math.fsum(counts * np.log1p(9 * ends)) < 0.2


def test_wealth_at_the_limit_reaches_the_threshold_in_high_precision():
    values = np.random.default_rng(1).beta(2, 5, 200)
    limit = float(compute_limit("symmetric-betting", values, 0.05, Design("same-mean")))
    stakes = [mpmath.mpf(compute_stake(limit, 200 * dispersion, 0.05)) for dispersion in DISPERSIONS]
    with mpmath.workdps(40):
        products = [mpmath.fprod(1 - stake + stake * value / limit for value in values) for stake in stakes]
        assert 20 <= mpmath.fdot(WEIGHTS, products) < 20.0001


def test_wealth_averaged_over_all_orders_reaches_the_threshold():
    # With under 10 items left, every block is one draw.
    values, population, delta = (0.9, 0.2, 1.0, 0.7, 0.6, 0.85, 0.4), 9, 0.3
    design = Design("without-replacement", population=population)
    limit = float(compute_limit("symmetric-betting", values, delta, design))
    assert limit > sum(values) / population
    orders, remaining = np.array(list(itertools.permutations(values))), population - np.arange(7.0)
    means = (population * limit - (np.cumsum(orders, axis=1) - orders)) / remaining
    spans = np.outer(DISPERSIONS, remaining**2 * np.sum(remaining**-2))
    stakes = np.vectorize(compute_stake)(limit, spans, delta)
    wealths = [np.prod(1 - stake + stake * orders / means, axis=1).mean() for stake in stakes]
    assert 1 / delta <= np.dot(WEIGHTS, wealths) < 2 / delta


@pytest.mark.parametrize(("population", "n"), [(12, 4), (40, 10), (14, 12), (30, 15)])
def test_coverage_without_replacement_by_enumeration(population, n):
    support, delta = np.array([0, 0.25, 1]), 0.2
    design = Design("without-replacement", population=population)
    limits = {
        counts: compute_limit("symmetric-betting", np.repeat(support, counts), delta, design)
        for counts in list_count_vectors(n, 3)
    }
    miss_counts = []
    for item_counts in list_count_vectors(population, 3):
        mean = Fraction(float(support @ item_counts)) / population
        misses = (counts for counts, limit in limits.items() if limit > mean)
        miss_counts.append(sum(math.prod(map(math.comb, item_counts, counts)) for counts in misses))
    assert 0.01 < max(miss_counts) / math.comb(population, n) <= delta


def test_small_sample_uses_the_binomial_limit_at_a_reduced_delta():
    distinct_probability = math.prod(1 - index / 2000 for index in range(60))
    limit = compute_limit("symmetric-betting", np.ones(60), 0.05, Design("without-replacement", population=2000))
    assert 0 <= (0.05 * distinct_probability) ** (1 / 60) - limit < 1e-4


def test_census_gives_the_population_mean():
    design = Design("without-replacement", population=8)
    assert compute_limit("symmetric-betting", np.arange(8) / 8, 0.05, design) == Fraction(7, 16)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_coverage_at_the_worst_stopping_time(rate):
    design = Design("iid", binary=True, one_look=False, has_adaptive_size=True, focus=(10, 30))
    probabilities, miss_probability = np.ones(1), 0.0
    for n in range(1, 41):
        probabilities = np.convolve(probabilities, [1 - rate, rate])
        for events in np.flatnonzero(probabilities)[::-1].tolist():
            if compute_limit("symmetric-betting", Counts(n, events), 0.2, design) <= rate:
                break
            miss_probability += probabilities[events]
            probabilities[events] = 0
    assert 0.02 < miss_probability <= 0.2


def compute_difference_limit(name, sample, outcomes, treated, shares, delta):
    reduction = reduce_sample(sample, "data")
    observations = Observations(len(outcomes), outcomes, treated=treated, shares=shares)
    data, _ = reduction.convert_observations(observations, constant_centres=True)
    return reduction.convert_to_quantity(compute_limit(name, data, delta, reduction.design))


def build_arms_sample(min_share, max_share):
    observation = Observation(Interval(Fraction(0), Fraction(1)), binary=True)
    return Sample(observation, "iid", arms=Arms("difference", Interval(min_share, max_share)))


@pytest.mark.parametrize("name", ["gaffke-difference", "score-mixture"])
def test_coverage_of_a_difference_by_enumeration(name):
    n, share, delta = 5, 0.375, 0.3
    sample = build_arms_sample(Fraction(share), Fraction(share))
    tables = np.array(list(list_count_vectors(n, 4)))
    cell_outcomes, cell_arms = np.array([1.0, 0, 1, 0]), np.array([True, True, False, False])
    limits = np.array(
        [
            compute_difference_limit(
                name, sample, cell_outcomes.repeat(table), cell_arms.repeat(table), np.full(n, share), delta
            )
            for table in tables
        ],
        dtype=float,
    )
    multiplicities = np.array([math.factorial(n) / math.prod(map(math.factorial, table)) for table in tables])
    miss_probabilities = []
    for treated_rate, control_rate in itertools.product(np.linspace(0, 1, 21), repeat=2):
        cells = np.repeat([share, 1 - share], 2) * [treated_rate, 1 - treated_rate, control_rate, 1 - control_rate]
        probabilities = multiplicities * np.prod(cells**tables, axis=1)
        miss_probabilities.append(probabilities[limits > treated_rate - control_rate + 1e-12].sum())
    assert 0.01 < max(miss_probabilities) <= delta


def test_score_mixture_covers_a_drifting_effect_with_an_adaptive_share():
    sample = replace(build_arms_sample(Fraction(1, 5), Fraction(4, 5)), sampling="drifting")
    generator, n, misses, gaps = np.random.default_rng(2), 150, 0, []
    effects = np.linspace(-0.2, 0.6, n)
    for _ in range(100):
        outcomes, treated, shares = np.zeros(n), np.zeros(n, bool), np.zeros(n)
        for index in range(n):
            shares[index] = 0.8 if outcomes[index - 1] else 0.2
            treated[index] = generator.random() < shares[index]
            outcomes[index] = generator.random() < 0.3 + effects[index] * treated[index]
        gaps.append(0.2 - compute_difference_limit("score-mixture", sample, outcomes, treated, shares, 0.2))
        misses += gaps[-1] < 0
    assert misses <= 20
    assert np.mean(gaps) < 0.35
