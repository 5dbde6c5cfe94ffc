"""Normal tails that enclose every binomial tail, for every rate, with a shift of one count."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from flint import arb

from tailcert.methods.mean_bounds.closed_form import ClosedFormMeanBound
from tailcert.methods.mean_bounds.requirements import (
    has_count_distribution,
    require_fixed_mean,
    require_one_look,
    require_two_values,
)
from tailcert.methods.registry import Parameters
from tailcert.methods.tail_bounds.inequality import MeanInequality, TailBound
from tailcert.methods.tail_bounds.normal_comparison import compute_normal_hinge_moments
from tailcert.model.explanation import MethodInfo
from tailcert.model.sample import Sample
from tailcert.numerics.balls import ProvedValue, to_ball

METHOD = MethodInfo(
    name="zubkov-serov",
    display_name="Zubkov–Serov inequality",
    hypotheses="n binary observations with range w and a constant conditional mean; fixed sample size.",
    statement="P(μ - sample mean > ε) ≤ Q(2(nε/w - 1) / √n), where Q is the normal survival function",
    citation="Zubkov and Serov (2013), A complete proof of universal inequalities for the distribution"
    " function of the binomial law",
)
_MAX_VARIANCE = Fraction(1, 4)


def compute_normal_tail(score: arb) -> arb:
    return compute_normal_hinge_moments(score, 1)[0]


def bound_count_tail(size: int, radius: Fraction, variance: Fraction = _MAX_VARIANCE) -> ProvedValue:
    """Bound P(rate - proportion of ones > `radius`) from above, by a decreasing function of `size`.

    No rate within `radius` of it may have a variance above `variance`.
    """
    return compute_normal_tail(_compute_z_score(size, radius, variance)) if size * radius >= 1 else Fraction(1)


def bound_fair_coin_tail(size: int, radius: Fraction) -> ProvedValue:
    """Bound that probability from below for rate 1/2. Its superlevel sets in `size` are intervals.

    That is because the exponent is the perspective of a convex function, and so is convex in the size.
    """
    proportion = Fraction(1, 2) - radius - Fraction(1, size)
    if proportion <= 0:
        return Fraction(0)
    divergence = sum((to_ball(p) * to_ball(2 * p).log() for p in (proportion, 1 - proportion)), arb(0))
    return compute_normal_tail((2 * size * divergence).sqrt())


def _compute_z_score(size: int, radius: Fraction, variance: Fraction = _MAX_VARIANCE) -> arb:
    return to_ball(size * radius - 1) / to_ball(size * variance).sqrt()


class _ZubkovSerov(ClosedFormMeanBound[Parameters]):
    def compute_bound(self, level: Fraction, parameters: Parameters) -> ProvedValue:
        return bound_count_tail(self.size, level / self.width)

    def get_template_context(self, level: Fraction, parameters: Parameters) -> Mapping[str, object]:
        return {"z": _compute_z_score(self.size, level / self.width)}


def _build_bound(sample: Sample) -> TailBound[Any]:
    require_two_values(sample)
    require_fixed_mean(sample)
    require_one_look(sample)
    return _ZubkovSerov(METHOD, sample)


ZUBKOV_SEROV = MeanInequality(METHOD, _build_bound, is_candidate=has_count_distribution)
