"""The tail bound for a sum whose hinge moments are at most those of a normal distribution."""

from dataclasses import dataclass
from fractions import Fraction

from flint import arb

from tailcert.errors import VerificationError
from tailcert.methods.registry import Parameters
from tailcert.methods.tail_bounds.closed_form import ClosedFormBound
from tailcert.model.base import Rational
from tailcert.numerics.balls import to_ball
from tailcert.numerics.exact import round_to_rational
from tailcert.numerics.tails import compute_normal_tail

_NEWTON_ITERATIONS = 3
# Beyond this many standard deviations the bound is below every δ, and its moments would cancel.
_MAX_SCORE = 1000


def compute_normal_hinge_moments(knot: arb, power: int) -> list[arb]:
    """Return E (Z - `knot`)₊ᵖ for a standard normal Z and each p from 0 to `power`."""
    tail = compute_normal_tail(knot)
    moments = [tail, (-knot * knot / 2).exp() / (2 * arb.pi()).sqrt() - knot * tail]
    for order in range(2, power + 1):
        moments.append((order - 1) * moments[-2] - knot * moments[-1])
    return moments


class GapParameters(Parameters):
    gap: Rational


@dataclass(frozen=True)
class NormalComparison(ClosedFormBound[GapParameters]):
    """The knot of the hinge lies `gap` standard deviations below the level."""

    variance: Fraction
    power: int

    def optimize_parameters(self, level: Fraction) -> GapParameters:
        score, power = self._compute_score(level), self.power
        # The best gap equals the ratio of the last two moments. It tends to (power - 1) / score near 0 and to
        # power / score for large scores, so Newton's method starts close.
        gap = arb(power - 0.5) / (score + 1e-6)
        for _ in range(_NEWTON_ITERATIONS):
            low_moment, middle_moment, high_moment = compute_normal_hinge_moments(score - gap, power)[-3:]
            slope = power - (power - 1) * high_moment * low_moment / (middle_moment * middle_moment)
            gap = (gap + (high_moment / middle_moment - gap) / (1 - slope)).max(gap / 2).mid()
        return GapParameters(gap=round_to_rational(float(gap), digits=6))

    def compute_bound(self, level: Fraction, parameters: GapParameters) -> arb:
        gap = parameters.gap
        if gap <= 0:
            raise VerificationError(f"`tuning.gap` must be positive, but is {gap}")
        knot = self._compute_score(level) - to_ball(gap)
        return compute_normal_hinge_moments(knot, self.power)[-1] / to_ball(gap**self.power)

    def get_template_context(self, level: Fraction, parameters: GapParameters) -> dict[str, object]:
        gap, score = parameters.gap, self._compute_score(level)
        knot = score - to_ball(gap)
        return {
            "v": self.variance,
            "power": self.power,
            "score": score,
            "gap": gap,
            "knot": knot,
            "moments": compute_normal_hinge_moments(knot, self.power),
        }

    def _compute_score(self, level: Fraction) -> arb:
        return to_ball(min(level**2 / self.variance, Fraction(_MAX_SCORE**2))).sqrt()
