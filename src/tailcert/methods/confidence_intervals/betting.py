"""A confidence sequence by betting, for one mean, with or without replacement."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import cache

import numpy as np

from tailcert.methods.confidence_intervals import wealth
from tailcert.methods.confidence_intervals.mixture_grid import GridParameters, get_focus, tune_grid
from tailcert.methods.confidence_intervals.procedure import (
    Design,
    IntervalProcedure,
    LowerLimit,
    StepArray,
    UnitData,
    compute_row_order,
    get_values,
    guess_limit_range,
    narrow_bracket,
    require,
    require_constant_mean,
)
from tailcert.methods.confidence_intervals.wealth import WealthProcess, WealthSummary
from tailcert.methods.registry import Method, Trait
from tailcert.model.explanation import MethodInfo
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.search import find_feasible_root

_EARLY_FRACTION, _MIN_EARLY_STEPS = Fraction(1, 50), 10
_PATH_POINT_COUNT = 14
_STOP_MARGIN = 30.0  # a pass stops once the log wealth exceeds the threshold by this much
# Without this minimum, a search that excludes no mean would bisect down to the smallest float.
_MIN_GAIN = 1e-15
# The search stops within this fraction of a standard error. In a large sample, each digit costs passes.
_FINE_TOLERANCE, _COARSE_TOLERANCE, _LARGE_SAMPLE_SIZE = 1e-5, 4e-3, 50_000


def _tune_early_grid(steps: int) -> GridParameters:
    return tune_grid(Fraction(_MIN_EARLY_STEPS), Fraction(steps), steps)


class _Betting(IntervalProcedure[GridParameters]):
    def compute_lower_limit(self, data: UnitData, delta: Fraction) -> LowerLimit:
        *early_processes, process = self._build_processes(get_values(data), delta)
        n, average = len(process.values), float(np.mean(process.values))
        min_mean, max_mean = process.get_mean_range()
        deviation = float(np.std(process.values))
        standard_error = deviation / math.sqrt(n) + 1 / n
        early_cutoff = max_mean  # the early process excludes no mean at or above this one

        @cache
        def evaluate_mean(mean: float, stop_at: float = _STOP_MARGIN) -> WealthSummary:
            nonlocal early_cutoff
            if not min_mean < mean < max_mean:
                return WealthSummary(math.inf if mean <= min_mean else -math.inf, None)
            if early_processes and mean < early_cutoff:
                if (summary := early_processes[0].compute_wealth(mean, stop_at)).step:
                    return summary
                early_cutoff = mean
            return process.compute_wealth(mean, stop_at)

        def compute_excess(mean: float) -> float:
            """Bets that target a horizon end at the threshold or far from it, so only the sign is used."""
            log_peak = evaluate_mean(mean).log_peak
            return -log_peak if self.parameters.steps else -math.inf if log_peak >= 0 else math.inf

        min_limit = min_mean + _MIN_GAIN
        guesses = (*guess_limit_range(average, deviation, n, delta), min_limit)
        limit, infeasible = narrow_bracket(compute_excess, min_mean, max_mean, guesses)
        if infeasible > min_limit:
            scale = _FINE_TOLERANCE if n < _LARGE_SAMPLE_SIZE else _COARSE_TOLERANCE
            tolerance = standard_error / max(average, standard_error) * scale
            limit = find_feasible_root(compute_excess, limit, infeasible, tolerance)

        def compute_path() -> tuple[StepArray, FloatArray]:
            """A mean and the step that excluded it are a point on the running limit."""
            points, distance = [(evaluate_mean(limit).step, limit), (n, limit)], limit - min_mean
            if distance > 0:
                offset_range = min(standard_error, distance / 50), min(300 * standard_error, distance * 0.98)
                means = limit - np.geomspace(*offset_range, _PATH_POINT_COUNT)
                points += [(evaluate_mean(mean, stop_at=0).step, mean) for mean in means[::-1]]
            steps, limits = zip(*sorted((step, mean) for step, mean in points if step), strict=True)
            return np.array(steps), np.array(limits)

        path = None if self.design.one_look else compute_path
        return LowerLimit(process.convert_to_exact(limit), (evaluate_mean(limit).step,), path)

    def find_first_exclusion(self, values: FloatArray, mean: float, delta: Fraction) -> int | None:
        processes = self._build_processes(values, delta)
        steps = (process.compute_wealth(mean, stop_at=0).step for process in processes)
        return min(filter(None, steps), default=None)

    def verify_parameters(self) -> None:
        has_target = bool(self.parameters.steps or self.design.one_look or self.design.horizon)
        require(has_target, "requires `steps` in its tuning, because `horizon` is not a count", "horizon")

    def get_template_context(self) -> Mapping[str, object]:
        early_steps = self._count_early_steps()
        return {
            "grid_rows": self.parameters.list_rows(),
            "early_steps": early_steps,
            "early_grid_rows": _tune_early_grid(early_steps).list_rows() if early_steps else None,
            "early_fraction": _EARLY_FRACTION,
            "late_fraction": 1 - _EARLY_FRACTION,
            "max_stake": wealth.MAX_STAKE,
            "dispersion_prior": wealth.DISPERSION_PRIOR,
            "horizon_factor": wealth.HORIZON_FACTOR,
            "max_block_length": wealth.MAX_BLOCK_LENGTH,
            "long_block_length": wealth.LONG_BLOCK_LENGTH,
            "run_length": wealth.RUN_LENGTH,
        }

    def _count_early_steps(self) -> int:
        """Bets that target the horizon exclude little at first, so a mixture covers any early looks."""
        steps = 0 if self.parameters.steps or self.design.one_look else (self.design.horizon or 0) // 8
        return steps if steps >= max((_MIN_EARLY_STEPS, *self.design.listed_looks[:1])) else 0

    def _build_processes(self, values: FloatArray, delta: Fraction) -> list[WealthProcess]:
        """Each process excludes means with its fraction of `delta`. The last one reads all `values`."""
        design, population = self.design, self.design.population
        bets = self.parameters.build_grid() if self.parameters.steps else design.horizon or len(values)
        if early_steps := self._count_early_steps():
            early_grid = _tune_early_grid(early_steps).build_grid()
            return [
                WealthProcess(values[:early_steps], delta * _EARLY_FRACTION, early_grid, population),
                WealthProcess(values, delta * (1 - _EARLY_FRACTION), bets, population),
            ]
        return [WealthProcess(values[compute_row_order(len(values), design)], delta, bets, population)]


def _build_procedure(design: Design) -> _Betting:
    require_constant_mean(design)
    # Near a census the last draws determine the mean, so bets that target them would be small until then.
    is_near_census = 2 * (design.horizon or 0) > (design.population or math.inf)
    if design.one_look or (design.horizon and not design.focus and not is_near_census):
        return _Betting(design, GridParameters())
    return _Betting(design, tune_grid(*get_focus(design), design.horizon or design.population))


METHOD = Method(
    MethodInfo(
        "betting",
        "Betting confidence sequence",
        "Bounded observations with a constant conditional mean, or sampled without replacement; any stopping time.",
        "A candidate mean is rejected once its test martingale reaches 1/δ.",
        "Waudby-Smith and Ramdas (2024), Estimating means of bounded random variables by betting; "
        "Voráček and Orabona (2025)",
    ),
    _build_procedure,
    traits=frozenset({Trait.ORDER_DEPENDENT, Trait.TIME_UNIFORM}),
    parameter_type=GridParameters,
)
