"""Checking every row against the variables of the spec."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tailcert.data.checks.blanks import derive_indicator, find_history_names
from tailcert.data.checks.cells import (
    build_exact_column,
    derive_domain,
    flag_outside_domain,
    list_impossibility_conditions,
)
from tailcert.data.tables.rows import EMPTY_CELL
from tailcert.data.tables.table import DataTable
from tailcert.errors import Problem, Refusal
from tailcert.expressions.column_evaluator import ColumnEvaluator, find_dependencies
from tailcert.expressions.exact_column import BoolArray, ExactColumn, find_first_row, to_float
from tailcert.expressions.formatting import describe_interval, typeset_minus_signs
from tailcert.expressions.tree import Node, VariableRef
from tailcert.model.facts import AnyFacts, Assumption, VariableFacts
from tailcert.numerics.exact import format_number
from tailcert.numerics.interval import Interval
from tailcert.spec.models import Spec, Variable
from tailcert.validation.analysis.steps import to_rational_interval
from tailcert.validation.variables.domains import Domain
from tailcert.validation.variables.stated_bounds import describe_domain

_DEFAULT_REMEDY = (
    "Correct the data. If they are right, the plan's assumption is false and its guarantee does not apply."
)
CHECKED_REASON = "Every row of the data satisfies it."
DERIVED_REASON = "The data do not record it, so it was computed from its rule."
_MIN_ROUNDED_DENOMINATOR = 1000  # a recorded column with three decimals or more may have been rounded to them
_RELATIVE_TOLERANCE = 1e-9


def build_support_assumption(name: str, variable: Variable) -> Assumption | None:
    domain = derive_domain(variable)
    if variable.distribution is None or domain == Domain():
        return None
    return Assumption(
        f"support:{name}", typeset_minus_signs(f"{name} {describe_domain(domain)}."), "checked", CHECKED_REASON
    )


class RowChecker:
    """Collects violations. Cells are checked in every row, and rules in the first `row_count`."""

    def __init__(self, spec: Spec, facts: AnyFacts, table: DataTable, row_count: int) -> None:
        self.table = table
        self._problems: list[Problem] = []
        self._assumptions = {assumption.key: assumption for assumption in facts.assumptions}
        facts_by_name = {variable_facts.name: variable_facts for variable_facts in facts.variables}
        rules = {name: rule.tree for name in facts_by_name if (rule := spec.variables[name].rule)}
        recorded = {
            name: self._read_column(variable_facts, derive_domain(spec.variables[name])).take_prefix(row_count)
            for name, variable_facts in facts_by_name.items()
            if name in table.numbers and name not in rules
        }
        self.raise_problems()
        self.evaluator = ColumnEvaluator(row_count, recorded, rules)
        blanks = {
            name: is_blank for name, cells in table.numbers.items() if (is_blank := np.isnan(cells[:row_count])).any()
        }
        self._check_blanks(spec, blanks)
        for name, variable_facts in facts_by_name.items():
            if not self.evaluator.find_missing_variables(VariableRef(name)):
                unknown = [blanks[source] for source in find_dependencies(rules, VariableRef(name)) & blanks.keys()]
                self._check_variable(variable_facts, spec.variables[name], ~np.logical_or.reduce(unknown))
        self.raise_problems()

    @property
    def assumptions(self) -> tuple[Assumption, ...]:
        return tuple(self._assumptions.values())

    def raise_problems(self) -> None:
        if self._problems:
            raise Refusal(*self._problems)

    def report_violation(
        self, rows: BoolArray, name: str | None, describe: str | Callable[[int], str], remedy: str = _DEFAULT_REMEDY
    ) -> None:
        """Record a problem in column `name` at the first flagged element of `rows`, if there is one."""
        row = find_first_row(rows)
        if row is not None:
            later_count = int(np.count_nonzero(rows)) - 1
            suffix = f" Later rows with the same error: {later_count:,}." if later_count else ""
            message = describe if isinstance(describe, str) else describe(row)
            self._problems.append(self.table.origin.build_problem(row, name, message + suffix, remedy))

    def build_missing_column_error(self, heading: str, purpose: str) -> Refusal:
        message = f"The data have no column `{heading}`, {purpose}."
        return Refusal(Problem("data", message, "Add the column.", file=self.table.origin.file or "data"))

    def mark_checked(self, key: str, reason: str = CHECKED_REASON) -> None:
        if key in self._assumptions and self._assumptions[key].status == "declared":
            self._assumptions[key] = replace(self._assumptions[key], status="checked", reason=reason)

    def _read_column(self, variable_facts: VariableFacts, domain: Domain) -> ExactColumn:
        name, cells = variable_facts.name, self.table.numbers[variable_facts.name]
        if (blank := np.isnan(cells)).any():
            # Any possible value works: `_check_blanks` refuses a blank that could affect the result.
            possible = domain.intersect(Domain(to_rational_interval(variable_facts.range))) or domain
            cells = np.where(blank, to_float(possible.find_center()), cells)
        self.report_violation(
            flag_outside_domain(cells, domain),
            name,
            lambda row: f"{_format_cell(cells[row])} violates the plan: `{name}` {describe_domain(domain)}.",
        )
        return build_exact_column(cells, domain)

    def evaluate_formula(self, tree: Node, subject: str, rows: BoolArray | None = None) -> ExactColumn:
        """Evaluate `tree`, which must be defined in each of `rows` (by default, every row)."""
        for name in self.evaluator.find_missing_variables(tree):
            raise self.build_missing_column_error(name, f"which {subject} reads")
        column = self.evaluator(tree)
        undefined = np.isnan(column.values)
        is_error = undefined if rows is None else undefined & rows
        self.report_violation(is_error, None, f"{subject} has no value that can be computed, and violates the plan.")
        self.raise_problems()
        return column

    def check_range(
        self, column: ExactColumn, interval: Interval, name: str | None, subject: str, rows: BoolArray | bool = True
    ) -> None:
        """Record a problem in column `name` if `column` is outside `interval` in any of `rows`."""
        is_outside = np.zeros(len(column), dtype=np.bool_)
        if interval.low is not None:
            is_outside |= column.compute_signs(interval.low) < 0
        if interval.high is not None:
            is_outside |= column.compute_signs(interval.high) > 0
        self.report_violation(
            is_outside & rows,
            name,
            lambda row: (
                f"{format_number(column.exact(row))} violates the plan: {subject} {describe_interval(interval)}."
            ),
        )

    def _check_blanks(self, spec: Spec, blanks: dict[str, BoolArray]) -> None:
        if not blanks or (indicator := derive_indicator(spec)) is None:
            return
        history_names = find_history_names(spec)
        for name in (name for name in blanks if name in history_names):
            remedy = "Fill it in. Where nothing was observed, write the value that the plan's rules should read."
            self.report_violation(blanks[name], name, "the cell is empty, and later steps read it.", remedy)
        self.raise_problems()
        is_active = self.evaluate_formula(indicator, "the indicator").compute_signs(strict=True) != 0
        for name, blank in blanks.items():
            self.report_violation(blank & is_active, name, *EMPTY_CELL)
        self.raise_problems()

    def _check_variable(self, variable_facts: VariableFacts, variable: Variable, is_known: BoolArray) -> None:
        """`is_known` is false in the rows where the variable depends on an empty cell."""
        name, subject = variable_facts.name, f"`{variable_facts.name}`"
        column_name = name if name in self.table.numbers else None
        if variable.rule is None:
            self._check_support(variable_facts, variable, is_known)
        elif column_name is not None or variable.values or variable.range:
            column = self.evaluate_formula(VariableRef(name), f"the rule of {subject}", is_known)
            if variable.range:
                self.check_range(column, Interval(*variable.range), column_name, subject, is_known)
            if variable.values:
                unlisted = np.logical_and.reduce([column.compute_signs(value) != 0 for value in variable.values])
                self.report_violation(
                    unlisted & is_known,
                    column_name,
                    lambda row: f"the rule of {subject} gives {format_number(column.exact(row))}, not in `values`.",
                )
            if column_name is not None:
                self._check_rule(name, column, variable.rule.text, is_known)
        self.mark_checked(f"range:{name}")
        if variable.rule is not None and column_name is None:
            self.mark_checked(f"rule:{name}", DERIVED_REASON)

    def _check_support(self, variable_facts: VariableFacts, variable: Variable, is_known: BoolArray) -> None:
        name = variable_facts.name
        if variable.symmetric and variable.distribution is None:
            self.check_range(
                self.evaluator(VariableRef(name)), variable_facts.range, name, f"`{name}`, being symmetric,", is_known
            )
        if conditions := [
            condition
            for condition in list_impossibility_conditions(name, variable)
            if not self.evaluator.find_missing_variables(condition)
        ]:
            cells = self.table.numbers[name]
            self.report_violation(
                np.logical_or.reduce([self.evaluator(condition).values == 1 for condition in conditions]) & is_known,
                name,
                lambda row: f"{_format_cell(cells[row])} has probability 0 under the distribution of `{name}`.",
            )
        if support := build_support_assumption(name, variable):
            self._assumptions[support.key] = support

    def _check_rule(self, name: str, column: ExactColumn, rule: str, is_known: BoolArray) -> None:
        """The value of `rule` is used. The recorded value must agree with it up to rounding."""
        cells = np.nan_to_num(self.table.numbers[name][: len(column)])
        denominator = build_exact_column(cells, Domain()).denominator or 1
        rounding = 0.5 / denominator if denominator >= _MIN_ROUNDED_DENOMINATOR and column.denominator != 1 else 0.0
        tolerance = rounding + column.errors + (0.0 if column.denominator == 1 else _RELATIVE_TOLERANCE * np.abs(cells))
        self.report_violation(
            (np.abs(cells - column.values) > tolerance) & is_known,
            name,
            lambda row: (
                f"{_format_cell(cells[row])} violates the rule `{rule}`, which gives"
                f" {format_number(column.exact(row))}."
            ),
        )
        self.mark_checked(f"rule:{name}")


def _format_cell(value: float) -> str:
    return format_number(float(value), 17)
