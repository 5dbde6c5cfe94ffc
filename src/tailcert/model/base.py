"""The base of every stored value."""

from fractions import Fraction
from typing import Annotated

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, WithJsonSchema

from tailcert.numerics.exact import format_exact, parse_exact


def _parse_rational(value: object) -> Fraction:
    if isinstance(value, str):
        return parse_exact(value)
    if isinstance(value, Fraction | int) and not isinstance(value, bool):
        return Fraction(value)
    raise ValueError("an exact number must be a string")


Rational = Annotated[
    Fraction,
    PlainValidator(_parse_rational),
    PlainSerializer(format_exact, return_type=str, when_used="json"),
    WithJsonSchema({"type": "string", "description": "An exact number: a decimal, or p/q."}),
]

# A method's free parameters. With the facts, they suffice for verification.
Tuning = dict[str, Rational | tuple[Rational, ...]]


class StoredModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
