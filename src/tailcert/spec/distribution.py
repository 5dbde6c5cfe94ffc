"""A variable's distribution, as the spec declares it."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Literal, cast

from tailcert.expressions.tree import Formula
from tailcert.spec import values
from tailcert.spec.field_errors import FieldError, quote_text
from tailcert.spec.fields import NUMBER_SCHEMA, FieldParser
from tailcert.spec.formula import parse_call
from tailcert.spec.scope import Scope

Family = Literal["bernoulli", "binomial", "poisson", "uniform", "normal", "exponential"]
_SIGNATURES = {
    "bernoulli": ("p",),
    "binomial": ("n", "p"),
    "poisson": ("rate",),
    "uniform": ("a", "b"),
    "normal": ("mean", "sd"),
    "exponential": ("rate",),
}


@dataclass(frozen=True)
class NamedDistribution:
    text: str
    family: Family
    arguments: tuple[Formula, ...]


@dataclass(frozen=True)
class TableDistribution:
    """Distinct values in increasing order, each with its probability."""

    outcomes: tuple[tuple[Fraction, Formula], ...]


def _parse_table(raw: dict[str, object], scope: Scope) -> TableDistribution:
    probabilities: dict[Fraction, Formula] = {}
    for key, probability in raw.items():
        try:
            value = values.parse_real(key, scope)
            if value in probabilities:
                message = f"The value {quote_text(key)} is in the table twice."
                raise FieldError("invalid", message, "Sum its probabilities.")
            probabilities[value] = values.parse_expression(probability, scope)
        except FieldError as error:
            error.subpath = (key,)
            raise
    return TableDistribution(tuple(sorted(probabilities.items())))


def _parse_distribution(raw: object, scope: Scope) -> NamedDistribution | TableDistribution:
    if isinstance(raw, dict) and raw:
        return _parse_table(raw, scope)
    text = values.parse_scalar(raw, "a distribution such as bernoulli(0.5), or a table of value: probability")
    family, arguments = parse_call(text, scope, _SIGNATURES)
    return NamedDistribution(" ".join(text.split()), cast(Family, family), tuple(arguments))


_SCHEMA = {
    "anyOf": [
        {"type": "string", "examples": [f"{name}({', '.join(names)})" for name, names in _SIGNATURES.items()]},
        {"type": "object", "additionalProperties": NUMBER_SCHEMA, "minProperties": 1},
    ]
}
Distribution = Annotated[NamedDistribution | TableDistribution, FieldParser(_parse_distribution, _SCHEMA)]
