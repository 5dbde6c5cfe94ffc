"""The empirical Bernstein confidence sequence with predictable plug-in rates."""

from fractions import Fraction

import numpy as np

from tailcert.methods.confidence_intervals.procedure import (
    Design,
    IntervalProcedure,
    LowerLimit,
    UnitData,
    compute_log_threshold,
    compute_row_order,
    get_values,
    list_plot_steps,
    require_constant_mean,
)
from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.model.explanation import MethodInfo
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.exact import round_to_rational

_MAX_RATE = 0.5
_ULP = 2.0**-52


def _compute_limits(values: FloatArray, delta: Fraction, design: Design) -> tuple[FloatArray, tuple[FloatArray, ...]]:
    """Return the limit at each step, and the three cumulative sums that determine it."""
    n, log_threshold = len(values), compute_log_threshold(delta)
    values = values[compute_row_order(n, design)]
    steps = np.arange(1.0, n + 1)
    totals = np.cumsum(values)
    centres = (0.5 + totals) / (steps + 1)
    variances = (0.25 + np.cumsum((values - centres) ** 2)) / (steps + 1)
    target_sizes = n if design.one_look else design.horizon or steps * np.log1p(steps)
    rates = np.minimum(np.sqrt(2 * log_threshold / (_lag_by_one_step(variances, 0.25) * target_sizes)), _MAX_RATE)
    penalties = np.cumsum((values - _lag_by_one_step(centres, 0.5)) ** 2 * (-np.log1p(-rates) - rates))
    if design.population is not None:
        remaining = design.population - steps + 1
        gains = np.cumsum(rates * (values + _lag_by_one_step(totals, 0.0) / remaining))
        weights = np.cumsum(rates * design.population / remaining)
    else:
        gains, weights = np.cumsum(rates * values), np.cumsum(rates)
    # Each sum has non-negative terms, so its relative error is at most a few roundings for each step.
    error_bound = 2 * _ULP * (steps + 16) * (gains + log_threshold + penalties + weights)
    return (gains - log_threshold - penalties - error_bound) / weights, (gains, penalties, weights)


def _lag_by_one_step(cumulative: FloatArray, initial_value: float) -> FloatArray:
    return np.append(initial_value, cumulative[:-1])


class _EmpiricalBernstein(IntervalProcedure[Parameters]):
    def compute_lower_limit(self, data: UnitData, delta: Fraction) -> LowerLimit:
        limits, sums = _compute_limits(get_values(data), delta, self.design)
        best_index, plot_steps = int(np.argmax(limits)), list_plot_steps(len(limits))
        cumulative = np.maximum.accumulate(limits)[plot_steps - 1]
        statistics = (best_index + 1, *(round_to_rational(terms[best_index], 6) for terms in sums))
        path = None if self.design.one_look else lambda: (plot_steps, cumulative)
        return LowerLimit(Fraction(limits[best_index]), statistics, path)

    def find_first_exclusion(self, values: FloatArray, mean: float, delta: Fraction) -> int | None:
        is_above = _compute_limits(values, delta, self.design)[0] > mean
        return int(np.argmax(is_above)) + 1 if is_above.any() else None


def _build_procedure(design: Design) -> _EmpiricalBernstein:
    require_constant_mean(design)
    return _EmpiricalBernstein(design, Parameters())


METHOD = Method(
    MethodInfo(
        "empirical-bernstein",
        "Empirical Bernstein confidence sequence",
        "Bounded observations with a constant conditional mean, or sampled without replacement; any stopping time.",
        "Each bound is a weighted sample mean plus or minus a margin that depends on the empirical variance.",
        "Waudby-Smith and Ramdas (2024), Estimating means of bounded random variables by betting",
    ),
    _build_procedure,
    traits=frozenset({Trait.ORDER_DEPENDENT, Trait.TIME_UNIFORM}),
)
