"""Processes that repeatedly attempt to reach the level in a single step."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from tailcert.methods.lower_bounds.constraints import Constraints
from tailcert.methods.lower_bounds.descriptions import describe_single_jump, describe_symmetric_jump
from tailcert.methods.lower_bounds.process import AdversarialProcess
from tailcert.numerics.balls import ProvedValue, to_ball
from tailcert.numerics.exact import round_down

_MAX_PHASE_COUNT = 24
_DIGITS = 14


@dataclass(frozen=True)
class SingleJumpProcess(AdversarialProcess):
    """Each step reaches the level, or else has the largest decrement that the constraints allow."""

    template = "single-jump"
    constraints: Constraints
    step_count: int

    def format_description(self) -> str:
        return describe_single_jump(self.step_count)

    def _compute_decrement(self, distance: Fraction) -> Fraction:
        return round_down(self.constraints.bound_decrement(distance) or 0, _DIGITS)

    def _iter_phases(self, level: Fraction) -> Iterator[tuple[int, Fraction]]:
        """Yield the step count and the constant decrement of each phase, while every jump to `level` fails."""
        loss, remaining_steps, max_increment = Fraction(0), self.step_count, self.constraints.max_increment
        for phase_count in range(min(_MAX_PHASE_COUNT, self.step_count), 0, -1):
            count, decrement = remaining_steps // phase_count, self._compute_decrement(level + loss)
            if decrement == 0 or (max_increment is not None and level + loss > max_increment):
                break
            if max_increment is not None:
                count = min(count, (max_increment - level - loss) // decrement + 1)
            decrement = self._compute_decrement(level + loss + (count - 1) * decrement)
            yield count, decrement
            loss += count * decrement
            remaining_steps -= count

    def compute_loss(self, level: Fraction) -> Fraction:
        """Return -S after every jump to `level` has failed."""
        return sum((count * decrement for count, decrement in self._iter_phases(level)), Fraction(0))

    def get_template_context(self, level: Fraction) -> Mapping[str, object]:
        rows = [(index, *phase) for index, phase in enumerate(self._iter_phases(level), 1)]
        return {"phase_rows": rows, "loss": self.compute_loss(level)}

    def bound_crossing_probability(self, level: Fraction) -> ProvedValue:
        loss = self.compute_loss(level)
        return loss / (level + loss)


@dataclass(frozen=True)
class SymmetricJumpProcess(AdversarialProcess):
    """Each step is zero, or else plus or minus the level, until one is not zero."""

    template = "symmetric-jump"
    max_step_size: Fraction | None
    variance: Fraction
    step_count: int
    two_sided: bool

    def format_description(self) -> str:
        return describe_symmetric_jump(self.step_count, self.variance)

    def bound_crossing_probability(self, level: Fraction) -> ProvedValue:
        if self.max_step_size is not None and level > self.max_step_size:
            return Fraction(0)
        jump_probability, divisor = min(self.variance / level**2, Fraction(1)), 1 if self.two_sided else 2
        if self.step_count == 1 or jump_probability == 1:
            return jump_probability / divisor
        return -(self.step_count * to_ball(-jump_probability).log1p()).expm1() / divisor
