"""A real number that is known only to lie between two rationals."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

_ZERO = Fraction(0)


@dataclass(frozen=True)
class Enclosure:
    """A real number within `radius` of `midpoint`.

    It has no arithmetic and no order, so it cannot be used as an exact value or as a bound.
    """

    midpoint: Fraction
    radius: Fraction
    # A hash of the operations and exact operands that produced it. Equal enclosures are the same number.
    origin: bytes

    def __bool__(self) -> bool:
        raise TypeError("an Enclosure has no truth value; call `require_separated` and use its midpoint")


Real: TypeAlias = Fraction | Enclosure


def get_midpoint(value: Real) -> Fraction:
    return value.midpoint if isinstance(value, Enclosure) else value


def get_radius(value: Real) -> Fraction:
    return value.radius if isinstance(value, Enclosure) else _ZERO


def get_lower_bound(value: Real) -> Fraction:
    return value.midpoint - value.radius if isinstance(value, Enclosure) else value


def get_upper_bound(value: Real) -> Fraction:
    return value.midpoint + value.radius if isinstance(value, Enclosure) else value
