"""The normal approximation with its proved error, at the worst variance. It is best for large iid samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, reduce
from itertools import pairwise
from typing import Any

from flint import arb

from tailcert.errors import NotApplicableError, VerificationError
from tailcert.methods.mean_bounds.closed_form import ClosedFormMeanBound
from tailcert.methods.mean_bounds.counts.zubkov_serov import compute_normal_tail
from tailcert.methods.mean_bounds.error_sums import build_error_step
from tailcert.methods.mean_bounds.requirements import (
    get_range_width,
    is_without_replacement,
    require_iid,
    require_one_look,
)
from tailcert.methods.registry import Parameters
from tailcert.methods.tail_bounds.inequality import MeanInequality, TailBound
from tailcert.model.base import Rational
from tailcert.model.explanation import MethodInfo
from tailcert.model.sample import Sample
from tailcert.numerics.balls import bound_probability, estimate_log, to_ball
from tailcert.numerics.exact import round_down, round_up
from tailcert.numerics.search import find_feasible_root

METHOD = MethodInfo(
    name="berry-esseen",
    display_name="Berry–Esseen bound",
    hypotheses="n iid observations in a range of length w; fixed sample size.",
    statement="P(μ - sample mean > ε) ≤ Q(ε√n / σ) + 0.33554 (√(w²/σ² - 3) + 0.415) / √n, maximised over the"
    " variance σ², with Bernstein's inequality for small variances",
    citation="Shevtsova (2011), On the absolute constants in the Berry-Esseen type inequalities for"
    " identically distributed summands",
)
_FACTOR, _OFFSET = Fraction(33554, 100_000), Fraction(415, 1000)
# The endpoints of the variance cells, as fractions of the distance from `split` to the maximum variance.
_CELL_ENDS = tuple(ratio / 512 for ratio in (0, 16, 64, 160, 288, 400, 464, 496, 508, 511, 512))
_SPLIT_RATIO_RANGE = (0.01, 0.99)


class _SplitParameters(Parameters):
    split: Rational


@dataclass(frozen=True)
class _BerryEsseen(ClosedFormMeanBound[_SplitParameters]):
    """Variances are those of the range rescaled to [0, 1]. Bernstein's bound covers those under `split`."""

    variance: Fraction

    def optimize_parameters(self, level: Fraction) -> _SplitParameters:
        radius, max_variance = to_ball(level / self.width), to_ball(self.variance)
        max_variance_bound = self._compute_normal_bound(radius, max_variance, max_variance)

        @cache
        def compute_excess(ratio: float) -> float:
            split = max_variance * ratio
            normal_bound = max_variance_bound.max(self._compute_normal_bound(radius, split, split))
            return estimate_log(self._compute_bernstein_bound(radius, split)) - estimate_log(normal_bound)

        low, high = _SPLIT_RATIO_RANGE
        if compute_excess(high) <= 0:
            ratio = high
        else:
            ratio = low if compute_excess(low) > 0 else find_feasible_root(compute_excess, low, high, 1e-3)
        return _SplitParameters(split=round_down(self.variance * Fraction(ratio), 3))

    def compute_bound(self, level: Fraction, parameters: _SplitParameters) -> arb:
        return reduce(arb.max, self._compute_bounds(level, parameters))

    def get_template_context(self, level: Fraction, parameters: _SplitParameters) -> Mapping[str, object]:
        split = parameters.split
        balls = self._compute_bounds(level, parameters)
        first_bound, *bounds = (round_up(bound_probability(ball), 6) for ball in balls)
        ends = (split + Fraction(ratio) * (self.variance - split) for ratio in _CELL_ENDS)
        cells = [(*cell, bound) for cell, bound in zip(pairwise(ends), bounds, strict=True)]
        constants = {"factor": _FACTOR, "offset": _OFFSET, "v": self.variance}
        return {**constants, "split": split, "bernstein_bound": first_bound, "cells": cells}

    def _compute_bounds(self, level: Fraction, parameters: _SplitParameters) -> list[arb]:
        """Return the bound for the variances below `split`, and then for each cell above it."""
        split, radius = parameters.split, to_ball(level / self.width)
        if not 0 < split <= self.variance:
            raise VerificationError(f"tuning `split` is {split}, outside (0, {self.variance}]")
        start, length = to_ball(split), to_ball(self.variance - split)
        cells = pairwise(start + length * ratio for ratio in _CELL_ENDS)
        bounds = (self._compute_normal_bound(radius, low, high) for low, high in cells)
        return [self._compute_bernstein_bound(radius, start), *bounds]

    def _compute_normal_bound(self, radius: arb, low: arb, high: arb) -> arb:
        error = to_ball(_FACTOR) * ((1 / low - 3).sqrt() + to_ball(_OFFSET)) / arb(self.size).sqrt()
        return compute_normal_tail(radius * (self.size / high).sqrt()) + error

    def _compute_bernstein_bound(self, radius: arb, variance: arb) -> arb:
        return (-self.size * radius * radius / (2 * variance + 2 * radius / 3)).exp()


def _build_bound(sample: Sample) -> TailBound[Any]:
    require_iid(sample)
    require_one_look(sample)
    squared_width = get_range_width(sample) ** 2
    variance = build_error_step(sample.observation).variance
    if not variance:
        raise NotApplicableError("requires a positive `variance`, but it is 0", "infeasible")
    return _BerryEsseen(METHOD, sample, variance / squared_width)


BERRY_ESSEEN = MeanInequality(
    METHOD,
    _build_bound,
    parameter_type=_SplitParameters,
    is_candidate=lambda sample: not is_without_replacement(sample),
)
