"""Builders of the phrases that record declared assumptions. `assumption_text` supplies their wording."""

from tailcert.expressions.formatting import format_formula
from tailcert.model.facts import Phrase
from tailcert.numerics.exact import format_number
from tailcert.spec.distribution import NamedDistribution, TableDistribution
from tailcert.validation.variables.domains import Domain

_MAX_LISTED_VALUES = 8  # stored certificates depend on this limit


def build_phrase(code: str, **values: str | Phrase | tuple[str | Phrase, ...]) -> Phrase:
    return Phrase(code, values)


def build_domain_phrase(domain: Domain) -> Phrase:
    """Return the predicate that a quantity is in `domain`."""
    if domain.values and len(domain.values) <= _MAX_LISTED_VALUES:
        return build_phrase("listed", values=tuple(map(format_number, domain.values)))
    low, high = domain.bounds.interval.low, domain.bounds.interval.high
    ends = {name: format_number(end) for name, end in (("low", low), ("high", high)) if end is not None}
    if domain.values:
        return build_phrase("many-listed", count=str(len(domain.values)), **ends)
    if low is None:
        return Phrase("unbounded" if high is None else "at-most", ends)
    return Phrase("at-least" if high is None else "equal" if low == high else "between", ends)


def build_distribution_phrase(distribution: NamedDistribution | TableDistribution) -> Phrase | str:
    """Return a table as a phrase, and a named `distribution` in the spec's notation."""
    if isinstance(distribution, NamedDistribution):
        return (
            f"{distribution.family}({', '.join(format_formula(argument.tree) for argument in distribution.arguments)})"
        )
    if len(distribution.outcomes) > _MAX_LISTED_VALUES:
        return build_phrase("long-table", count=str(len(distribution.outcomes)))
    outcomes = tuple(
        build_phrase("outcome", value=format_number(value), probability=format_formula(probability.tree))
        for value, probability in distribution.outcomes
    )
    return build_phrase("table", outcomes=outcomes)
