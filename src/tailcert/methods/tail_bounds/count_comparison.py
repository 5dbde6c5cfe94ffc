"""The tail bound for a sum whose hinge moments are at most those of a scaled, centred count."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from tailcert.errors import NotApplicableError, VerificationError
from tailcert.methods.registry import Parameters
from tailcert.methods.tail_bounds.closed_form import ClosedFormBound
from tailcert.methods.tail_bounds.counts import CountVariable
from tailcert.methods.tail_bounds.two_point import TwoPointSum
from tailcert.model.base import Rational
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.balls import ProvedValue, to_ball
from tailcert.numerics.exact import format_number

_MIN_VARIANCE, _MAX_MEAN = Fraction(1, 10**100), 10**100
_MAX_TRIAL_COUNT = 10**150  # its square is still a float


class KnotParameters(Parameters):
    knot: Rational | None = None  # None where the sum cannot exceed the level


@dataclass(frozen=True)
class CountComparison(ClosedFormBound[KnotParameters]):
    """The sum is compared with `spacing` times (count - mean), through hinges raised to `power`."""

    count: CountVariable
    spacing: Fraction
    power: int
    base_context: Mapping[str, object]
    two_point_sum: TwoPointSum | None = None

    def __post_init__(self) -> None:
        is_in_range = _MIN_VARIANCE <= self.count.variance <= self.count.mean <= _MAX_MEAN
        if not is_in_range or (self.count.trial_count or 0) > _MAX_TRIAL_COUNT:
            raise NotApplicableError(
                f"requires a comparison count with moments in [{float(_MIN_VARIANCE):g}, {_MAX_MEAN:g}]"
                f" and at most {_MAX_TRIAL_COUNT:g} trials, but `variance` and `range` give it"
                f" the mean {format_number(self.count.mean)}",
                "work-limit",
            )

    @classmethod
    def from_two_point_sum(
        cls, method: MethodInfo, process: SumProcess, two_point_sum: TwoPointSum, power: int
    ) -> "CountComparison":
        count = CountVariable(two_point_sum.step_count * two_point_sum.success_probability, two_point_sum.step_count)
        return cls(
            method, process, count, two_point_sum.width, power, two_point_sum.get_template_context(), two_point_sum
        )

    def optimize_parameters(self, level: Fraction) -> KnotParameters:
        if self._is_unreachable(level):
            return KnotParameters()
        return KnotParameters(knot=self.count.optimize_knot(self.power, self._to_count_scale(level))[0])

    def estimate_log_bound(self, level: float) -> float:
        if self._is_unreachable(Fraction(level)):
            return -math.inf
        return self.count.optimize_knot(self.power, self._to_count_scale(Fraction(level)))[1]

    def compute_bound(self, level: Fraction, parameters: KnotParameters) -> ProvedValue:
        if self._is_unreachable(level):
            return Fraction(0)
        knot, target = parameters.knot, self._to_count_scale(level)
        if knot is None or knot >= target:
            raise VerificationError(f"`tuning.knot` must be below {format_number(target)}, but is {knot}")
        return self.count.compute_hinge_moment(self.power, knot) / to_ball(target - knot) ** self.power

    def compute_min_level(self, delta: Fraction) -> Fraction | None:
        return self.two_point_sum.compute_saturated_level(delta) if self.two_point_sum else None

    def get_template_context(self, level: Fraction, parameters: KnotParameters) -> dict[str, object]:
        knot = parameters.knot
        if knot is None or self._is_unreachable(level):
            return {**self.base_context, "power": self.power, "knot": None}
        first_count = math.floor(knot) + 1
        return {
            **self.base_context,
            "power": self.power,
            "count": self.count,
            "target": self._to_count_scale(level),
            "knot": knot,
            "first_count": first_count,
            "mass": self.count.compute_mass(first_count),
            "tail": self.count.compute_upper_tail(first_count),
            "moment": self.count.compute_hinge_moment(self.power, knot),
        }

    def _to_count_scale(self, level: Fraction) -> Fraction:
        return self.count.mean + level / self.spacing

    def _is_unreachable(self, level: Fraction) -> bool:
        return self.two_point_sum is not None and level >= self.two_point_sum.max_sum
