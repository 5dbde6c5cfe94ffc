"""Spec fragments and text selectors for the derivations about a mean.

Selectors match formulas and table shapes, never prose, so rewording a derivation does not affect them.
"""

import tailcert
from tests.derivation_text.printed import find_numbers, render_derivation, solve_spec

BINARY = "variables: {x: {values: [0, 1]}}\nmean: x\n"
BOUNDED = "variables: {x: {range: [2, 6]}}\nmean: x\n"
IID = "sampling: iid\n"
POPULATION = "sampling: without-replacement\npopulation: 200\n"


def build_comparison(outcome, options):
    """Return a spec fragment for two iid arms with propensity 0.4."""
    return (
        f"variables: {{y: {{{outcome}}}, a: {{distribution: bernoulli(0.4)}}}}\n"
        f"compare: {{outcome: y, treated: a, {options}}}\n{IID}"
    )


def build_spec(fragment, method, horizon=60):
    return f"{fragment}method: {method}\ndelta: 0.05\n" + (f"horizon: {horizon}\n" if horizon else "")


def render_plan(fragment, method, horizon=60):
    """Return the derivation text and the guarantee."""
    certificate = solve_spec(build_spec(fragment, method, horizon))
    return render_derivation(certificate), certificate.guarantee


def render_result(fragment, method, data, horizon=60):
    plan = solve_spec(build_spec(fragment, method, horizon))
    return render_derivation(tailcert.evaluate(plan, data, in_order=True))


def find_step(text, formula):
    """Return the first line of `text` that contains `formula`, ignoring spaces."""
    lines = [line for line in text.splitlines() if "".join(formula.split()) in "".join(line.split())]
    assert lines, f"no line contains {formula!r} in:\n{text}"
    return lines[0]


def read_rows(text, column_count):
    """Return the table rows with `column_count` cells that end in a number, without their text cells."""
    rows = [[parse_cell(cell) for cell in line.split(" | ")] for line in text.splitlines()]
    rows = [row for row in rows if len(row) == column_count and row[-1] is not None]
    assert rows, f"no numeric table row has {column_count} cells in:\n{text}"
    return [[value for value in row if value is not None] for row in rows]


def parse_cell(cell):
    values = [number.value for number in find_numbers(cell) if number.text == cell]
    return float(values[0]) if values else None
