"""An upper bound on the probability that a randomly weighted average of knots is at most a level.

The weights are uniform on the simplex, so this is P(Y > 0) for Y = Σ (level - knot) E with
independent exponentials E. The trapezoid rule for its inversion integral can only overestimate, and the
omitted terms, the merging of close knots and rounding are each added to it. The steps are in
templates/derivations/intervals/gaffke.html.j2.
"""

import math
from dataclasses import dataclass

import numpy as np

from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.search import find_feasible_root

_BIN_COUNT = 512
_MAX_TERMS_TIMES_KNOTS = 200_000
_NEGLIGIBLE_MODULUS = 1e-11
_ULP = 2.0**-52


@dataclass(frozen=True)
class Knots:
    """Bins of values. A bin of one distinct value has a `sum_of_squares` of 0."""

    means: FloatArray
    counts: FloatArray
    minima: FloatArray
    sum_of_squares: FloatArray  # of the deviations from the mean
    rounding_error: float  # at least the rounding error of any mean


def merge_knots(values: FloatArray, counts: FloatArray) -> Knots:
    """Merge increasing `values`, with `counts`, into bins that are narrow both in rank and in value."""
    by_rank = np.arange(_BIN_COUNT) * len(values) // _BIN_COUNT
    by_value = np.searchsorted(values, np.linspace(values[0], values[-1], _BIN_COUNT, endpoint=False))
    # The lowest knot is not merged, since the bound on the omitted terms depends on it.
    starts = np.unique(np.concatenate([by_rank, by_value, [min(1, len(values) - 1)]]))
    sizes = np.diff(starts, append=len(values))
    minima, totals = values[starts], np.add.reduceat(counts, starts)
    excesses = values - np.repeat(minima, sizes)
    offsets = np.add.reduceat(counts * excesses, starts) / totals
    sum_of_squares = np.add.reduceat(counts * (excesses - np.repeat(offsets, sizes)) ** 2, starts)
    return Knots(minima + offsets, totals, minima, sum_of_squares, _ULP * (2 + float(np.max(sizes * offsets))))


def bound_log_probability(knots: Knots, level: float) -> float:
    """Bound above the log probability that the weighted average is below `level - knots.rounding_error`."""
    coefficients = level - knots.means
    max_coefficient = float(coefficients[0])
    if max_coefficient <= 0:
        return -math.inf
    if coefficients[-1] >= 0:
        return 0.0
    coefficients /= max_coefficient
    tilt = _find_saddle_point(coefficients, knots.counts)
    denominators = 1 - tilt * coefficients
    slopes = coefficients / denominators
    log_factors = -knots.counts * np.log1p(-tilt * coefficients)
    log_peak = float(np.sum(log_factors))
    # This period makes the aliasing error negligible. Any period gives a true bound.
    spacing = 2 * math.pi / max((32 + max(0.0, -log_peak)) / tilt, 32 / (1 - tilt))
    merging_error = float(np.sum(knots.sum_of_squares / (max_coefficient - tilt * (level - knots.minima)) ** 2))
    # Each logarithm and angle moves by a few roundings of its size, and each sum by one for each knot.
    rounding = _ULP * (len(coefficients) + 32)
    fixed_rounding = rounding * (1 + float(np.sum(np.abs(log_factors))))
    rounding *= float(np.sum(knots.counts * np.abs(slopes) / np.minimum(denominators, 1)))

    term_count = 32
    while (
        term_count * len(coefficients) < _MAX_TERMS_TIMES_KNOTS
        and _compute_moduli(knots, slopes * spacing * term_count) > _NEGLIGIBLE_MODULUS
    ):
        term_count += term_count // 2
    frequencies = spacing * np.arange(term_count + 1)
    angles = np.outer(frequencies, slopes)
    radii = np.hypot(tilt, frequencies)
    moduli = _compute_moduli(knots, angles)
    phases = np.sum(knots.counts * np.arctan(angles), axis=1) - np.arctan2(frequencies, tilt)
    # `merging_error` is twice the Taylor remainder, which also covers its own rounding.
    errors = np.expm1(np.minimum(merging_error * radii**2 + rounding * radii + fixed_rounding + _ULP * term_count, 700))
    with np.errstate(over="ignore"):
        summands = spacing / math.pi * moduli * (np.cos(phases) + errors) / radii
        summands[0] /= 2
        truncation_errors = moduli[1:] * (1 + errors[1:]) * np.hypot(1, 1 / angles[1:, 0]) / math.pi
        totals = (np.cumsum(summands)[1:] + truncation_errors)[errors[1:] < 1]
    # Where the series fails, Chernoff's bound is used.
    return min(0.0, log_peak + math.log(float(np.min(totals, initial=1 + errors[0]))))


def _compute_moduli(knots: Knots, angles: FloatArray) -> FloatArray:
    """Return the modulus of the moment generating function, relative to its value on the real line."""
    moduli: FloatArray = np.exp(-np.sum(knots.counts * np.log1p(angles**2), axis=-1) / 2)
    return moduli


def _find_saddle_point(coefficients: FloatArray, counts: FloatArray) -> float:
    def compute_slope(tilt: float) -> float:
        return float(np.sum(counts * coefficients / (1 - tilt * coefficients))) - 1 / tilt

    return find_feasible_root(compute_slope, 1e-30, 1 - 1e-6, 1e-4) if compute_slope(1 - 1e-6) > 0 else 1 - 1e-6
