"""The radius that a recorded guarantee gives at each step, around the average of the steps so far."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from tailcert.methods.mean_bounds.anytime import RadiusCurve
from tailcert.methods.mean_bounds.preparation import normalize_sample
from tailcert.methods.mean_bounds.requirements import has_one_look
from tailcert.methods.mean_bounds.union import split_sample
from tailcert.model.guarantees.margin import MarginGuarantee
from tailcert.model.sample import Sample
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.exact import round_up

_ROUNDING_FACTOR = 1 + 2.0**-49
_CURVE_ROUNDING_FACTOR = 1 + 1e-6


def compute_radius(sample: Sample, guarantee: MarginGuarantee, step: int) -> Fraction | None:
    """Return the proved radius of `guarantee` at `step`, rounded up, or `None` if there is none."""
    size, epsilon = guarantee.horizon, guarantee.epsilon
    if step < 1:
        return None
    if step == sample.population:
        return Fraction(0)
    if epsilon is None or not isinstance(size, int):
        return RadiusCurve.from_proofs(normalize_sample(sample), guarantee.proofs).compute_radius(step)
    if step == size:
        return epsilon
    if step > size or not covers_earlier_steps(sample, size):
        return None
    population = split_sample(sample)[-1].population
    correction = Fraction(population - step, population - size) if population else 1
    radius, width = epsilon * size / step * correction, normalize_sample(sample).observation.range.width
    return round_up(radius if width is None else min(radius, width))


def estimate_radii(sample: Sample, guarantee: MarginGuarantee, steps: NDArray[np.integer] | FloatArray) -> FloatArray:
    """Return the radii of `guarantee` at `steps` as floats, infinite where there is none.

    They are at least the true radii, except with an unlimited horizon, where they are inflated estimates.
    """
    size, epsilon, counts = guarantee.horizon, guarantee.epsilon, np.asarray(steps, dtype=float)
    if epsilon is None or not isinstance(size, int):
        curve = RadiusCurve.from_proofs(normalize_sample(sample), guarantee.proofs)
        return curve.estimate_radii(counts) * _CURVE_ROUNDING_FACTOR
    is_covered = counts <= size if covers_earlier_steps(sample, size) else counts == size
    population = split_sample(sample)[-1].population
    correction = (population - counts) / (population - size) if population and population > size else 1
    width = normalize_sample(sample).observation.range.width
    max_radius = np.inf if width is None else float(width)
    capped = np.minimum(float(epsilon) * (size / counts) * correction, max_radius)
    return np.where(is_covered, capped * _ROUNDING_FACTOR, np.inf)


def covers_earlier_steps(sample: Sample, size: int) -> bool:
    """Return whether a radius at `size` implies radii at earlier steps. That of a census does not."""
    population = split_sample(sample)[-1].population
    return not has_one_look(sample.with_horizon(size)) and (population is None or size < population)
