"""Compare the float recursions with exact fractions, at sizes where truncation applies."""

import math
import random
from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest

from tailcert.errors import NotApplicableError
from tailcert.methods.registry import Parameters
from tailcert.methods.tail_bounds.cumulants import build_two_point_distribution
from tailcert.methods.tail_bounds.inequalities.exact import EXACT_RECURSION, EXACT_WALK
from tailcert.methods.tail_bounds.recursions.backward import BackwardSolver
from tailcert.methods.tail_bounds.recursions.convex_majorant import build_majorant
from tailcert.methods.tail_bounds.recursions.decision_process import build_decision_process
from tailcert.methods.tail_bounds.recursions.decision_tree import DecisionTreeSolver
from tailcert.methods.tail_bounds.recursions.forward import MAX_STEPS, ForwardSolver
from tailcert.methods.tail_bounds.recursions.parametric_sums import ParametricSum, ReflectionSolver
from tailcert.model.distributions import FiniteDistribution, StateMachine, Transition
from tailcert.model.sum_process import Step
from tailcert.numerics.balls import get_lower_bound, get_upper_bound
from tailcert.numerics.lattice import LatticeDistribution
from tailcert.numerics.propagator import Barriers, LatticePropagator
from tests.methods.tail_bounds.paths import compute_crossing_probability
from tests.methods.tail_bounds.settings import build_process, build_two_point_step


def draw_distribution(rng, denominator=3, centred=True):
    values = sorted(rng.sample(range(6), rng.choice((2, 2, 3))))
    weights = [rng.randint(1, 4) for _ in values]
    distribution = FiniteDistribution(
        tuple((F(value, denominator), F(weight, sum(weights))) for value, weight in zip(values, weights, strict=True))
    )
    shift = distribution.mean + (0 if centred else F(1, 7))
    return FiniteDistribution(tuple((value - shift, probability) for value, probability in distribution.outcomes))


def assert_encloses(enclosure, expected):
    assert enclosure.low <= expected <= enclosure.high
    assert enclosure.high - enclosure.low <= expected / 10**5 + F(1, 10**305)


@pytest.mark.parametrize("seed", range(24))
def test_forward_solver_encloses_exact_probability(seed):
    rng = random.Random(seed)
    both, at_end = rng.random() < 0.5, rng.random() < 0.25
    stages = [
        (draw_distribution(rng, centred=both or rng.random() < 0.7), rng.randint(10, 35))
        for _ in range(rng.randint(1, 2))
    ]
    solver = ForwardSolver(stages, two_sided=both, at_end=at_end)
    distributions = [distribution.outcomes for distribution, step_count in stages for _ in range(step_count)]
    for level in (F(0), F(rng.randint(1, 12), 3), F(rng.randint(60, 140), 10)):
        assert_encloses(solver.enclose_tail(level), compute_crossing_probability(distributions, level, both, at_end))


@pytest.mark.parametrize(("step_count", "level"), [(20_000, 300), (2000, 1550)])
@pytest.mark.parametrize("both", [False, True])
def test_forward_solver_matches_reflection(step_count, level, both):
    symmetric = build_two_point_distribution(-F(1), F(1))
    expected = ReflectionSolver(ParametricSum.from_distribution(symmetric, step_count), two_sided=both).enclose_tail(
        F(level)
    )
    actual = ForwardSolver([(symmetric, step_count)], two_sided=both, at_end=False).enclose_tail(F(level))
    assert (
        actual.low
        <= get_lower_bound(expected.low)
        <= get_upper_bound(expected.high)
        <= actual.high
        <= actual.low * (1 + F(1, 10**6))
    )


def draw_machine(rng):
    def draw_transition():
        distribution = build_two_point_distribution(-F(rng.randint(1, 3), 2), F(rng.randint(1, 3), 2))
        return Transition(
            distribution.variance,
            tuple((value, probability, rng.randrange(2)) for value, probability in distribution.outcomes),
        )

    return StateMachine(tuple(tuple(draw_transition() for _ in range(rng.randint(1, 2))) for _ in range(2)))


@pytest.mark.parametrize("seed", range(24))
def test_backward_solver_encloses_rational_result(seed):
    rng = random.Random(seed)
    step_count, budget = rng.choice([(9, None), (None, F(4)), (7, F(5))])
    options = {"side": rng.choice(["upper", "both"]), "at_end": bool(step_count) and rng.random() < 0.4}
    model = build_decision_process(build_process(Step(), step_count, budget=budget, **options), [draw_machine(rng)])
    table, tree = BackwardSolver(model), DecisionTreeSolver(model, 10**6)
    for level in (F(0), F(3, 2), F(33, 10), F(30)):
        assert_encloses(table.enclose_tail(level), tree.enclose_tail(level).high)


def test_zero_state_is_eliminated_without_horizon():
    half = F(1, 2)
    step = Transition(F(1), ((F(-1), half, 0), (F(1), half, 1)))
    zero_step = Transition(F(0), ((F(0), F(1, 3), 1), (F(0), F(1, 3), 0), (F(0), F(1, 3), 2)))
    tail = EXACT_RECURSION.build_implementation(
        build_process(Step(state_machine=StateMachine(((step,), (zero_step,), ()))), budget=F(3))
    )
    # Two positive steps are required, and half of the paths are absorbed after the first.
    assert tail.compute_bound(F(1), Parameters()) == F(1, 8)


def test_min_level_accepts_probability_equal_to_delta():
    tail = EXACT_WALK.build_implementation(build_process(build_two_point_step(-1, 1), 4))
    assert (tail.compute_min_level(F(3, 8)), tail.compute_min_level(F(3, 8) - F(1, 10**30))) == (1, 2)


