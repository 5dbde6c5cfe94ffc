"""Freedman's inequality in Bernstein's form."""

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
    name="freedman",
    display_name="Freedman's inequality",
    hypotheses="Supermartingale differences bounded above by b, with predictable quadratic variation at most v.",
    statement="P(∃k: Sₖ > x) ≤ exp(-x² / (2(v + bx/3)))",
    citation="Freedman (1975), On tail probabilities for martingales",
    aliases=("bernstein",),
)


@dataclass(frozen=True)
class _Freedman(ClosedFormBound[Parameters]):
    max_increment: Fraction
    variance: Fraction

    def compute_bound(self, level: Fraction, parameters: Parameters) -> arb:
        return to_ball(-level * self._compute_rate(level) / 2).exp()

    def compute_min_level(self, delta: Fraction) -> Fraction:
        exponent = compute_log_inverse(delta)
        linear_term = to_ball(self.max_increment) * exponent / 3
        return round_ball_up(linear_term + (linear_term**2 + 2 * to_ball(self.variance) * exponent).sqrt())

    def get_template_context(self, level: Fraction, parameters: Parameters) -> dict[str, object]:
        return {"b": self.max_increment, "v": self.variance, "rate": self._compute_rate(level)}

    def _compute_rate(self, level: Fraction) -> Fraction:
        return level / (self.variance + self.max_increment * level / 3)


def _build_tail(process: SumProcess) -> _Freedman:
    return _Freedman(METHOD, process, compute_max_increment(process), compute_total_variance(process))


FREEDMAN = Method(METHOD, _build_tail, frozenset({Trait.CONVEX_ORDER, Trait.NEEDS_STATED_VARIANCE}))
