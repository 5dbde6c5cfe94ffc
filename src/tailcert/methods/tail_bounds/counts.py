"""Hinge moments E (B - h)₊ᵖ, for p = 1 or 2, of a binomial or Poisson count B."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property

import numpy as np
from flint import arb

from tailcert.errors import NotApplicableError
from tailcert.numerics import tails
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.balls import estimate_log, to_ball
from tailcert.numerics.exact import format_number, round_to_rational
from tailcert.numerics.search import find_feasible_root

_MAX_VARIANCE = 10**12
_MAX_EXACT_FLOAT = 2**52
# A knot further below the mean than this many standard deviations gives a bound above 36/37.
_MAX_KNOT_DEVIATIONS = 6

# The trapezoid rule over (0, 1) in the log-odds of u, which resolves a peak at any scale.
_LOG_ODDS = np.arange(-56, 30, 0.125)
_U = 1 / (1 + np.exp(-_LOG_ODDS))
_LOG_COMPLEMENT = -np.logaddexp(0, _LOG_ODDS)
_LOG_WEIGHT = np.log(0.125 * _U) + _LOG_COMPLEMENT


@dataclass(frozen=True)
class CountVariable:
    """A binomial variable, or a Poisson variable if `trial_count` is None."""

    mean: Fraction
    trial_count: int | None = None

    @cached_property
    def probability(self) -> Fraction:
        return self.mean / self.trial_count if self.trial_count else Fraction(0)

    @cached_property
    def variance(self) -> Fraction:
        return self.mean * (1 - self.probability)

    def compute_mass(self, count: int) -> arb:
        if self.trial_count:
            return to_ball(tails.compute_binomial_pmf(count, self.trial_count, self.probability))
        return to_ball(tails.compute_poisson_pmf(count, self.mean))

    def compute_upper_tail(self, count: int) -> arb:
        if self.variance > _MAX_VARIANCE:
            raise NotApplicableError(
                f"requires a comparison count of variance at most {_MAX_VARIANCE:.0e},"
                f" but `variance` and `range` give {format_number(self.variance)}",
                "work-limit",
            )
        if self.trial_count:
            return to_ball(tails.compute_binomial_upper_tail(count, self.trial_count, self.probability))
        return to_ball(tails.compute_poisson_upper_tail(count, self.mean))

    def compute_hinge_moment(self, power: int, knot: Fraction) -> arb:
        """Return E (B - `knot`)₊ to the `power`, from one mass and one tail: no series is truncated."""
        first_count, gap = math.floor(knot) + 1, knot - self.mean
        tail = self.compute_upper_tail(first_count)
        centred_moment = to_ball(first_count * (1 - self.probability)) * self.compute_mass(first_count)
        if power == 1:
            return centred_moment - to_ball(gap) * tail
        return (
            to_ball(self.variance + gap**2) * tail
            + to_ball(first_count - self.mean - self.probability - 2 * gap) * centred_moment
        )

    def optimize_knot(self, power: int, target: Fraction) -> tuple[Fraction, float]:
        """Return the h that minimises E (B - h)₊ᵖ / (`target` - h)ᵖ, for p = `power`, and the log ratio.

        At the optimum, h + E (B - h)₊ᵖ / E (B - h)₊ᵖ⁻¹, which increases with h, crosses `target`.
        """
        if target <= self.mean:
            return target - 1, 0.0
        if target > _MAX_EXACT_FLOAT:
            return target - 1, -math.inf if target > 2 * self.mean else 0.0
        estimate_overshoot = cache(self._estimate_overshoot)

        def compute_residual(candidate: float) -> float:
            _, mean, mean_square = estimate_overshoot(round(candidate))
            ratio = mean if power == 1 else mean_square / mean if mean else 1
            return float(target - round(candidate)) - ratio

        first_count, last_count = self._min_knot, math.ceil(target) + 1 - power
        if compute_residual(first_count) > 0:
            first_count = round(find_feasible_root(compute_residual, last_count, first_count, integers=True))
        log_scale, mean, mean_square = estimate_overshoot(first_count)
        offset = Fraction(1)
        if power == 2:
            distance = float(target - first_count)
            offset = round_to_rational(max(mean_square - mean * distance, 0) / max(distance - mean, 1e-150))
        moment = mean + 1 if power == 1 else mean_square + float(offset) * (2 * mean + float(offset))
        if first_count > self._min_knot:
            log_scale += estimate_log(first_count * self.compute_mass(first_count))
        knot = first_count - offset
        return knot, log_scale + math.log(moment) - power * math.log(target - knot)

    @cached_property
    def _min_knot(self) -> int:
        return max(math.floor(self.mean - _MAX_KNOT_DEVIATIONS * math.sqrt(self.variance)), 0)

    def _estimate_overshoot(self, first_count: int) -> tuple[float, float, float]:
        """Estimate ln(P(B >= j) / (j P(B = j))) and two moments of B - j given B >= j = `first_count`.

        Given that a fraction u of the time remains at the j-th success, the later successes are again a
        count. Integrating over u adds only positive terms, where the finite formula would cancel.
        """
        if first_count <= self._min_knot:
            mean_excess = float(self.mean - first_count)
            return 0.0, mean_excess, float(self.variance) + mean_excess**2
        log_growth, rate = self._quadrature_terms
        remaining_count = self.trial_count - first_count if self.trial_count else 1
        pair_count = remaining_count * (remaining_count - 1) if self.trial_count else 1
        exponents = _LOG_WEIGHT + float(first_count - 1) * _LOG_COMPLEMENT
        exponents += float(remaining_count) * log_growth
        max_exponent = exponents.max()
        weights = np.exp(exponents - max_exponent)
        weight_sum = weights.sum()
        weights *= rate
        mean = remaining_count * float(weights.sum() / weight_sum)
        mean_square = mean + pair_count * float((weights * rate).sum() / weight_sum)
        return float(max_exponent + math.log(weight_sum)), mean, mean_square

    @cached_property
    def _quadrature_terms(self) -> tuple[FloatArray, FloatArray]:
        """The log factor in the density of u, and the success probability, of each remaining trial."""
        if not self.trial_count:
            return float(self.mean) * _U, float(self.mean) * _U
        odds = float(min(self.probability / (1 - self.probability), Fraction(10**300))) * _U
        return np.log1p(odds), odds / (1 + odds)
