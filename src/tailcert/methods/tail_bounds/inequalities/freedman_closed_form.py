"""Freedman's threshold with its square root split in two, as textbooks print it."""

from dataclasses import dataclass
from fractions import Fraction

from flint import arb

from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.methods.tail_bounds.closed_form import ClosedFormBound, compute_log_inverse, round_ball_up
from tailcert.methods.tail_bounds.requirements import compute_max_increment, compute_total_variance
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.balls import to_ball

METHOD = MethodInfo(
    name="freedman-closed-form",
    display_name="Freedman's inequality in closed form",
    hypotheses="Supermartingale differences bounded above by b, with predictable quadratic variation at most v.",
    statement="P(∃k: Sₖ > √(2vL) + 2bL/3) ≤ exp(-L)",
    citation="Freedman (1975), On tail probabilities for martingales",
)


@dataclass(frozen=True)
class _FreedmanClosedForm(ClosedFormBound[Parameters]):
    max_increment: Fraction
    variance: Fraction

    def compute_bound(self, level: Fraction, parameters: Parameters) -> arb:
        return (-self._compute_exponent(level)).exp()

    def compute_min_level(self, delta: Fraction) -> Fraction:
        exponent = compute_log_inverse(delta)
        return round_ball_up(
            (2 * to_ball(self.variance) * exponent).sqrt() + 2 * to_ball(self.max_increment) * exponent / 3
        )

    def get_template_context(self, level: Fraction, parameters: Parameters) -> dict[str, object]:
        return {"b": self.max_increment, "v": self.variance, "exponent": self._compute_exponent(level)}

    def _compute_exponent(self, level: Fraction) -> arb:
        """Return the L at which the threshold equals `level`, solving for √L without cancellation."""
        root_sum = (
            to_ball(2 * self.variance).sqrt() + to_ball(2 * self.variance + 8 * self.max_increment * level / 3).sqrt()
        )
        return to_ball(4 * level**2) / root_sum**2


def _build_tail(process: SumProcess) -> _FreedmanClosedForm:
    return _FreedmanClosedForm(METHOD, process, compute_max_increment(process), compute_total_variance(process))


FREEDMAN_CLOSED_FORM = Method(METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER, Trait.NEEDS_KNOWN_MEAN}))