def test_negative_drift_matches_gamblers_ruin():
    tail = EXACT_WALK.build_implementation(build_process(build_two_point_step(-1, 1, mean=F(-1, 5))))
    ruin_probability = F(2, 3) ** 8
    assert (
        ruin_probability
        <= get_upper_bound(tail.compute_bound(F(7), Parameters()))
        <= ruin_probability * (1 + F(1, 10**7))
    )


def test_exact_walk_rejects_horizon_above_limit():
    with pytest.raises(NotApplicableError) as rejection:
        EXACT_WALK.build_implementation(build_process(build_two_point_step(-1, 2), MAX_STEPS + 1))
    assert rejection.value.code == "work-limit"
    assert "200,001" in str(rejection.value)


@pytest.mark.parametrize("step_count", [30_000, 10**7, 10**12])
def test_majorant_is_valid_and_tight_for_long_symmetric_walk(step_count):
    symmetric = build_two_point_distribution(-F(1), F(1))
    level = build_majorant(((symmetric, step_count),)).compute_min_level(F(1, 20))
    solver = ReflectionSolver(ParametricSum.from_distribution(symmetric, step_count), two_sided=False)
    assert (
        get_upper_bound(solver.enclose_tail(level).high)
        <= F(1, 20)
        < get_lower_bound(solver.enclose_tail(level / F("1.025")).low)
    )


@pytest.mark.parametrize("seed", range(8))
def test_majorant_is_valid_at_low_effort_and_depth(seed):
    rng = random.Random(seed)
    stages = ((draw_distribution(rng, 3), 9), (draw_distribution(rng, 1009), 6), (draw_distribution(rng, 2), 5))
    distributions = [distribution.outcomes for distribution, step_count in stages for _ in range(step_count)]
    for level in (F(1), F(4), F(8)):
        expected = compute_crossing_probability(distributions, level)
        for depth, effort in ((64, None), (64, 1), (3, 2)):
            assert build_majorant(stages, depth, effort).compute_bound(level) >= expected


def test_variance_budget_implies_horizon():
    unlimited = build_process(build_two_point_step("-0.01", "0.99", has_indicator=True), budget=F("9.9"))
    for process in (unlimited, replace(unlimited, variance_budget=None).with_horizon(1000)):
        assert EXACT_WALK.build_implementation(process).compute_min_level(F(1, 100)) == F("8.8")


def compute_reference_probability(distribution, step_count, level, both):
    """Propagate every step on the full lattice of integer sums, without truncation."""
    radius = step_count * int(max(abs(value) for value, _ in distribution.outcomes))
    sums = np.arange(-radius, radius + 1)
    probabilities, crossed = (sums == 0) * 1.0, 0.0
    is_crossed = (abs(sums) if both else sums) > level
    for _ in range(step_count):
        probabilities = sum(
            float(probability) * np.roll(probabilities, int(value)) for value, probability in distribution.outcomes
        )
        crossed += probabilities[is_crossed].sum()
        probabilities[is_crossed] = 0
    return crossed


@pytest.mark.parametrize(
    ("probabilities", "step_count", "level", "both"),
    [
        ({-3: "0.2", 0: "0.5", 2: "0.3"}, 4200, 250, False),
        ({-3: "0.2", 0: "0.5", 2: "0.3"}, 4200, 1400, True),
        ({-1: "0.8", 0: "0.18", 40: "0.02"}, 600, 900, False),
        ({-2: "0.5", -1: "0.1", 2: "0.4"}, 4200, 30, False),
    ],
)
def test_block_propagation_matches_stepwise_reference(probabilities, step_count, level, both):
    distribution = FiniteDistribution(tuple((F(value), F(probability)) for value, probability in probabilities.items()))
    actual = ForwardSolver([(distribution, step_count)], two_sided=both, at_end=False).enclose_tail(F(level))
    assert_encloses(actual, F(compute_reference_probability(distribution, step_count, level, both)))


def test_truncation_error_covers_missed_crossings():
    # A large cutoff makes the truncation error measurable.
    distribution = FiniteDistribution(((F(-3), F(1, 5)), (F(0), F(1, 2)), (F(2), F(3, 10))))
    mass, barriers = LatticeDistribution(np.ones(1)), Barriers([], [150 + 3 * step for step in range(2049)])
    LatticePropagator(distribution.outcomes).propagate_distribution(mass, barriers, range(2048), [8, 64, 512], 1e-5)
    expected = compute_reference_probability(distribution, 2048, 150, both=False)
    assert 0.9 * expected < mass.absorbed_mass < expected < mass.absorbed_mass + mass.truncation_error


def test_forward_solver_supports_100_000_steps():
    distribution = FiniteDistribution(((F(-13, 4), F(1, 4)), (F(-5, 4), F(2, 5)), (F(15, 4), F(7, 20))))
    actual = ForwardSolver([(distribution, 10**5)], two_sided=False, at_end=False).enclose_tail(F(2000))
    # Reflection, with Siegmund's correction of 0.583 standard deviations for the overshoot.
    expected = math.erfc((2000 / math.sqrt(distribution.variance) + 0.583) / math.sqrt(2e5))
    assert float(actual.high) == pytest.approx(expected, rel=0.005)


def test_truncation_bounds_majorant_support():
    distribution = FiniteDistribution(((F(0), F(90, 100)), (F(6), F(7, 100)), (F(49), F(3, 100)))).subtract_mean()
    hinges = build_majorant(((distribution, 1800),)).hinges
    assert len(hinges.masses) * hinges.spacing < 15 * math.sqrt(1800 * distribution.variance)
