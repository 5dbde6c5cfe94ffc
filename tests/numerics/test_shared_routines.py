"""The lattice recursion, count distribution, searches and square roots, against exact enumeration."""

import math
import random
from collections import Counter
from fractions import Fraction as F
from itertools import product

import numpy as np
import pytest

from tailcert.numerics.balls import to_ball
from tailcert.numerics.counts import CountDistribution
from tailcert.numerics.exact import round_sqrt_down, round_sqrt_up
from tailcert.numerics.lattice import LatticeDistribution
from tailcert.numerics.propagator import Barriers, LatticePropagator, get_bernoulli_propagator
from tailcert.numerics.search import expand_bracket, find_first_true_below, find_last_true


@pytest.mark.parametrize("lengths", [[1], [4], [2, 16]])
@pytest.mark.parametrize("threshold", [1e-30, 1e-4])
def test_propagator_encloses_exact_absorption_probability(lengths, threshold):
    outcomes, step_count = ((F(-1), F(1, 2)), (F(0), F(1, 4)), (F(2), F(1, 4))), 70
    masses = {0: F(1)}
    for _ in range(step_count):
        successors = Counter()
        for (total, mass), (value, probability) in product(masses.items(), outcomes):
            successors[total + value] += mass * probability
        masses = {total: mass for total, mass in successors.items() if -20 <= total <= 25}
    expected = float(1 - sum(masses.values()))
    state = LatticeDistribution(np.ones(1))
    barriers = Barriers(*([limit + step for step in range(step_count + 1)] for limit in (-20, 25)))
    LatticePropagator(outcomes).propagate_distribution(state, barriers, range(step_count), lengths, threshold)
    assert state.absorbed_mass - 1e-14 <= expected <= state.absorbed_mass + state.truncation_error + 1e-14
    assert state.truncation_error <= 1000 * threshold


@pytest.mark.parametrize("rate", [F(0), F(1, 1000), F(1, 3), F(1)])
@pytest.mark.parametrize("threshold", [1e-200, 1e-6])
def test_increment_error_bounds_cover_exact_binomial_masses(rate, threshold):
    increment = get_bernoulli_propagator(rate).get_increment(101, threshold)
    relative_error = F(increment.rounding_count, 2**52)
    for count, mass in enumerate(increment.masses, increment.first_index):
        assert F(mass) <= math.comb(101, count) * rate**count * (1 - rate) ** (101 - count) * (1 + relative_error)
    assert abs(sum(map(F, increment.masses)) + F(increment.truncation_error) - 1) <= relative_error + threshold


@pytest.mark.parametrize(("low", "high"), list(product([-math.inf, 0, 4, 9], [0, 4, 9, math.inf])))
def test_remove_outside_partitions_mass(low, high):
    masses = {3: 0.5, 4: 0.25, 5: 0.125}
    state = LatticeDistribution(np.array(list(masses.values())), 3)
    expected = {index: mass for index, mass in masses.items() if low <= index <= high}
    assert state.remove_outside(low, high) == 0.875 - sum(expected.values())
    assert dict(enumerate(state.masses, state.first_index)) == expected


@pytest.mark.parametrize("population", [None, 7, 14])
def test_count_distribution_matches_enumerated_sequences(population):
    rate, n = F(3, 7), 6
    distribution, masses = CountDistribution(rate, population), Counter()
    for sequence in product((0, 1), repeat=n):
        likelihood, count = F(1), 0
        for index, outcome in enumerate(sequence):
            probability = (rate * population - count) / (population - index) if population else rate
            likelihood *= probability if outcome else 1 - probability
            count += outcome
        masses[count] += likelihood
        assert distribution.compute_likelihood(count, n) == likelihood
        assert distribution.enclose_likelihood(count, n).overlaps(to_ball(likelihood))
        assert np.exp(distribution.estimate_log_likelihood(np.array([count]), n)) == pytest.approx(likelihood)
    for count in range(n + 1):
        assert distribution.compute_mass(count, n) == masses[count]
        assert distribution.compute_lower_tail(count, n) == sum(masses[k] for k in range(count + 1))
        assert distribution.compute_upper_tail(count, n) == sum(masses[k] for k in range(count, n + 1))
        assert distribution.compute_shortfall(count, n) == sum((count - k) * masses[k] for k in range(count))


def test_integer_searches_find_every_boundary_from_every_start():
    for boundary, start in product(range(2, 21), range(25)):
        assert find_last_true(boundary.__ge__, start, 3, 20) == boundary
        assert find_first_true_below(boundary.__le__, boundary + start, 2, stride=2) == boundary


@pytest.mark.parametrize(("root", "expected"), [(1, (0, 1)), (9, (8, 64)), (100, (64, 100)), (101, (100, 101))])
def test_expand_bracket_stops_at_root_or_past_limit(root, expected):
    assert expand_bracket(lambda n: root - n, 0, 1, lambda n: min(8 * n, 100), 100) == expected


def test_square_roots_are_adjacent_decimals_around_irrational_root():
    generator = random.Random(0)
    for _ in range(500):
        root = F(*(generator.randrange(1, 10 ** generator.randrange(1, 60)) for _ in range(2)))
        assert round_sqrt_down(root**2) == root == round_sqrt_up(root**2)
        square, digits = 2 * root**2, generator.randrange(1, 41)
        low, high = round_sqrt_down(square, digits), round_sqrt_up(square, digits)
        assert low**2 < square < high**2
        assert 10 ** (digits - 1) <= low / (high - low) < 10**digits
    assert round_sqrt_up(F(0)) == 0
