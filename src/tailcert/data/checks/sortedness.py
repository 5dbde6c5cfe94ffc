"""A fixed permutation test for trend and runs, which detects sorted rows.

Values are dichotomised at quantiles, which no permutation changes. Each statistic of the resulting indicators
is then hypergeometric within a block of exchangeable rows. Bonferroni's inequality combines the statistics.
"""

import math
from collections.abc import Iterator

import numpy as np

from tailcert.expressions.exact_column import BoolArray, IndexArray
from tailcert.numerics.arrays import FloatArray

SIGNIFICANCE_LEVEL = 1e-6
_QUANTILES = (0.1, 0.5, 0.9)
_SPLIT_FRACTIONS = (1 / 16, 1 / 4, 1 / 2, 3 / 4, 15 / 16)


def bound_p_value(values: FloatArray | BoolArray, block_keys: FloatArray | None = None) -> float:
    """Return a p-value for exchangeability within each run of equal `block_keys`, or of all `values`."""
    if len(values) < 2:
        return 1.0
    starts = _find_block_starts(block_keys)
    p_values = [_test_indicators(indicators, starts) for indicators in _dichotomise_values(values)]
    return min(1.0, min(p_values, default=1.0) * max(len(p_values), 1))


def bound_assignment_p_value(treated: BoolArray, shares: FloatArray, block_keys: FloatArray | None = None) -> float:
    """Return a p-value for a trend in the martingale differences `treated - shares` (Azuma-Hoeffding)."""
    starts = _find_block_starts(block_keys)
    sizes = np.diff(starts, append=len(treated))
    weights = np.arange(len(treated), dtype=np.float64)
    weights -= np.repeat(starts + (sizes - 1) / 2, sizes)
    squared_norm = float(weights @ weights)
    trend = float(weights @ (treated - shares))
    return min(1.0, 2 * math.exp(-2 * trend**2 / squared_norm)) if squared_norm else 1.0


def _find_block_starts(block_keys: FloatArray | None) -> IndexArray:
    return np.zeros(1, np.intp) if block_keys is None else np.flatnonzero(np.diff(block_keys, prepend=-np.inf))


def _dichotomise_values(values: FloatArray | BoolArray) -> Iterator[BoolArray]:
    if values.dtype == np.bool_:
        yield np.asarray(values, np.bool_)
        return
    ascending = np.sort(values)
    low_counts = set()
    for quantile in _QUANTILES:
        target = quantile * len(values)
        ends = (int(ascending.searchsorted(ascending[int(target)], side)) for side in ("left", "right"))
        if splits := [(abs(end - target), end) for end in ends if 0 < end < len(values)]:
            low_counts.add(min(splits)[1])
    thresholds = ascending[sorted(low_counts)]
    del ascending
    for threshold in thresholds:
        yield values >= threshold


def _test_indicators(indicators: BoolArray, starts: IndexArray) -> float:
    """The level is divided equally among four tests: each perfect sort, the runs, and the fixed splits."""
    cumulative = np.zeros(len(indicators) + 1, np.min_scalar_type(-len(indicators) - 1))
    np.cumsum(indicators, dtype=cumulative.dtype, out=cumulative[1:])
    run_starts = indicators.copy()
    run_starts[1:] &= ~indicators[:-1]
    run_starts[starts] = indicators[starts]
    run_counts = np.add.reduceat(run_starts, starts, dtype=cumulative.dtype)
    sizes = np.diff(starts, append=len(indicators))
    ones = cumulative[starts + sizes] - cumulative[starts]
    is_mixed = (ones > 0) & (ones < sizes)
    if not is_mixed.any():
        return 1.0
    starts, sizes, ones, run_counts = (array[is_mixed] for array in (starts, sizes, ones, run_counts))
    zeros = sizes - ones

    def bound_split_tails(prefix_sizes: IndexArray) -> tuple[float, float]:
        """Bound the probability of so many ones, and of so many zeros, in the blocks' prefixes."""
        prefix_ones = int((cumulative[starts + prefix_sizes] - cumulative[starts]).sum())
        return (
            _bound_upper_tail(prefix_ones, sizes, ones, prefix_sizes),
            _bound_upper_tail(int(prefix_sizes.sum()) - prefix_ones, sizes, zeros, prefix_sizes),
        )

    splits = [min(bound_split_tails(np.rint(sizes * fraction).astype(np.intp))) for fraction in _SPLIT_FRACTIONS]
    # The ones that follow a one are distributed as `ones` draws from a population with `ones - 1` successes.
    runs = _bound_upper_tail(int(ones.sum() - run_counts.sum()), sizes, ones - 1, ones)
    descending, ascending = bound_split_tails(ones)[0], bound_split_tails(zeros)[1]
    return 4 * min(descending, ascending, runs, 2 * len(splits) * min(splits))


def _bound_upper_tail(total: int, populations: IndexArray, successes: IndexArray, draws: IndexArray) -> float:
    """Bound the probability that a sum of independent hypergeometric variables is at least `total`."""
    rates = successes / populations
    means = draws * rates
    excess = total - float(means.sum())
    if excess < 0.5:
        return 1.0
    if len(populations) == 1:
        return _bound_hypergeometric_tail(total, int(populations[0]), int(successes[0]), int(draws[0]))
    # A hypergeometric variable is a sum of independent Bernoulli variables, so Bennett's inequality applies.
    variance = float((means * (1 - rates) * (populations - draws) / (populations - 1)).sum())
    return math.exp(excess - (variance + excess) * math.log1p(excess / variance))


def _bound_hypergeometric_tail(count: int, population: int, successes: int, draws: int) -> float:
    """The probabilities are log-concave, so a geometric series bounds the tail."""
    failures = population - successes
    ratio = (successes - count) * (draws - count) / ((count + 1) * (failures - draws + count + 1))
    log_probability = (
        _compute_log_binomial(successes, count)
        + _compute_log_binomial(failures, draws - count)
        - _compute_log_binomial(population, draws)
    )
    # The factor covers the rounding error of `lgamma`.
    return 1.001 * math.exp(log_probability) / (1 - ratio) if ratio < 1 else 1.0


def _compute_log_binomial(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
