"""A walk of centred uniform steps, too long for the exact distribution of its sum."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from flint import arb

from tailcert.errors import NotApplicableError
from tailcert.methods.lower_bounds.descriptions import describe_steps
from tailcert.methods.lower_bounds.long_walk import LongWalk
from tailcert.methods.lower_bounds.process import AdversarialProcess
from tailcert.model.distributions import FiniteDistribution, ParametricDistribution
from tailcert.numerics.balls import ProvedValue, to_ball
from tailcert.numerics.exact import round_sqrt_down

_CELL_COUNT = 128
_REMAINDER_DEVIATIONS = 3


@dataclass(frozen=True)
class UniformWalk(AdversarialProcess):
    """An increment is the midpoint of one of many equal cells, plus an independent uniform remainder."""

    template = "uniform-walk"
    significant_digits = 4
    distribution: ParametricDistribution
    step_count: int
    two_sided: bool
    is_maximal: bool

    def __post_init__(self) -> None:
        family, parameters = self.distribution.family, self.distribution.parameters
        if family != "uniform" or self.distribution.shift + self.distribution.scale * sum(parameters) / 2:
            raise NotApplicableError("requires uniform increments of mean zero", "distribution")

    @cached_property
    def _cell_width(self) -> Fraction:
        low, high = self.distribution.parameters
        return abs(self.distribution.scale) * (high - low) / _CELL_COUNT

    @cached_property
    def _midpoint_walk(self) -> LongWalk:
        offsets = (index - Fraction(_CELL_COUNT - 1, 2) for index in range(_CELL_COUNT))
        outcomes = tuple((offset * self._cell_width, Fraction(1, _CELL_COUNT)) for offset in offsets)
        return LongWalk(((FiniteDistribution(outcomes), self.step_count),), self.two_sided, self.is_maximal)

    @cached_property
    def _remainder_bound(self) -> tuple[Fraction, arb]:
        """A distance, and a one-sided bound on the probability that the remainders sum to more."""
        proxy = self.step_count * self._cell_width**2 / 12
        distance = _REMAINDER_DEVIATIONS * round_sqrt_down(proxy)
        return distance, to_ball(-(distance**2) / (2 * proxy)).exp()

    def format_description(self) -> str:
        return describe_steps(self.distribution, self.step_count)

    def bound_crossing_probability(self, level: Fraction) -> ProvedValue:
        distance, probability = self._remainder_bound
        return to_ball(self._midpoint_walk.bound_crossing_probability(level + distance)) * (1 - probability)

    def get_template_context(self, level: Fraction) -> Mapping[str, object]:
        context = self._midpoint_walk.get_template_context(level + self._remainder_bound[0])
        return {
            **context,
            "cell_count": _CELL_COUNT,
            "cell_width": self._cell_width,
            "remainder": self._remainder_bound,
        }
