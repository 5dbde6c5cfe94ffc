"""Comparing a running sum with a growing boundary at every step."""

from fractions import Fraction
from functools import partial

import numpy as np

from tailcert.data.checks.checked_data import CheckedData
from tailcert.errors import Problem, Refusal
from tailcert.expressions.exact_column import EPSILON, UNDERFLOW_ERROR, ExactColumn
from tailcert.methods.boundaries.boundary import Boundary
from tailcert.model.evaluation import Evaluation
from tailcert.model.facts import Facts
from tailcert.model.guarantees.boundary import BoundaryGuarantee
from tailcert.model.sum_process import SumProcess
from tailcert.questions.evaluation.sums import LimitComparison, SumFindings, SumPath, evaluate_sum


def evaluate_data(
    facts: Facts[SumProcess], guarantee: BoundaryGuarantee, checked: CheckedData
) -> Evaluation[SumFindings]:
    """Find the first step at which the sum of `checked` exceeds the boundary of `guarantee`."""
    boundary = Boundary.from_proofs(facts.setting, guarantee.proofs)
    return evaluate_sum(facts, guarantee, checked, partial(_compare_path, boundary))


def _compare_path(boundary: Boundary, path: SumPath) -> LimitComparison:
    sums, count = path.increments.running_sums, path.covered_count
    times = _square_column(path.increments).running_sums if boundary.indexed_by == "squares" else path.variance_process
    if times is None:
        message = "The boundary is a function of the variance so far, which these data do not show."
        raise Refusal(Problem("data", message, "Add the columns that the variance of a step depends on."))

    def bound_time(row: int) -> Fraction:
        return sum(times.enclose_row(row), Fraction(0))

    def bound_point(row: int) -> tuple[Fraction, Fraction]:
        """Round the sum towards 0 and the time upwards, so that a crossing is certain."""
        total, error = sums.enclose_row(row)
        inner_sum = max(total - error, Fraction(0)) if total > 0 else min(total + error, Fraction(0))
        return inner_sum, bound_time(row)

    return LimitComparison(
        boundary.find_first_crossing(sums.values[:count], times.values[:count], bound_point) if count else None,
        lambda row: boundary.compute_threshold(bound_time(row)),
        lambda rows: boundary.estimate_thresholds(times.values[rows]),
    )


def _square_column(column: ExactColumn) -> ExactColumn:
    values = column.values**2
    errors = 2 * column.errors * (2 * np.abs(column.values) + column.errors) + EPSILON * values + UNDERFLOW_ERROR
    return ExactColumn(values, errors, lambda row: column.exact(row) ** 2)
