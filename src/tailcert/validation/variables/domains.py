"""The set of values that a leaf can take."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from tailcert.expressions.interval_arithmetic import REAL_LINE, RationalInterval, compute_hull, enclose_value
from tailcert.expressions.tree import Node
from tailcert.numerics.enclosure import Enclosure, Real

MAX_VALUES = 1024


@dataclass(frozen=True)
class Domain:
    bounds: RationalInterval = REAL_LINE
    values: tuple[Fraction, ...] | None = None  # in increasing order, if there are at most MAX_VALUES
    is_integer: bool = False

    def __contains__(self, value: Fraction) -> bool:
        if self.values is not None:
            return value in self.values
        return self.bounds.low <= value <= self.bounds.high and (value.denominator == 1 or not self.is_integer)

    def excludes(self, value: Real) -> bool:
        """Whether `value` is certainly not a member."""
        if isinstance(value, Enclosure):
            return self.intersect(Domain(enclose_value(value))) is None
        return value not in self

    def covers(self, other: "Domain") -> bool:
        if self.values is None:
            return self.bounds.contains_interval(other.bounds) and (other.is_integer or not self.is_integer)
        return other.values is not None and set(other.values) <= set(self.values)

    def compute_hull(self, other: "Domain") -> "Domain":
        if self.values and other.values and len(union := {*self.values, *other.values}) <= MAX_VALUES:
            return build_finite_domain(union)
        return Domain(compute_hull([self.bounds, other.bounds]), is_integer=self.is_integer and other.is_integer)

    def intersect(self, other: "Domain") -> "Domain | None":
        """Return the intersection with `other`, or None if it is empty."""
        for finite_domain, other_domain in ((self, other), (other, self)):
            if finite_domain.values is not None:
                allowed = other_domain if other_domain.values is None else set(other_domain.values)
                common = [value for value in finite_domain.values if value in allowed]
                return build_finite_domain(common) if common else None
        bounds = self.bounds.intersect(other.bounds)
        if self.is_integer or other.is_integer:
            bounds = _round_inward(bounds)
        return build_interval_domain(bounds, self.is_integer or other.is_integer) if bounds.low <= bounds.high else None

    def find_center(self) -> Fraction:
        """Return a member near the middle with a small denominator, where maxima often are."""
        if self.values is not None:
            return self.values[(len(self.values) - 1) // 2]
        low, high = self.bounds
        if isinstance(low, Fraction) and isinstance(high, Fraction):
            if self.is_integer:
                return Fraction((low + high) // 2)
            return _find_simplest_fraction((3 * low + high) / 4, (low + 3 * high) / 4)
        if low < 0 < high:
            return Fraction(0)
        return Fraction(low) ** 2 + 1 if low >= 0 else -(Fraction(high) ** 2) - 1

    def bisect(self) -> tuple["Domain", "Domain"]:
        if self.values is not None:
            middle = len(self.values) // 2
            return build_finite_domain(self.values[:middle]), build_finite_domain(self.values[middle:])
        split_point = self.find_center()
        return (
            build_interval_domain(RationalInterval(self.bounds.low, split_point), self.is_integer),
            build_interval_domain(RationalInterval(split_point + self.is_integer, self.bounds.high), self.is_integer),
        )


Box = Mapping[Node, Domain]


def build_finite_domain(values: Iterable[Fraction]) -> Domain:
    ordered = tuple(sorted(set(values)))
    return Domain(RationalInterval(ordered[0], ordered[-1]), ordered, all(value.denominator == 1 for value in ordered))


def build_interval_domain(bounds: RationalInterval, is_integer: bool = False) -> Domain:
    """Return the reals in `bounds`, or the integers if `is_integer`. Small sets are listed."""
    if is_integer:
        # A bound on an integer may be fractional, and the list starts at the lower bound.
        inner = _round_inward(bounds)
        bounds, is_integer = (inner, True) if inner.low <= inner.high else (bounds, False)
    low, width = bounds.interval.low, bounds.interval.width
    if low is not None and width is not None and (width == 0 or (is_integer and width < 64)):
        return build_finite_domain(low + step for step in range(int(width) + 1))
    return Domain(bounds, is_integer=is_integer)


def _round_inward(bounds: RationalInterval) -> RationalInterval:
    return RationalInterval(
        Fraction(math.ceil(bounds.low)) if isinstance(bounds.low, Fraction) else bounds.low,
        Fraction(math.floor(bounds.high)) if isinstance(bounds.high, Fraction) else bounds.high,
    )


def enumerate_grid(box: Box, limit: int = MAX_VALUES) -> Iterator[dict[Node, Fraction]] | None:
    """Return every point of `box`, or None if there are more than `limit`."""
    value_lists = [domain.values or () for domain in box.values()]
    if not 0 < math.prod(map(len, value_lists)) <= limit:
        return None
    return (dict(zip(box, values, strict=True)) for values in itertools.product(*value_lists))


def _find_simplest_fraction(low: Fraction, high: Fraction) -> Fraction:
    """Return a fraction of least denominator in [`low`, `high`], by continued fractions."""
    if low <= 0 <= high:
        return Fraction(0)
    terms = []
    while math.ceil(low) > high:
        terms.append(math.floor(low))
        low, high = 1 / (high - terms[-1]), 1 / (low - terms[-1])
    value = Fraction(math.ceil(low))
    for term in reversed(terms):
        value = term + 1 / value
    return value
