"""A mixture of constant bets. It covers a drifting mean, and ignores the order of the values."""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from tailcert.methods.confidence_intervals.mixture_grid import GridParameters, get_focus, tune_grid
from tailcert.methods.confidence_intervals.procedure import (
    Counts,
    Design,
    IntervalProcedure,
    LowerLimit,
    StepArray,
    UnitData,
    compute_log_threshold,
    count_events,
    get_size,
    get_values,
    list_plot_steps,
    require,
    require_replacement,
)
from tailcert.methods.registry import Method, Trait
from tailcert.model.explanation import MethodInfo
from tailcert.numerics.arrays import FloatArray

# A variance below the maximum needs the larger stakes of a smaller sample, down to this fraction.
_MIN_RELATIVE_VARIANCE = Fraction(1, 40)
_MAX_TILT = 14.0
_ULP = 2.0**-52
_LOOK_BATCH_SIZE = 8192


def _tune_for_size(n: int) -> GridParameters:
    return tune_grid(n * _MIN_RELATIVE_VARIANCE, Fraction(2 * n), n)


class _Mixture:
    """The bets on n values. Arrays of gains have a row for each step and a column for each bet."""

    def __init__(self, n: int, delta: Fraction, parameters: GridParameters) -> None:
        self.grid = (parameters if parameters.steps else _tune_for_size(n)).build_grid().truncate(n)
        self.log_threshold = compute_log_threshold(delta)
        self.odds = np.expm1(np.minimum(np.sqrt(8 * self.log_threshold / self.grid.steps), _MAX_TILT))

    def sum_gains(self, values: FloatArray, steps: StepArray) -> FloatArray:
        """Return the sums of ln(1 + odds * value) over `values`, up to each of `steps`."""
        starts = np.append(0, steps[:-1])
        sums = [np.add.reduceat(np.log1p(odds * values[: steps[-1]]), starts) for odds in self.odds]
        return np.cumsum(sums, axis=1).T

    def compute_log_wealth(self, gains: FloatArray, steps: StepArray, means: FloatArray) -> FloatArray:
        costs = steps[:, None] * np.log1p(np.outer(means, self.odds)) * (1 + 16 * _ULP)
        is_active = np.arange(len(self.odds)) < self.grid.count_active_bets(steps)[:, None]
        log_terms = np.where(is_active, gains + np.log(self.grid.weights) - 1e-12 - costs, -np.inf)
        log_wealth: FloatArray = np.logaddexp.reduce(log_terms, axis=1)
        return log_wealth


def _round_sums_down(gains: FloatArray, term_counts: StepArray) -> FloatArray:
    """The terms are not negative, so a sum loses at most one rounding for each of them."""
    return gains * (1 - _ULP * (term_counts[:, None] + 16))


class _BettingMixture(IntervalProcedure[GridParameters]):
    def compute_lower_limit(self, data: UnitData, delta: Fraction) -> LowerLimit:
        if self.design.binary and self.design.one_look:
            data = count_events(data)
        has_path = not self.design.one_look and not isinstance(data, Counts)
        steps = list_plot_steps(get_size(data)) if has_path else np.array([get_size(data)])
        mixture = _Mixture(get_size(data), delta, self.parameters)
        if isinstance(data, Counts):
            gains = _round_sums_down(data.events * np.log1p(mixture.odds)[None, :], np.array([1]))
        else:
            gains = _round_sums_down(mixture.sum_gains(get_values(data), steps), steps)
        limits = np.zeros(len(steps))
        # The wealth decreases in the mean, so the limit is found one binary digit at a time.
        for digit in 0.5 ** np.arange(1, 54):
            log_wealth = mixture.compute_log_wealth(gains, steps, limits + digit)
            limits += digit * (log_wealth >= mixture.log_threshold)
        final_log_wealth = float(mixture.compute_log_wealth(gains, steps, limits)[-1])
        statistics = (final_log_wealth, mixture.log_threshold) if limits[-1] else ()
        return LowerLimit(Fraction(limits[-1]), statistics, (lambda: (steps, limits)) if has_path else None)

    def find_first_exclusion(self, values: FloatArray, mean: float, delta: Fraction) -> int | None:
        """The mean drifts, so an exclusion between two listed looks does not hold at either of them."""
        n, listed_looks = len(values), self.design.listed_looks
        mixture = _Mixture(n, delta, self.parameters)
        looks = np.array(listed_looks, dtype=np.intp) if listed_looks else np.arange(1, n + 1)
        looks = looks[looks <= n]
        read_count, gains = 0, np.zeros((1, len(mixture.odds)))
        for start in range(0, len(looks), _LOOK_BATCH_SIZE):
            steps = looks[start : start + _LOOK_BATCH_SIZE]
            gains = gains[-1] + mixture.sum_gains(values[read_count:], steps - read_count)
            read_count = int(steps[-1])
            log_wealth = mixture.compute_log_wealth(_round_sums_down(gains, steps), steps, np.array([mean]))
            is_excluded = log_wealth >= mixture.log_threshold
            if is_excluded.any():
                return int(steps[np.argmax(is_excluded)])
        return None

    def verify_parameters(self) -> None:
        has_target = bool(self.parameters.steps) or self.design.one_look
        require(has_target, "requires `steps` in its tuning, because the size is not fixed", "horizon")

    def get_template_context(self) -> Mapping[str, object]:
        horizon = self.design.horizon
        parameters = _tune_for_size(horizon) if horizon and not self.parameters.steps else self.parameters
        return {"grid_rows": parameters.list_rows(), "max_tilt": _MAX_TILT}


def _build_procedure(design: Design) -> _BettingMixture:
    require_replacement(design)
    if design.one_look and design.horizon is None:
        return _BettingMixture(design, GridParameters())
    if design.horizon and (design.one_look or not design.focus):
        return _BettingMixture(design, _tune_for_size(design.horizon))
    low, high = get_focus(design)
    return _BettingMixture(design, tune_grid(low * _MIN_RELATIVE_VARIANCE, high, design.horizon))


METHOD = Method(
    MethodInfo(
        "betting-mixture",
        "Mixture martingale confidence sequence",
        "Bounded observations whose conditional means may vary; any stopping time.",
        "A candidate average conditional mean is rejected while a mixture of likelihood ratios is at least 1/δ.",
        "Robbins (1970), Statistical methods related to the law of the iterated logarithm;"
        " Hoeffding (1963), Probability inequalities for sums of bounded random variables",
    ),
    _build_procedure,
    traits=frozenset({Trait.TIME_UNIFORM}),
    parameter_type=GridParameters,
)
