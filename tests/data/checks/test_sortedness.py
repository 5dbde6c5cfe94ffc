from itertools import combinations, product
from math import comb

import numpy as np
import pytest

from tailcert.data.checks.sortedness import bound_assignment_p_value, bound_p_value


def list_arrangements(size, event_count):
    return [np.isin(np.arange(size), indices) for indices in combinations(range(size), event_count)]


def assert_valid(p_values):
    """Over equally likely arrangements, P(p <= level) <= level at every level, and the test can reject."""
    ascending = np.sort(p_values)
    assert (np.arange(1, len(ascending) + 1) / len(ascending) <= ascending + 1e-12).all()
    assert ascending[0] < 0.5


@pytest.mark.parametrize(("size", "event_count"), [(12, 6), (17, 3), (30, 2)])
def test_p_value_is_valid_over_all_permutations(size, event_count):
    assert_valid([bound_p_value(events) for events in list_arrangements(size, event_count)])


def test_p_value_is_valid_over_all_permutations_within_blocks():
    keys = np.repeat([1.0, 2, 3, 4], [6, 4, 2, 5])
    blocks = product(*(list_arrangements(*shape) for shape in [(6, 3), (4, 2), (2, 1), (5, 1)]))
    assert_valid([bound_p_value(np.concatenate(events), keys) for events in blocks])


@pytest.mark.parametrize("step", [1, -1])
def test_perfect_sort_has_nearly_the_exact_p_value(step):
    events = (np.arange(100) < 5)[::step]
    assert 1 / comb(100, 5) <= bound_p_value(events) <= 4.01 / comb(100, 5)


@pytest.mark.parametrize(
    "sort_key",
    [
        lambda values, noise: values,
        lambda values, noise: values + 3 * noise,
        lambda values, noise: np.abs(values),
        lambda values, noise: values + 100 * (np.arange(2000) // 20),
        lambda values, noise: values > 2,
    ],
    ids=["value", "correlated score", "magnitude", "value within batch", "largest last"],
)
def test_sorted_values_are_detected(sort_key):
    values, noise = np.random.default_rng(1).normal(size=(2, 2000))
    assert bound_p_value(values) > 0.01
    assert bound_p_value(values[np.argsort(sort_key(values, noise), kind="stable")]) < 1e-6


def test_alternating_and_constant_values_are_not_sorted():
    assert bound_p_value(np.arange(1000) % 2 == 0) == bound_p_value(np.full(1000, 0.3)) == 1


def test_assignment_trend_is_measured_against_the_propensities():
    shares = np.linspace(0.1, 0.9, 1000)
    treated = np.random.default_rng(2).random(1000) < shares
    order = np.argsort(treated, kind="stable")
    assert bound_assignment_p_value(treated, shares) > 0.01
    assert bound_assignment_p_value(treated[order], shares[order]) < 1e-6
