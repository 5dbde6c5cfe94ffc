"""The plot of a time-uniform boundary, with the baseline boundary and sample paths."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from tailcert.methods.boundaries import tabulation
from tailcert.methods.boundaries.boundary import Boundary
from tailcert.methods.boundaries.registry import BASELINE_METHODS
from tailcert.methods.boundaries.selection import select_boundary
from tailcert.model.explanation import Plot, Series
from tailcert.model.facts import Facts
from tailcert.model.guarantees.boundary import BoundaryGuarantee
from tailcert.model.sum_process import SIGNS, SumProcess
from tailcert.reporting.sample_paths import simulate_sample_paths

_POINT_COUNT = 400
_CAPTION = "The time-uniform boundary. With the stated probability, the partial sums never cross it."
_AXIS_TO_FOCUS_RATIO = Fraction(5, 4)


def plot_boundary(facts: Facts[SumProcess], guarantee: BoundaryGuarantee, boundary: Boundary) -> Plot:
    """Plot `boundary`, which is restored from `guarantee`, over the focus of `facts`."""
    process, focus = facts.setting, tabulation.resolve_focus(facts.question, facts.setting)
    step_variance = tabulation.get_table_step_variance(facts.question, process, boundary.indexed_by)
    end, x_unit = focus[1] * _AXIS_TO_FOCUS_RATIO, float(step_variance or 1)
    end = min(end, tabulation.compute_max_variance(process) or end)
    variances = np.linspace(0, float(end), _POINT_COUNT)
    xs = (variances / x_unit).tolist()

    boundaries = {guarantee.method: boundary}
    method = BASELINE_METHODS.find_method(guarantee.textbook.method) if guarantee.textbook else None
    if method and method.name != guarantee.method and boundary.indexed_by == "variance":
        selection = select_boundary(process, guarantee.delta, focus, method.name, (method,))
        boundaries[method.name] = Boundary.from_proofs(process, selection.proofs)
    series = [
        Series("" if side_index else name, "main" if curve is boundary else "textbook", xs, ys.tolist(), is_method=True)
        for name, curve in boundaries.items()
        for side_index, ys in enumerate(np.outer(SIGNS[process.side], curve.estimate_thresholds(variances)))
    ]
    if boundary.indexed_by == "squares":
        return Plot(_CAPTION, "Sum of squares Q", "Partial sum S", tuple(series))
    if stopped := tabulation.stop_at_variance(process, end):
        by_variance = stopped.variance_budget is not None
        scale = float(1 if by_variance else tabulation.get_constant_step_variance(process) or 1) / x_unit
        paths = simulate_sample_paths(stopped, guarantee, by_variance)
        series += [replace(path, xs=[scale * x for x in path.xs]) for path in paths]
    return Plot(_CAPTION, "Step" if step_variance else "Variance process V", "Partial sum S", tuple(series))
