"""The width of an interval on reference data, by which a plan compares the methods."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from tailcert.methods.confidence_intervals.procedure import UnitData, compute_total
from tailcert.methods.confidence_intervals.reduction import Observations
from tailcert.methods.confidence_intervals.selected import SelectedInterval
from tailcert.methods.registry import Trait
from tailcert.model.sample import Sample
from tailcert.numerics.exact import round_up

MAX_REFERENCE_SIZE = 1000


def compute_reference_size(sample: Sample) -> int:
    """Return the size at which methods are compared: at most half of any population of `sample`."""
    populations = (sample.population, *(group.population for group in sample.groups))
    return min([MAX_REFERENCE_SIZE, *((size + 1) // 2 for size in populations if size)])


def compute_reference_width(interval: SelectedInterval) -> Fraction:
    """Return the width of `interval`, relative to the range, on values that alternate between its ends."""
    sample, design = interval.reduction.sample, interval.reduction.design
    size = min(design.horizon or MAX_REFERENCE_SIZE, compute_reference_size(sample))
    if design.one_look and Trait.ORDER_DEPENDENT in interval.method.traits:
        # The values keep their order, since the fixed permutation could favour the bets.
        design = replace(design, one_look=False, horizon=design.horizon or size)
    data: UnitData = np.resize(np.array([1.0, 0.0]), size)
    if design.arms and sample.looks == "end":
        data = _build_reference_arms(interval, design.arms.min_propensity, size)
    limit = replace(interval.procedure, design=design).compute_lower_limit(data, interval.delta).value
    gap = max(compute_total(data) / size - max(limit, Fraction(0)), Fraction(0))
    return round_up(len(interval.sides) * gap, 3)


def _build_reference_arms(interval: SelectedInterval, share: Fraction, size: int) -> UnitData:
    """Outcomes alternate between the ends of their range. Pairs of units are treated at even intervals."""
    outcomes = np.resize(np.array(interval.reduction.observation_range, dtype=float), size)
    pair_indices = np.arange(size) // 2
    treated = np.floor((pair_indices + 1) * float(share)) > np.floor(pair_indices * float(share))
    observations = Observations(size, outcomes, treated=treated, shares=np.full(size, float(share)))
    return interval.reduce_observations(observations)[0]
