"""An order-independent summary of a sample that bounds the sum of any concave increasing function below."""

import numpy as np

from tailcert.numerics.arrays import FloatArray

_BIN_COUNT = 256
_ULP = 2.0**-52


def spread_to_bin_ends(values: FloatArray, counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Move increasing `values`, with `counts`, to the ends of narrow bins, raising the total of no bin."""
    if len(values) <= 4 * _BIN_COUNT:
        return values, counts
    by_rank = np.arange(_BIN_COUNT) * len(values) // _BIN_COUNT
    by_value = np.searchsorted(values, np.linspace(values[0], values[-1], _BIN_COUNT, endpoint=False))
    starts = np.union1d(by_rank, by_value)
    sizes = np.diff(starts, append=len(values))
    lows, highs = values[starts], values[starts + sizes - 1]
    excesses = np.add.reduceat(counts * (values - np.repeat(lows, sizes)), starts)
    high_counts = excesses / np.maximum(highs - lows, 1e-300) * (1 - _ULP * (sizes + 8))
    # On this grid the subtraction below is exact, so each bin keeps its count.
    high_counts = np.floor(high_counts * 2.0**20) / 2.0**20
    return np.append(lows, highs), np.append(np.add.reduceat(counts, starts) - high_counts, high_counts)


def sum_logarithms(factors: FloatArray, counts: FloatArray) -> FloatArray:
    """Return a lower bound on the sum of `counts * ln(factors)` along the last axis.

    Each factor may have a relative error of up to 2^-43.
    """
    logarithms = np.log(factors)
    rounding = _ULP * (len(counts) + 256) * np.abs(logarithms) + 2.0**-42
    sums: FloatArray = np.sum(counts * (logarithms - rounding), axis=-1)
    return sums
