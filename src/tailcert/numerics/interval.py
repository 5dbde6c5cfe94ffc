"""Closed intervals with rational or infinite endpoints."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Interval:
    """A closed interval. `None` is an infinite end."""

    low: Fraction | None = None
    high: Fraction | None = None

    @property
    def width(self) -> Fraction | None:
        return None if self.low is None or self.high is None else self.high - self.low

    def negate(self) -> "Interval":
        return Interval(None if self.high is None else -self.high, None if self.low is None else -self.low)
