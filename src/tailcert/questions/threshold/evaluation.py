"""Comparing a running sum with a constant threshold at the planned looks."""

from fractions import Fraction
from functools import partial

import numpy as np

from tailcert.data.checks.checked_data import CheckedData
from tailcert.expressions.exact_column import find_first_row
from tailcert.model.evaluation import Evaluation
from tailcert.model.facts import Facts
from tailcert.model.guarantees.threshold import ThresholdGuarantee
from tailcert.model.sum_process import SIGNS, SumProcess
from tailcert.questions.evaluation.sums import LimitComparison, SumFindings, SumPath, evaluate_sum


def evaluate_data(
    facts: Facts[SumProcess], guarantee: ThresholdGuarantee, checked: CheckedData
) -> Evaluation[SumFindings]:
    """Find the first look at which the sum of `checked` exceeds `guarantee.threshold`."""
    return evaluate_sum(facts, guarantee, checked, partial(_compare_path, facts, guarantee.threshold))


def _compare_path(facts: Facts[SumProcess], threshold: Fraction, path: SumPath) -> LimitComparison:
    process, looks, sums = facts.setting, facts.question.looks, path.increments.running_sums
    if process.at_end or isinstance(looks, tuple):
        steps = looks if isinstance(looks, tuple) else (len(sums),)
        look_rows = np.array([step - 1 for step in steps if step <= path.covered_count], dtype=np.intp)
        sums = sums.take_rows(look_rows)
    else:
        look_rows, sums = np.arange(path.covered_count), sums.take_prefix(path.covered_count)
    exceedances = [sums.compute_signs(sign * threshold) == sign for sign in SIGNS[process.side]]
    index = find_first_row(np.logical_or.reduce(exceedances))
    row = None if index is None else int(look_rows[index])
    return LimitComparison(row, lambda _: threshold, lambda rows: np.full(len(rows), float(threshold)))
