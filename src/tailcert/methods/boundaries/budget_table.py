"""Union bound over variance levels over the focus, each with the best constant threshold.

Its tuning holds (budget, δ, threshold) under the name "ROW.METHOD", and that method's own parameters under
"ROW.METHOD.PARAMETER".
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise
from typing import Any

from pydantic import Field, model_validator

from tailcert.errors import NotApplicableError, VerificationError
from tailcert.methods.boundaries.curve import BoundaryFamily, BoundaryMethod, Curve, Focus, PositiveParameter
from tailcert.methods.boundaries.step_curve import (
    BudgetRow,
    StepCurve,
    build_tail_bound,
    drop_min_variance_increment,
    invert_closed_form,
)
from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.methods.tail_bounds.inequalities.cantelli import CANTELLI
from tailcert.methods.tail_bounds.inequalities.freedman import FREEDMAN
from tailcert.methods.tail_bounds.inequalities.sub_gaussian import SUB_GAUSSIAN
from tailcert.methods.tail_bounds.inequalities.trivial import TRIVIAL
from tailcert.methods.tail_bounds.inequality import Inequality
from tailcert.methods.tail_bounds.levels import iter_candidate_levels, may_attain_delta
from tailcert.methods.tail_bounds.registry import INEQUALITIES
from tailcert.model.base import Rational, Tuning
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.balls import is_at_most
from tailcert.numerics.exact import format_number, round_down, round_to_rational

INFO = MethodInfo(
    name="budget-table",
    display_name="Union bound over variance levels",
    hypotheses="Those of any maximal inequality under a variance bound. Finite conditional variances suffice.",
    statement="Uniformly in time, S is at most the threshold of the least tabulated variance bound v ≥ V",
    citation="Derived in the certificate",
)

_ROW_COUNTS = (1, 2, 3, 4, 6, 8)
# Exact methods are tried on short tables only. On longer ones a mixture is lower in any case.
_MAX_EXPENSIVE_ROW_COUNT = 2
_MAX_EXPENSIVE_STEP_COUNT = 20_000
_LISTED_DELTA_FRACTION = Fraction(199, 200)
_INEQUALITIES_BY_NAME = {entry.name: entry for entry in INEQUALITIES}


def _select_closed_form(
    process: SumProcess, budget: Fraction, delta: Fraction
) -> tuple[Fraction, Inequality[SumProcess]]:
    """Return the lowest closed-form threshold under `budget`, and its inequality."""
    relaxed = drop_min_variance_increment(process)
    results = [(invert_closed_form(CANTELLI, relaxed, budget, delta), CANTELLI)]
    for inequality in (SUB_GAUSSIAN, FREEDMAN):
        with suppress(NotApplicableError):
            results.append((invert_closed_form(inequality, relaxed, budget, delta), inequality))
    return min(results, key=lambda pair: pair[0])


def _find_best_row(
    process: SumProcess, budget: Fraction, delta: Fraction, methods: Iterable[Inequality[SumProcess]]
) -> BudgetRow:
    threshold, closed_form = _select_closed_form(process, budget, delta)
    best = BudgetRow(budget, delta, threshold, closed_form, Parameters())
    for inequality in methods:
        with suppress(NotApplicableError):
            tail_bound = build_tail_bound(inequality, process, budget)
            if not (Trait.EXPENSIVE in inequality.traits or may_attain_delta(tail_bound, delta, best.threshold)):
                continue
            for threshold in iter_candidate_levels(tail_bound, delta, best.threshold):
                if threshold >= best.threshold:
                    break
                parameters = tail_bound.optimize_parameters(threshold)
                if is_at_most(tail_bound.compute_bound(threshold, parameters), delta):
                    best = BudgetRow(budget, delta, threshold, inequality, parameters)
    return best


class _RowParameters(Parameters):
    method_name: str
    numbers: tuple[PositiveParameter, Rational, Rational]  # budget, δ, threshold
    tuning: Tuning


class _Parameters(Parameters):
    rows: tuple[_RowParameters, ...] = Field(min_length=1, max_length=max(_ROW_COUNTS))

    @model_validator(mode="before")
    @classmethod
    def _group_rows(cls, tuning: Tuning) -> dict[str, object]:
        rows: dict[str, dict[str, Any]] = {}
        for key, value in tuning.items():
            index, _, name = key.partition(".")
            name, _, parameter = name.partition(".")
            row = rows.setdefault(f"{index}.{name}", {"method_name": name, "tuning": {}})
            (row["tuning"] if parameter else row)[parameter or "numbers"] = value
        return {"rows": tuple(rows.values())}


def _verify_row(process: SumProcess, row: _RowParameters) -> BudgetRow:
    (budget, delta, threshold), inequality = row.numbers, _INEQUALITIES_BY_NAME.get(row.method_name)
    if inequality is None:
        raise VerificationError(f"`tuning` names the unknown method {row.method_name!r}")
    parameters = inequality.parameter_type.parse_tuning(row.tuning, inequality.name)
    if min(delta, threshold) < 0 or not is_at_most(
        build_tail_bound(inequality, process, budget).compute_bound(threshold, parameters), delta
    ):
        raise VerificationError(f"{row.method_name!r} does not prove the row for V up to {format_number(budget)}")
    return BudgetRow(budget, delta, threshold, inequality, parameters)


class _BudgetTableFamily(BoundaryFamily[_Parameters]):
    def tune_parameters(self, delta: Fraction, focus: Focus) -> Tuning:
        """The rows cover equal intervals of ln V, so an equal split of `delta` is nearly optimal."""

        def split_delta(count: int) -> Fraction:
            return round_down(delta * _LISTED_DELTA_FRACTION / count, digits=4)

        def compute_budget(position: float) -> Fraction:
            budget = float(focus.low) * math.exp(focus.log_width * position)
            return min(round_to_rational(budget, digits=4), focus.high)

        def estimate_threshold(count: int) -> Fraction:
            return _select_closed_form(self.process, compute_budget((1 + 1 / count) / 2), split_delta(count))[0]

        count = min(_ROW_COUNTS, key=estimate_threshold)
        methods = [entry for entry in INEQUALITIES if Trait.EXPENSIVE not in entry.traits]
        min_amount = min(block.step.variance_process.min_positive_amount for block in self.process.blocks)
        if count > _MAX_EXPENSIVE_ROW_COUNT:
            middle_row = _find_best_row(self.process, compute_budget(1 / 2), split_delta(count), methods)
            methods = [TRIVIAL, middle_row.inequality]
        elif not 0 < _MAX_EXPENSIVE_STEP_COUNT * min_amount < focus.high:
            methods += [entry for entry in INEQUALITIES if Trait.EXPENSIVE in entry.traits]
        budgets = sorted({focus.high, *(compute_budget(index / count) for index in range(1, count))})
        rows = [_find_best_row(self.process, budget, split_delta(len(budgets)), methods) for budget in budgets]

        tuning: Tuning = {}
        # Drop each row whose threshold is not below that of every larger budget.
        rows = [row for i, row in enumerate(rows) if all(row.threshold < later.threshold for later in rows[i + 1 :])]
        for index, row in enumerate(rows):
            name = f"{index}.{row.inequality.name}"
            tuning[name] = (row.budget, row.delta, row.threshold)
            tuning |= {f"{name}.{key}": value for key, value in row.parameters.dump_tuning().items()}
        return tuning

    def build_curve(self, delta: Fraction, parameters: _Parameters) -> Curve:
        rows = sorted((_verify_row(self.process, row) for row in parameters.rows), key=lambda row: row.budget)
        remaining_delta, next_budget = delta - sum(row.delta for row in rows), 2 * rows[-1].budget
        if remaining_delta <= 0:
            raise VerificationError("the rows of `tuning` leave no part of `delta` for larger budgets")
        if any(row.threshold > later.threshold for row, later in pairwise(rows)):
            raise VerificationError("the thresholds of `tuning` decrease with the budget")
        closed_form = _select_closed_form(self.process, next_budget, remaining_delta)[1]
        return StepCurve(INFO, self.process, tuple(rows), next_budget, remaining_delta, closed_form)


BUDGET_TABLE: BoundaryMethod = Method(INFO, _BudgetTableFamily, parameter_type=_Parameters)
