"""Seeded paths of a process that satisfies the spec, for plots. They prove nothing."""

import math
import random
from bisect import bisect
from itertools import accumulate
from operator import attrgetter

import numpy as np

from tailcert.methods.lower_bounds.admissible import list_admissible_actions
from tailcert.methods.lower_bounds.constraints import build_two_point_actions
from tailcert.methods.lower_bounds.iid_process import list_stages
from tailcert.model.distributions import Distribution, FiniteDistribution, StateMachine
from tailcert.model.explanation import Series
from tailcert.model.guarantees.base import Guarantee
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.arrays import FloatArray

_PATH_COUNT, _POINT_COUNT, _SEED = 5, 100, 2
_MAX_STEP_COUNT = 1e15
_MAX_ACTIVE_STEPS, _MAX_SIMULATED_STEPS = 2000, 8000

_Path = tuple[list[float], list[float]]


def simulate_sample_paths(process: SumProcess, guarantee: Guarantee, by_variance: bool) -> tuple[Series, ...]:
    """Return paths of `process`, if it can be simulated, against V if `by_variance` and else the step."""
    if process.horizon is None and isinstance(guarantee.horizon, int):
        process = process.with_horizon(guarantee.horizon)
    if process.quantity != "increments" or (process.horizon is None and process.variance_budget is None):
        return ()
    machine = process.blocks[0].step.state_machine
    paths = _simulate_machine(process, machine, by_variance) if machine else _simulate_iid(process, by_variance)
    return tuple(Series("" if index else "Sample paths", "sample", *path) for index, path in enumerate(paths))


def _simulate_machine(process: SumProcess, machine: StateMachine, by_variance: bool) -> list[_Path]:
    """Simulate `machine`, always taking the transition of largest variance."""
    if not (process.max_active_steps or math.inf) <= _MAX_ACTIVE_STEPS:
        return []
    transitions = [max(state, key=attrgetter("variance"), default=None) for state in machine.states]
    max_variance = (process.variance_budget or math.inf) * (1 + 1e-9)
    generator, paths = random.Random(_SEED), []
    for _ in range(_PATH_COUNT):
        state, variance, points = 0, 0.0, [(0.0, 0.0)]
        for step in range(1, min(process.horizon or _MAX_SIMULATED_STEPS, _MAX_SIMULATED_STEPS) + 1):
            transition = transitions[state]
            if transition is None or (variance := variance + float(transition.variance)) > max_variance:
                break
            cumulative = list(accumulate(float(p) for _, p, _ in transition.outcomes[:-1]))
            value, _, state = transition.outcomes[bisect(cumulative, generator.random())]
            points.append((variance if by_variance else step, points[-1][1] + float(value)))
        thinned = points[:: -(len(points) // _POINT_COUNT + 1)][::-1]
        paths.append(([x for x, _ in thinned], [total for _, total in thinned]))
    return paths


def _simulate_iid(process: SumProcess, by_variance: bool) -> list[_Path]:
    steps = [block.step for block in process.blocks]
    if all(list_admissible_actions(step) for step in steps):
        actions = [list_admissible_actions(step)[0] for step in steps]
    elif all(step.is_unconstrained for step in steps):
        actions = build_two_point_actions(process, symmetric=True)
    else:
        return []
    stages = list_stages(process, actions)
    total = sum(count for _, count in stages)
    if not 0 < total <= _MAX_STEP_COUNT:
        return []
    generator = np.random.default_rng(_SEED)
    x_steps, y_steps = [np.zeros(1)], [np.zeros((_PATH_COUNT, 1))]
    for (distribution, count), action in zip(stages, actions, strict=False):
        segment_count = max(1, min(count, _POINT_COUNT * count // total))
        counts = np.diff(np.arange(segment_count + 1) * count // segment_count)
        x_steps.append(counts * (float(action.variance) if by_variance else 1.0))
        y_steps.append(_draw_sums(distribution, np.tile(counts, (_PATH_COUNT, 1)).astype(float), generator))
    xs, paths = (np.concatenate(x_steps).cumsum().tolist(), np.hstack(y_steps).cumsum(axis=1).tolist())
    return [(xs, ys) for ys in paths]


def _draw_sums(distribution: Distribution, counts: FloatArray, generator: np.random.Generator) -> FloatArray:
    """Draw sums of `counts` terms. A uniform sum is approximated by one draw scaled to its variance."""
    if isinstance(distribution, FiniteDistribution):
        values, probabilities = np.array(distribution.outcomes, dtype=float).T
        return np.asarray(generator.multinomial(counts.astype(np.int64), probabilities) @ values)
    first, last = float(distribution.parameters[0]), float(distribution.parameters[-1])
    match distribution.family:
        case "binomial":
            draws = generator.binomial(np.minimum(counts * first, 1e18).astype(np.int64), last) * 1.0
        case "poisson":
            draws = generator.poisson(np.minimum(counts * first, 1e18)) * 1.0
        case "exponential":
            draws = generator.gamma(counts, 1 / first)
        case "normal":
            draws = generator.normal(counts * first, np.sqrt(counts) * last)
        case "uniform":
            noise = generator.uniform(-0.5, 0.5, counts.shape) * np.sqrt(counts)
            draws = counts * (first + last) / 2 + noise * (last - first)
    return counts * float(distribution.shift) + float(distribution.scale) * draws
