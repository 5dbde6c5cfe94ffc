"""The exact numbers that the cells of a column represent, and whether the spec allows them."""

import math
from fractions import Fraction

import numpy as np

from tailcert.expressions.column_operations import wrap_integers
from tailcert.expressions.exact_column import MAX_EXACT_INTEGER, BoolArray, ExactColumn, compute_max_abs, to_float
from tailcert.expressions.interval_arithmetic import REAL_LINE, enclose_point
from tailcert.expressions.traversal import ONE, ZERO, build_operation, list_leaves
from tailcert.expressions.tree import Node, Number, VariableRef
from tailcert.numerics.arrays import FloatArray
from tailcert.spec.distribution import NamedDistribution, TableDistribution
from tailcert.spec.models import Variable
from tailcert.validation.variables.domains import Domain, build_finite_domain
from tailcert.validation.variables.supports import build_family_domain, build_stated_domain

_DECIMAL_PLACES = (0, 1, 2, 3, 4, 6, 9)
_PREFIX_ROW_COUNT = 256  # rows that are tested before the entire column


def derive_domain(variable: Variable) -> Domain:
    """Return the values that a cell of `variable` may hold, regardless of the other cells."""
    distribution, declared_domain = variable.distribution, build_stated_domain(variable)
    if distribution is None:
        return declared_domain
    if isinstance(distribution, TableDistribution):
        support = build_finite_domain(value for value, _ in distribution.outcomes)
    else:
        trees = [argument.tree for argument in distribution.arguments]
        argument_ranges = [enclose_point(tree.value) if isinstance(tree, Number) else REAL_LINE for tree in trees]
        support = build_family_domain(distribution.family, argument_ranges)
    return support.intersect(declared_domain) or declared_domain


def list_impossibility_conditions(name: str, variable: Variable) -> list[Node]:
    """Return formulas that are true where the cell `name` has conditional probability 0 under `variable`."""
    distribution, cell = variable.distribution, VariableRef(name)
    if isinstance(distribution, TableDistribution):
        return [
            build_operation("and", build_operation("==", cell, value), build_operation("==", probability.tree, 0))
            for value, probability in distribution.outcomes
            if list_leaves(probability.tree) or probability.tree == ZERO
        ]
    if not isinstance(distribution, NamedDistribution):
        return []
    arguments = [argument.tree for argument in distribution.arguments]
    if distribution.family == "exponential" or not list_leaves(*arguments):
        return []
    first, last = arguments[0], arguments[-1]
    if distribution.family == "uniform":
        return [build_operation("<", cell, first), build_operation(">", cell, last)]
    if distribution.family in ("poisson", "normal"):
        degenerate_value = first if distribution.family == "normal" else ZERO
        return [build_operation("and", build_operation("==", last, 0), build_operation("!=", cell, degenerate_value))]
    trials = first if distribution.family == "binomial" else ONE
    return [
        build_operation(">", cell, trials),
        build_operation("and", build_operation(">", cell, 0), build_operation("==", last, 0)),
        build_operation("and", build_operation("<", cell, trials), build_operation("==", last, 1)),
    ]


def flag_outside_domain(cells: FloatArray, domain: Domain) -> BoolArray:
    """Flag the `cells` outside `domain`. The float nearest to a value or an end point represents it."""
    if domain.values is not None:
        return ~np.isin(cells, [to_float(value) for value in domain.values])
    low, high = (to_float(end) if isinstance(end, Fraction) else end for end in domain.bounds)
    is_outside: BoolArray = (cells < low) | (cells > high)
    return is_outside | (cells != np.rint(cells)) if domain.is_integer else is_outside


def build_exact_column(cells: FloatArray, domain: Domain) -> ExactColumn:
    """Read each of `cells` as the point of `domain` that it represents, or as its shortest decimal."""
    domain_points = domain.values or [end for end in domain.bounds if isinstance(end, Fraction)]
    exact_by_float = {to_float(value): value for value in domain_points}
    listed_denominators = [value.denominator for value in domain.values or ()]
    denominator = math.lcm(*listed_denominators) if domain.values else _find_decimal_denominator(cells)
    if denominator == 1 and compute_max_abs(cells) < MAX_EXACT_INTEGER:
        return wrap_integers(cells)

    def compute_exact(row: int) -> Fraction:
        cell = float(cells[row])
        return exact_by_float[cell] if cell in exact_by_float else Fraction(repr(cell))

    errors = np.spacing(np.abs(cells))
    errors[cells == 0] = 0.0
    return ExactColumn(cells, errors, compute_exact, denominator)


def _find_decimal_denominator(cells: FloatArray) -> int | None:
    """Return a power of ten, up to 1e9, whose product with each of `cells` is an integer."""
    max_magnitude = compute_max_abs(cells)
    for decimal_places in _DECIMAL_PLACES:
        scale: int = 10**decimal_places
        matches = (np.array_equal(np.rint(rows * scale) / scale, rows) for rows in (cells[:_PREFIX_ROW_COUNT], cells))
        if max_magnitude * scale < 1e15 and all(matches):
            return scale
    return None
