"""The plot of a threshold, with the baseline and the lower bound."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Literal

from tailcert.errors import NotApplicableError
from tailcert.methods.tail_bounds.registry import INEQUALITIES
from tailcert.methods.tail_bounds.union_bound import UnionBound, assign_sides
from tailcert.model.explanation import Plot, Series
from tailcert.model.guarantees.threshold import ThresholdGuarantee
from tailcert.model.sum_process import SIGNS, SumProcess
from tailcert.reporting.sample_paths import simulate_sample_paths

_POINT_COUNT = 40
_UNLIMITED_STEP_COUNT = 100

Role = Literal["main", "textbook", "floor"]


def plot_threshold(process: SumProcess, guarantee: ThresholdGuarantee) -> Plot:
    """Plot `guarantee` over time if `process` is a sum of increments, and otherwise over thresholds."""
    if process.quantity != "increments":
        return _plot_over_thresholds(process, guarantee)
    paths = simulate_sample_paths(process, guarantee, by_variance=process.variance_budget is not None)
    x_max = float(process.variance_budget or process.horizon or _UNLIMITED_STEP_COUNT)
    x_range = (0.97 * x_max if process.at_end else 0.0, x_max)
    limits = tuple(
        Series("" if side_index else label, role, x_range, (sign * float(level),) * 2, is_method=role != "floor")
        for label, role, level in _list_thresholds(guarantee)
        for side_index, sign in enumerate(SIGNS[process.side])
    )
    caption = f"The threshold, which applies at {'the last step only' if process.at_end else 'every step'}."
    if paths:
        caption += " The sample paths are simulated under the assumptions, for illustration only."
    else:
        paths = (Series("", "reference", (0.0, x_max), (0.0, 0.0)),)  # so that the scale starts at zero
    return Plot(
        caption, "Step" if process.variance_budget is None else "Variance process V", "Partial sum S", (*paths, *limits)
    )


def _list_thresholds(guarantee: ThresholdGuarantee) -> Iterator[tuple[str, Role, Fraction]]:
    yield guarantee.method, "main", guarantee.threshold
    baseline, lower_bound = guarantee.textbook, guarantee.floor
    if guarantee.ranked_by == "threshold":
        if baseline and baseline.value is not None and baseline.method != guarantee.method:
            yield baseline.method, "textbook", baseline.value
        if lower_bound and lower_bound.value != guarantee.threshold:
            yield "Lower bound for any method", "floor", lower_bound.value


def _plot_over_thresholds(process: SumProcess, guarantee: ThresholdGuarantee) -> Plot:
    threshold = float(guarantee.threshold)
    levels = [1.5 * (threshold or 1) * (index + 1) / _POINT_COUNT for index in range(_POINT_COUNT)]
    roles: dict[str, Role] = {guarantee.textbook.method: "textbook"} if guarantee.textbook else {}
    roles[guarantee.method] = "main"
    series = [Series("This guarantee", "point", (threshold,), (float(guarantee.delta),))]
    for inequality in INEQUALITIES:
        if (name := inequality.name) in roles:
            with suppress(NotApplicableError):
                union_bound = UnionBound(assign_sides(inequality, process.side), process)
                probabilities = [math.exp(min(union_bound.estimate_log_bound(level), 0)) for level in levels]
                series.insert(0, Series(name, roles[name], levels, probabilities, is_method=True))
    caption = "The bound on the tail probability, as a function of the threshold."
    return Plot(caption, "Threshold", "Tail probability", tuple(series))
