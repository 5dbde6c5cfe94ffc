"""The sum of independent two-point steps, with which bounded steps are compared."""

from dataclasses import dataclass
from fractions import Fraction

from flint import arb

from tailcert.methods.registry import Parameters
from tailcert.methods.tail_bounds.closed_form import ClosedFormBound
from tailcert.methods.tail_bounds.requirements import (
    compute_max_decrement,
    compute_max_increment,
    compute_total_variance,
    count_active_steps,
)
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.balls import ProvedValue, to_ball


@dataclass(frozen=True)
class TwoPointSum:
    """A sum of `step_count` independent centred increments, each `-max_decrement` or `max_increment`."""

    step_count: int
    max_decrement: Fraction
    max_increment: Fraction

    @classmethod
    def from_range(cls, process: SumProcess) -> "TwoPointSum":
        max_increment, max_decrement = compute_max_increment(process), compute_max_decrement(process)
        return cls(count_active_steps(process), max_decrement, max_increment)

    @classmethod
    def from_variance(cls, process: SumProcess) -> "TwoPointSum":
        max_increment, variance = compute_max_increment(process), compute_total_variance(process)
        step_count = count_active_steps(process)
        return cls(step_count, variance / (step_count * max_increment), max_increment)

    @property
    def width(self) -> Fraction:
        return self.max_decrement + self.max_increment

    @property
    def success_probability(self) -> Fraction:
        return self.max_decrement / self.width

    @property
    def max_sum(self) -> Fraction:
        return self.step_count * self.max_increment

    def compute_saturated_level(self, delta: Fraction) -> Fraction | None:
        """Return the maximum of the sum, unless its probability is below `delta`."""
        return None if to_ball(self.success_probability) ** self.step_count < to_ball(delta) else self.max_sum

    def get_template_context(self) -> dict[str, object]:
        variance = self.step_count * self.max_decrement * self.max_increment
        return {
            "n": self.step_count,
            "a": self.max_decrement,
            "b": self.max_increment,
            "q": self.success_probability,
            "v": variance,
        }


@dataclass(frozen=True)
class EntropyTail(ClosedFormBound[Parameters]):
    """Chernoff's bound for a two-point sum, whose exponent is a relative entropy."""

    two_point_sum: TwoPointSum

    def compute_bound(self, level: Fraction, parameters: Parameters) -> ProvedValue:
        if level >= self.two_point_sum.max_sum:
            return Fraction(0)
        return (-self.two_point_sum.step_count * self._compute_entropy(level)).exp()

    def compute_min_level(self, delta: Fraction) -> Fraction | None:
        return self.two_point_sum.compute_saturated_level(delta)

    def get_template_context(self, level: Fraction, parameters: Parameters) -> dict[str, object]:
        entropy = self._compute_entropy(level) if level < self.two_point_sum.max_sum else None
        return {
            **self.two_point_sum.get_template_context(),
            "frequency": self._compute_frequency(level),
            "entropy": entropy,
        }

    def _compute_frequency(self, level: Fraction) -> Fraction:
        """Return the relative frequency of positive increments at which the sum equals `level`."""
        total_width = self.two_point_sum.step_count * self.two_point_sum.width
        return self.two_point_sum.success_probability + level / total_width

    def _compute_entropy(self, level: Fraction) -> arb:
        frequency, probability = self._compute_frequency(level), self.two_point_sum.success_probability
        upper_term = to_ball(frequency) * to_ball(frequency / probability - 1).log1p()
        lower_term = to_ball(1 - frequency) * to_ball((frequency - probability) / (1 - frequency)).log1p()
        return upper_term - lower_term
