"""A mixture of fixed bets at one look, as a symmetric function of the values.

Without replacement the wealth is averaged over every order of the sample, which keeps the finite-population
correction. The proofs are in templates/derivations/intervals/symmetric-betting.html.j2.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np
from flint import arb

from tailcert.methods.confidence_intervals.chords import spread_to_bin_ends, sum_logarithms
from tailcert.methods.confidence_intervals.gaffke import compute_gaffke_limit
from tailcert.methods.confidence_intervals.mixture_grid import GridParameters, get_focus, tune_grid
from tailcert.methods.confidence_intervals.procedure import (
    Design,
    IntervalProcedure,
    LowerLimit,
    UnitData,
    compute_log_threshold,
    count_distinct_values,
    require,
    require_constant_mean,
    require_one_look,
)
from tailcert.methods.registry import Method
from tailcert.model.explanation import MethodInfo
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.balls import get_lower_bound, get_upper_bound
from tailcert.numerics.search import find_feasible_root

# Stored plans rely on these constants. Other values need another method name.
# A dispersion is a variance divided by the largest that the mean allows.
_DISPERSIONS = np.array([0.6, 0.15, 0.03, 0.005])
_WEIGHTS = np.array([0.375, 0.3125, 0.1875, 0.125])
_MAX_STAKE = 0.99
_BLOCK_DIVISOR = 5
_MAX_PAIRS_PER_ITEM = 3
_MIN_GAIN = 1e-15


@dataclass(frozen=True)
class _Block:
    """Consecutive draws with one stake. With r items left at draw i, the fields average over the block."""

    size: int
    mean_remaining: float  # of r
    mean_reciprocal: float  # of 1 / r
    mean_sampled_fraction: float  # of (n - i) / r


def _is_small_sample(n: int, population: int) -> bool:
    return n * (n - 1) <= _MAX_PAIRS_PER_ITEM * population


def _compute_population_limit(values: FloatArray, counts: FloatArray, delta: Fraction, population: int) -> LowerLimit:
    # Rounding down to this grid makes the sample total exact, and can only lower the mean.
    grid = 2.0 ** (53 - min(population, 2**30).bit_length())
    values = np.floor(values * grid) / grid
    n, sample_total = int(counts.sum()), float(np.sum(values * counts))
    deterministic_limit = LowerLimit(Fraction(sample_total) / population)
    if _is_small_sample(n, population):
        log_arrangements = arb(population + 1).lgamma() - arb(population - n + 1).lgamma()
        distinct_probability = get_lower_bound((log_arrangements - n * arb(population).log()).exp())
        limit = compute_gaffke_limit(values, counts, delta * distinct_probability)
        return LowerLimit(max(limit.value, deterministic_limit.value))

    values, counts = spread_to_bin_ends(values, counts)
    blocks, log_threshold = _split_into_blocks(n, population), compute_log_threshold(delta)
    information = math.fsum(block.size / block.mean_remaining**2 for block in blocks)
    other_averages = (sample_total - values) / (n - 1)

    @cache
    def compute_log_wealth(total: float) -> float:
        gains = np.zeros(len(_WEIGHTS))
        for block in blocks:
            target_size = information * block.mean_remaining**2
            stakes = _compute_stakes(total / (population - total), log_threshold, target_size * _DISPERSIONS)[:, None]
            means = (total - sample_total + values) * block.mean_reciprocal
            means += other_averages * block.mean_sampled_fraction
            gains += sum_logarithms(1 - stakes + stakes * (values / means), counts * (block.size / n))
        return _mix_bets(gains, _WEIGHTS)

    low = max(sample_total * (1 + _MIN_GAIN), _MIN_GAIN)
    high = sample_total / n * population * (1 - _MIN_GAIN)
    if low >= high or compute_log_wealth(low) < log_threshold:
        return deterministic_limit
    total = find_feasible_root(lambda total: log_threshold - compute_log_wealth(total), low, high)
    return LowerLimit(Fraction(total) / population, (compute_log_wealth(total), log_threshold))


def _split_into_blocks(n: int, population: int) -> list[_Block]:
    blocks, remaining = [], population
    while remaining > population - n:
        size = min(max(remaining // _BLOCK_DIVISOR, 1), remaining - (population - n))
        reciprocal = (arb(remaining + 1).digamma() - arb(remaining - size + 1).digamma()) / size
        sampled_fraction = 1 - (population - n + 1) * reciprocal
        upper_bounds = float(get_upper_bound(reciprocal)), float(get_upper_bound(sampled_fraction))
        blocks.append(_Block(size, remaining - (size - 1) / 2, *upper_bounds))
        remaining -= size
    return blocks


def _compute_stakes(odds: float, log_threshold: float, target_sizes: FloatArray) -> FloatArray:
    stakes: FloatArray = _MAX_STAKE * np.tanh(np.sqrt(2 * log_threshold * odds / target_sizes))
    return stakes


def _mix_bets(gains: FloatArray, weights: FloatArray) -> float:
    log_wealth = float(np.logaddexp.reduce(gains + np.log(weights)))
    return log_wealth - 1e-12 * (1 + abs(log_wealth))


class _SymmetricBetting(IntervalProcedure[GridParameters]):
    def compute_lower_limit(self, data: UnitData, delta: Fraction) -> LowerLimit:
        values, counts = count_distinct_values(data)
        if self.design.population:
            delta = delta if self.design.one_look else delta / self.design.population
            return _compute_population_limit(values, counts, delta, self.design.population)
        n, average = float(counts.sum()), float(np.average(values, weights=counts))
        values, counts = spread_to_bin_ends(values, counts)
        grid = self.parameters.build_grid() if self.parameters.steps else None
        log_threshold = compute_log_threshold(delta)
        target_sizes, weights = (grid.steps, grid.weights) if grid else (n * _DISPERSIONS, _WEIGHTS)

        @cache
        def compute_log_wealth(mean: float) -> float:
            stakes = _compute_stakes(mean / (1 - mean), log_threshold, target_sizes)[:, None]
            return _mix_bets(sum_logarithms(1 - stakes + stakes * (values / mean), counts), weights)

        low, high = _MIN_GAIN, min(average, 1 - _MIN_GAIN)
        if low >= high or compute_log_wealth(low) < log_threshold:
            return LowerLimit(Fraction(0))
        mean = find_feasible_root(lambda mean: log_threshold - compute_log_wealth(mean), low, high)
        return LowerLimit(Fraction(mean), (compute_log_wealth(mean), log_threshold))

    def verify_parameters(self) -> None:
        message = "requires `steps` in its tuning if and only if the size is adaptive, with no `population`"
        has_grid = not (self.design.one_look or self.design.population)
        require(bool(self.parameters.steps) == has_grid, message, "horizon")

    def get_template_context(self) -> Mapping[str, object]:
        population, n = self.design.population, self.design.horizon
        return {
            "grid_rows": self.parameters.list_rows(),
            "dispersions": _DISPERSIONS.tolist(),
            "weights": _WEIGHTS.tolist(),
            "max_stake": _MAX_STAKE,
            "block_divisor": _BLOCK_DIVISOR,
            "max_pairs": _MAX_PAIRS_PER_ITEM,
            "may_use_gaffke": bool(population and _is_small_sample(n or 1, population)),
            "may_use_bets": not (population and n and _is_small_sample(n, population)),
        }


def _build_procedure(design: Design) -> _SymmetricBetting:
    require_constant_mean(design)
    require(design.arms is None, "requires one sample, but `compare` asks for a difference", "sampling")
    require_one_look(design, allow_adaptive_size=True)
    if design.one_look or design.population:
        return _SymmetricBetting(design, GridParameters())
    low, high = get_focus(design)
    return _SymmetricBetting(design, tune_grid(low if design.binary else low / 8, high, None))


METHOD = Method(
    MethodInfo(
        "symmetric-betting",
        "Symmetrised betting interval",
        "Bounded observations with a constant conditional mean, or sampled without replacement; a single analysis.",
        "A candidate mean is rejected if a mixture of test martingales, averaged over all orderings of the"
        " sample, is at least 1/δ.",
        "Robbins (1970), Statistical methods related to the law of the iterated logarithm;"
        " Waudby-Smith and Ramdas (2024), Estimating means of bounded random variables by betting",
    ),
    _build_procedure,
    parameter_type=GridParameters,
)
