"""Each process's probability bound against an exact computation of the same process."""

import math
from fractions import Fraction as F
from functools import cache

import pytest
from mpmath import binomial, mpf

from tailcert.methods.lower_bounds.constraints import Constraints
from tailcert.methods.lower_bounds.long_walk import LongWalk, NegativeDriftWalk, TwoPhaseProcess, bound_final_tail
from tailcert.methods.lower_bounds.parametric_walk import ParametricWalk
from tailcert.methods.lower_bounds.single_jump import SingleJumpProcess, SymmetricJumpProcess
from tailcert.methods.lower_bounds.two_point_walk import TwoPointWalk
from tailcert.methods.lower_bounds.uniform_walk import UniformWalk
from tailcert.methods.tail_bounds.cumulants import build_two_point_distribution
from tailcert.methods.tail_bounds.recursions.decision_process import to_finite_distribution
from tailcert.methods.tail_bounds.recursions.forward import ForwardSolver
from tailcert.methods.tail_bounds.recursions.parametric_sums import ParametricSum, ReflectionSolver
from tailcert.model.distributions import FiniteDistribution, ParametricDistribution
from tailcert.numerics.balls import get_lower_bound, get_upper_bound

EPSILON = F(1, 10**9)
THREE_POINT = FiniteDistribution(((F(-1), F(1, 2)), (F(0), F(1, 4)), (F(2), F(1, 4))))


@pytest.mark.parametrize("two_sided", [False, True])
@pytest.mark.parametrize(("decrement", "increment", "level"), [(1, 1, "7.6"), (1, 3, "11.5"), (3, 1, "12")])
def test_shortened_steps(decrement, increment, level, two_sided):
    level = F(level)

    @cache
    def compute_probability(remaining_steps, total):
        if total >= level or (two_sided and total <= -level):
            return F(1)
        down, up = min(decrement, level + total) if two_sided else decrement, min(increment, level - total)
        return remaining_steps and (
            down * compute_probability(remaining_steps - 1, total + up)
            + up * compute_probability(remaining_steps - 1, total - down)
        ) / (down + up)

    actual, expected = (
        TwoPointWalk(F(decrement), F(increment), 30, two_sided, True, 1e-30).bound_crossing_probability(level),
        compute_probability(30, F(0)),
    )
    assert expected * (1 - F(1, 10**9)) <= actual <= expected


@pytest.mark.parametrize("two_sided", [False, True])
@pytest.mark.parametrize(("decrement", "increment"), [(1, 9), (9, 1)])
def test_strided_and_reflection_bounds_are_tight(decrement, increment, two_sided):
    stages, level = ((build_two_point_distribution(-F(decrement), F(increment)), 8000),), F(560)
    expected = ForwardSolver(stages, two_sided=two_sided, at_end=False).enclose_tail(level - EPSILON).high
    assert (
        expected * F(9, 10)
        < TwoPointWalk(F(decrement), F(increment), 8000, two_sided, False, 1e-20).bound_crossing_probability(level)
        <= expected
    )
    assert (
        expected * F(7, 10)
        < get_lower_bound(LongWalk(stages, two_sided, is_maximal=True).bound_crossing_probability(level))
        <= expected
    )


@pytest.mark.parametrize("level", [150, 400, 900])
def test_tilted_normal_bound_is_below_tail(level):
    stages = ((THREE_POINT, 9000), (THREE_POINT.negate(), 3000))
    expected = ForwardSolver(stages, two_sided=False, at_end=True).enclose_tail(F(level)).high
    assert expected * F(6, 10) < get_lower_bound(bound_final_tail(stages, F(level))) <= expected


def test_two_phase_bound_is_below_first_passage_sum():
    budget, level = 900, 60
    process = TwoPhaseProcess(F(1), F(budget), None, F(level))
    switch_level = level - process.run_length

    def compute_first_passage_probability(step):
        return mpf(switch_level) / step * binomial(step, (step + switch_level) // 2) / mpf(2) ** step

    expected = sum(
        compute_first_passage_probability(t) * (1 + mpf(process.run_length) / (budget - t)) ** -process.run_length
        for t in range(switch_level, budget, 2)
    )
    assert 0.8 * expected < float(get_lower_bound(process.bound_crossing_probability(F(level)))) <= expected


@pytest.mark.parametrize("two_sided", [False, True])
def test_reflection_bounds_enclose_parametric_walk(two_sided):
    distribution = ParametricDistribution("binomial", (F(12), F(1, 6)), shift=F(-2))
    expected = ForwardSolver(
        [(to_finite_distribution(distribution), 2000)], two_sided=two_sided, at_end=False
    ).enclose_tail(F(120))
    reflection = ReflectionSolver(ParametricSum(distribution, 2000), two_sided=two_sided)
    assert expected.low * F(7, 10) < ParametricWalk(reflection).bound_crossing_probability(F(120)) <= expected.high
    assert expected.low <= get_upper_bound(reflection.enclose_tail(F(120)).high) < expected.high * F(11, 10)


def test_single_jump_attains_cantelli_and_markov():
    assert SingleJumpProcess(Constraints(None, None, F(2)), 1).bound_crossing_probability(F(4)) == F(2, 2 + 16)
    assert SingleJumpProcess(Constraints(F(1), None, None), 1000).bound_crossing_probability(F(500)) == F(1000, 1500)
    assert SingleJumpProcess(Constraints(F(1), F(3), None), 1000).bound_crossing_probability(F(2)) == F(
        1, 2
    )  # a third jump would be too long


def test_single_jump_decrement_satisfies_variance():
    distance = 30.0
    for _ in range(500):
        distance += 1 / distance
    assert (
        0.99 * (1 - 30 / distance)
        < SingleJumpProcess(Constraints(None, None, F(1)), 500).bound_crossing_probability(F(30))
        <= 1 - 30 / distance
    )


def test_symmetric_jump_probability():
    actual = get_lower_bound(SymmetricJumpProcess(None, F(1), 7, two_sided=False).bound_crossing_probability(F(5)))
    assert math.isclose(actual, (1 - 0.96**7) / 2, rel_tol=1e-12)
    assert SymmetricJumpProcess(F(4), F(1), 7, two_sided=True).bound_crossing_probability(F(5)) == 0


@pytest.mark.parametrize("two_sided", [False, True])
def test_uniform_walk_bound_is_below_final_tail(two_sided):
    distribution = ParametricDistribution("uniform", (F(0), F(2)), shift=F(-1))
    expected = ParametricSum(distribution, 300).compute_tail(F(10)) * (1 + two_sided)
    assert (
        expected / 2
        < get_lower_bound(UniformWalk(distribution, 300, two_sided, is_maximal=False).bound_crossing_probability(F(10)))
        <= expected
    )


@pytest.mark.parametrize("is_maximal", [False, True])
def test_negative_drift_bound_is_below_exact_probability(is_maximal):
    distribution = FiniteDistribution(((F(-1), F(501, 1000)), (F(1), F(499, 1000))))
    expected = (
        ForwardSolver([(distribution, 9000)], two_sided=False, at_end=not is_maximal)
        .enclose_tail(F(150) - EPSILON)
        .high
    )
    assert (
        expected * F(7, 10)
        < get_lower_bound(NegativeDriftWalk(distribution, 9000, is_maximal).bound_crossing_probability(F(150)))
        <= expected
    )
