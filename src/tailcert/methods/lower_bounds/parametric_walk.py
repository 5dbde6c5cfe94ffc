"""The maximum of a random walk whose mean-zero increments have a parametric distribution."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from tailcert.methods.lower_bounds.descriptions import describe_steps
from tailcert.methods.lower_bounds.process import AdversarialProcess
from tailcert.methods.tail_bounds.recursions.parametric_sums import ReflectionSolver
from tailcert.numerics.balls import ProvedValue, get_lower_bound, get_upper_bound, to_ball
from tailcert.numerics.exact import round_sqrt_down

_OVERSHOOT_MULTIPLES = (2, 4)  # in standard deviations of a step


@dataclass(frozen=True)
class ParametricWalk(AdversarialProcess):
    """A reverse reflection bound. Each family is log-concave, so the overshoot is largest from distance 0."""

    template = "parametric-walk"
    reflection: ReflectionSolver

    def format_description(self) -> str:
        return describe_steps(self.reflection.total.distribution, self.reflection.total.step_count)

    def _list_overshoots(self) -> list[Fraction]:
        step = replace(self.reflection.total, step_count=1)
        overshoots = [multiple * round_sqrt_down(step.variance) for multiple in _OVERSHOOT_MULTIPLES]
        if self.reflection.final_sum.lattice:
            return [overshoot + -overshoot % abs(step.distribution.scale) for overshoot in overshoots]
        return overshoots

    def get_template_context(self, level: Fraction) -> Mapping[str, object]:
        return {"process": self, "overshoots": self._list_overshoots()}

    def bound_crossing_probability(self, level: Fraction) -> ProvedValue:
        total, two_sided = self.reflection.total, self.reflection.two_sided
        final_sum, step = self.reflection.final_sum, replace(total, step_count=1)
        opposite_crossing = to_ball(self.reflection.enclose_tail(2 * level).high) if two_sided else 0
        probabilities = [get_lower_bound(final_sum.enclose_tail(level).low)]
        for overshoot in self._list_overshoots():
            sides = (step, step.negate())[: 1 + two_sided]
            overshoot_probability = max(
                get_upper_bound(to_ball(side.compute_tail(overshoot)) / to_ball(side.compute_tail(Fraction(0))))
                for side in sides
            )
            final_tail = to_ball(final_sum.enclose_tail(level + overshoot + self.reflection.median_offset).low)
            divisor = to_ball((1 + overshoot_probability) / 2) + opposite_crossing
            probabilities.append(get_lower_bound(final_tail / divisor))
        return max(probabilities)
