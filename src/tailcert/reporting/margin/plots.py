"""The margin of error as a function of the sample size."""

import math
from fractions import Fraction

import numpy as np

from tailcert.methods.mean_bounds.error_sums import adapt_sum_inequality
from tailcert.methods.mean_bounds.radius import estimate_radii
from tailcert.methods.mean_bounds.requirements import has_infinite_class, has_one_look
from tailcert.methods.mean_bounds.union import apply_union_bound, split_sample
from tailcert.methods.tail_bounds.inequalities.hoeffding import HOEFFDING
from tailcert.model.explanation import Plot, Series
from tailcert.model.guarantees.margin import MarginGuarantee
from tailcert.model.sample import Sample
from tailcert.numerics.arrays import FloatArray

_POINT_COUNT = 60


def plot_radius(sample: Sample, guarantee: MarginGuarantee) -> tuple[Plot, ...]:
    size, epsilon = guarantee.horizon, guarantee.epsilon
    if not isinstance(size, int) or epsilon is None:
        return (_plot_unlimited_horizon(sample, guarantee),)
    if size < 4 or epsilon == 0 or not 0 < guarantee.delta < 1:
        return ()
    if has_one_look(sample):
        population = split_sample(sample)[0].population or math.inf
        steps = _sample_steps(size / 8, min(3 * size, population))
        baseline_scale = np.sqrt(size / steps)
        population_correction = np.sqrt((1 - steps / population) / (1 - size / population)) if size < population else 1
        radius_scale = baseline_scale * population_correction
        label = "Margin of error, scaled to other sample sizes"
        caption = "The margin of error as a function of the sample size. Only the marked point is certified."
    else:
        steps = _sample_steps(size / 8, size)
        steps = steps[estimate_radii(sample, guarantee, steps) < float(sample.observation.range.width or math.inf)]
        baseline_scale = radius_scale = estimate_radii(sample, guarantee, steps) / float(epsilon)
        label = "This guarantee"
        caption = "The margin of error, which holds simultaneously at all sample sizes up to the horizon."
    series = [
        Series(label, "main", steps.tolist(), (float(epsilon) * radius_scale).tolist()),
        Series("This plan", "point", [size], [float(epsilon)]),
    ]
    if baseline := _compute_hoeffding_radius(sample, guarantee.delta):
        series.append(
            Series("Hoeffding's inequality", "textbook", steps.tolist(), (float(baseline) * baseline_scale).tolist())
        )
    return (Plot(caption, "Sample size", "Margin of error", tuple(series), target_axis="y"),) if len(steps) > 1 else ()


def _sample_steps(first: float, last: float) -> FloatArray:
    return np.unique(np.ceil(np.geomspace(max(first, 1), last, _POINT_COUNT)).clip(1, last))


def _compute_hoeffding_radius(sample: Sample, delta: Fraction) -> Fraction | None:
    if not sample.observation.range.width or has_infinite_class(sample):
        return None
    tail = apply_union_bound(adapt_sum_inequality(HOEFFDING)).build_implementation(sample.orient_to_side("upper"))
    return tail.compute_min_level(delta / 2 if sample.side == "both" else delta)


def _plot_unlimited_horizon(sample: Sample, guarantee: MarginGuarantee) -> Plot:
    first, last = float(guarantee.boundary[0].at), float(guarantee.boundary[-1].at)
    steps = _sample_steps(first, max(last, 10 * first))
    series = [Series("This guarantee", "main", steps.tolist(), estimate_radii(sample, guarantee, steps).tolist())]
    baseline = _compute_hoeffding_radius(sample.with_horizon(1), guarantee.delta)
    if baseline is not None:
        baseline_radii = float(baseline) / np.sqrt(steps)
        series.append(
            Series(
                "Hoeffding's inequality, at a fixed sample size", "textbook", steps.tolist(), baseline_radii.tolist()
            )
        )
    caption = "The margin of error, which holds simultaneously at all sample sizes."
    return Plot(caption, "Sample size", "Margin of error", tuple(series), target_axis="y", log_x=True)
