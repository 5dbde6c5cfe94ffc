"""The derivation and plot of a running sum against its limit."""

from itertools import pairwise

import numpy as np

from tailcert.model.explanation import Derivation, Explanation, Plot, Series
from tailcert.model.facts import Facts
from tailcert.model.guarantees.base import Guarantee
from tailcert.model.sum_process import SIGNS, SumProcess
from tailcert.questions.evaluation.sums import SumFindings

_PLOTTED_SEGMENT_COUNT = 120


def explain_findings(facts: Facts[SumProcess], _: Guarantee, findings: SumFindings) -> Explanation:
    """Return the step that compares the sum in `findings` with its limit."""
    path, row = findings.path, findings.last_row
    values = {
        "side": facts.setting.side,
        "is_crossed": findings.comparison.crossing_row is not None,
        "last_step": row + 1,
        "sum": float(path.increments.running_sums.values[row]),
        "variance": None if path.variance_process is None else float(path.variance_process.values[row]),
        "limit": findings.limit,
        "budget": facts.setting.variance_budget,
        "budget_spent_at": path.covered_count + 1 if path.covered_count < len(path.increments) else None,
        "is_continuous": facts.question.looks == "continuous",
    }
    return Explanation((Derivation("results/crossing", values=values),))


def plot_findings(facts: Facts[SumProcess], _: Guarantee, findings: SumFindings) -> tuple[Plot, ...]:
    """Plot the path in `findings`, thinned to the extremes of its segments so that no excursion is lost."""
    sums, covered_count = findings.path.increments.running_sums.values, findings.path.covered_count
    crossing_row = findings.comparison.crossing_row
    edges = np.unique(np.linspace(0, len(sums), _PLOTTED_SEGMENT_COUNT + 1).astype(int))
    extremes = [start + select(sums[start:end]) for start, end in pairwise(edges) for select in (np.argmin, np.argmax)]
    rows = np.unique([0, len(sums) - 1, crossing_row or 0, max(covered_count - 1, 0), *extremes])
    covered_rows = rows[rows < covered_count]
    series = [Series("Partial sum", "data", [0, *(rows + 1).tolist()], [0.0, *sums[rows].tolist()])]
    for sign in SIGNS[facts.setting.side] if len(covered_rows) else ():
        label, limits = ("Threshold" if len(series) == 1 else "", findings.comparison.approximate_limits(covered_rows))
        series.append(Series(label, "main", (covered_rows + 1).tolist(), (sign * limits).tolist()))
    if crossing_row is not None:
        series.append(Series("First crossing", "point", [crossing_row + 1], [float(sums[crossing_row])]))
    caption = "The partial sums and the threshold, over the steps that the guarantee covers."
    return (Plot(caption, "Step", "Partial sum S", tuple(series)),)
