"""The wealth process of bets that the mean of values in [0, 1] is above a candidate mean.

In exact arithmetic, a candidate whose wealth has reached 1/δ excludes every smaller one. The computed
wealth is a lower bound on the exact wealth. Both are proved in
templates/derivations/intervals/betting.html.j2.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tailcert.methods.confidence_intervals.mixture_grid import MixtureGrid
from tailcert.methods.confidence_intervals.procedure import StepArray, compute_log_threshold
from tailcert.numerics.arrays import FloatArray

MAX_STAKE = 0.99
DISPERSION_PRIOR = 0.1  # added to both sums in the dispersion, whose initial value is therefore 1
HORIZON_FACTOR = 1.25  # multiplies the remaining steps for a bet that targets a horizon
MAX_BLOCK_LENGTH = 32_768
# In a block of this length or more, the wealth is tested only after each run, which is much faster.
LONG_BLOCK_LENGTH, RUN_LENGTH = 4096, 16
_MAX_RATIO = 1e15  # keeps the product over a run finite, and can only lower the wealth
# A stake is within 16 roundings of the exact one, so a factor is within 1600 and its product within 2048.
_ROUNDING_ERROR = 2.0**-42


@dataclass(frozen=True)
class WealthSummary:
    log_peak: float  # at most the logarithm of δ times the maximum wealth
    step: int | None  # the first at which the wealth reached 1/δ


class WealthProcess:
    """Stakes are predictable, and constant in a block. `bets` is a grid, or a target horizon."""

    def __init__(self, values: FloatArray, delta: Fraction, bets: MixtureGrid | int, population: int | None) -> None:
        self.population = population
        self.log_threshold = compute_log_threshold(delta)
        self.target_horizon = bets if isinstance(bets, int) else None
        self.values = values[: self.target_horizon]
        if population is not None:
            # Rounding down at this scale makes every running total exact, and can only lower the mean.
            scale = 2.0 ** (53 - min(population, 2**30).bit_length())
            self.values = np.floor(self.values * scale) / scale
            self.totals = np.append(0.0, np.cumsum(self.values))
        self.block_edges = _list_block_edges(len(self.values), self.target_horizon)
        starts = np.array(self.block_edges[:-1])
        if isinstance(bets, int):
            self.grid = MixtureGrid(np.array([bets]), np.ones(1))
            target_sizes = HORIZON_FACTOR * (bets - starts[:, None])
            if population is not None:
                target_sizes *= (population - starts[:, None]) / (population - bets + 1)
        else:
            self.grid = bets.truncate(len(self.values))
            target_sizes = self.grid.steps[None, :]
        # A bet is dropped once the step is twice that to which the next bet is tuned.
        self.first_active_bets = np.searchsorted(2 * self.grid.steps[1:], starts)
        self.active_bet_counts = self.grid.count_active_bets(starts)
        self.stake_scales = np.sqrt(2 / (target_sizes * _estimate_dispersions(self.values, starts)[:, None]))

    def get_mean_range(self) -> tuple[float, float]:
        if self.population is None:
            return 0.0, 1.0
        total, remaining_count = float(self.totals[-1]), self.population - len(self.values)
        return total / self.population, (total + remaining_count) / self.population

    def convert_to_exact(self, mean: float) -> Fraction:
        """Return the candidate that was tested for `mean`. In a population, that is a rounded total."""
        if self.population is None:
            return Fraction(mean)
        is_minimum = mean == self.get_mean_range()[0]
        return Fraction(self.totals[-1] if is_minimum else mean * self.population) / self.population

    @np.errstate(over="ignore", divide="ignore")
    def compute_wealth(self, mean: float, stop_at: float) -> WealthSummary:
        """Bet against `mean` in (0, 1) until the values end or the log peak reaches `stop_at`."""
        last_step, is_too_low = self._find_last_consistent_step(mean)
        log_deficits = (self.log_threshold - np.log(self.grid.weights)) * (1 + _ROUNDING_ERROR)
        log_peak, step = -math.inf, None
        for block_index, start in enumerate(self.block_edges[:-1]):
            if start >= last_step or log_peak >= stop_at or (step and self.target_horizon):
                break
            end = min(self.block_edges[block_index + 1], last_step)
            first_bet = self.first_active_bets[block_index]
            odds, ratios = self._compute_odds_and_ratios(mean, start, end)
            log_deficit = max(log_deficits[0], _ROUNDING_ERROR) if self.target_horizon else self.log_threshold
            stake_scales = self.stake_scales[block_index, first_bet:] * math.sqrt(odds * log_deficit)
            run_length = RUN_LENGTH if end - start >= LONG_BLOCK_LENGTH else 1
            stakes, active_deficits = np.minimum(stake_scales, MAX_STAKE), log_deficits[first_bet:]
            growth, log_growth = _compute_growth(stakes[:, None], ratios, run_length)
            error_bounds = _ROUNDING_ERROR * (np.abs(active_deficits) + end - start + 2 * RUN_LENGTH)
            padded_deficits = active_deficits + error_bounds
            scaled_weights = np.exp(-np.maximum(padded_deficits, -1))
            scaled_weights[self.active_bet_counts[block_index] - first_bet :] = 0
            wealth = np.einsum("b,bs->s", scaled_weights, growth)
            log_peak = max(log_peak, float(np.log(wealth.max())))
            if step is None and log_peak >= 0:
                step = min(end, start + run_length * (int(np.argmax(wealth >= 1)) + 1))
            log_deficits[first_bet:] = padded_deficits - log_growth
        if step is None and is_too_low:
            return WealthSummary(math.inf, last_step + 1)
        return WealthSummary(log_peak, step)

    def _find_last_consistent_step(self, mean: float) -> tuple[int, bool]:
        """Return the last step that is consistent with `mean`, and whether the next shows it too low."""
        n = len(self.values)
        if self.population is None:
            return n, False
        total = mean * self.population
        if self.totals[-1] > total:
            return int(self.totals.searchsorted(total, side="right")) - 1, True
        if math.fsum([self.population - n, self.totals[-1], -total]) > 0:
            return n, False
        shortfalls = np.arange(n + 1) - self.totals
        return int(shortfalls.searchsorted((self.population - total) * (1 - _ROUNDING_ERROR))) - 1, False

    def _compute_odds_and_ratios(self, mean: float, start: int, end: int) -> tuple[float, FloatArray]:
        """Return, under `mean`, the odds of the next conditional mean and each value divided by its own."""
        values = self.values[start:end]
        if self.population is None:
            return mean / (1 - mean), values * min(1 / mean, _MAX_RATIO)
        total = mean * self.population
        remaining_totals = total - self.totals[start:end]
        odds = float(remaining_totals[0]) / math.fsum([self.population - start, self.totals[start], -total])
        remaining_count = np.arange(self.population - start, self.population - end, -1.0)
        return odds, values / np.maximum(remaining_totals / remaining_count, 1 / _MAX_RATIO)


def _compute_growth(stakes: FloatArray, ratios: FloatArray, run_length: int) -> tuple[FloatArray, FloatArray]:
    """Return each bet's cumulative product after each run, and the logarithm of its final product."""
    if run_length == 1:
        growth = stakes * ratios + (1 - stakes)
    else:
        # A ratio of 1 changes nothing. With a run in each column, the products are vectorised.
        runs = np.append(ratios, np.ones(-len(ratios) % run_length)) if len(ratios) % run_length else ratios
        runs = np.ascontiguousarray(runs.reshape(-1, run_length).T)
        growth, factors = np.empty((len(stakes), runs.shape[1])), np.empty_like(runs)
        for stake, products in zip(stakes[:, 0], growth, strict=True):
            np.multiply(runs, stake, out=factors)
            np.add(factors, 1 - stake, out=factors).prod(axis=0, out=products)
    np.multiply.accumulate(growth, axis=1, out=growth)
    if growth.min() > 1e-300 and growth[:, -1].max() < 1e305:
        return growth, np.log(growth[:, -1])
    # A product that leaves the range of accurate floats is set to 0 from then on.
    growth[np.logical_or.accumulate(growth <= 1e-300, axis=1)] = 0
    overflowed = np.isinf(growth)
    growth[np.cumsum(overflowed, axis=1) > 1] = 0
    return np.minimum(growth, 1e305), np.where(overflowed[:, -1], -math.inf, np.log(growth[:, -1]))


def _list_block_edges(n: int, target_horizon: int | None) -> list[int]:
    """Blocks are short at the start, where the estimates are poor, and near `target_horizon`."""
    block_edges = [0]
    while (start := block_edges[-1]) < n:
        length = min(start // 2, (target_horizon - start) // 8, target_horizon // 20) if target_horizon else start // 2
        block_edges.append(min(n, start + max(1, min(length, MAX_BLOCK_LENGTH))))
    return block_edges


def _estimate_dispersions(values: FloatArray, starts: StepArray) -> FloatArray:
    """Return the variance of `values` before each of `starts`, relative to the maximum for their mean."""
    sums, squares = (np.append(0.0, np.cumsum(np.add.reduceat(terms, starts))[:-1]) for terms in (values, values**2))
    mean_squares = sums**2 / np.maximum(starts, 1)
    dispersion: FloatArray = (np.maximum(squares - mean_squares, 0) + DISPERSION_PRIOR) / (
        sums - mean_squares + DISPERSION_PRIOR
    )
    return dispersion
