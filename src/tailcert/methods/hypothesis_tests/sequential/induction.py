"""The optimal boundary for a Lagrangian cost, by backward induction. Nothing here is proved.

Passing at a look saves the remaining steps and earns a reward, both under the alternative, and costs the
multiplier under the null. The induction propagates the optimal expected gain.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tailcert.methods.hypothesis_tests.counts import estimate_probit
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.counts import CountDistribution
from tailcert.numerics.propagator import get_bernoulli_propagator

_MIN_MASS = 1e-13
_WINDOW_DEVIATIONS = 6


@dataclass(frozen=True)
class _Stage:
    """The relevant counts at a look, from `first_count` on, with likelihood ratios to the reference."""

    look: int
    first_count: int
    alternative_weights: FloatArray
    log_null_weights: FloatArray


class BackwardInduction:
    def __init__(
        self, null: CountDistribution, alternative: CountDistribution, looks: Sequence[int], alpha: Fraction
    ) -> None:
        # Any iid distribution with full support can be the reference.
        self._reference = CountDistribution(alternative.rate or null.rate / 1000)
        self._propagator = get_bernoulli_propagator(self._reference.rate)
        if alternative.population is None:
            alternative = self._reference
        high, low = float(null.rate), float(self._reference.rate)
        self.log_odds = math.log(high / low) + math.log((1 - low) / (1 - high))
        break_even_rate, z = math.log((1 - low) / (1 - high)) / self.log_odds, estimate_probit(alpha)
        self._stages = []
        for look in looks:
            centre = min(look * break_even_rate + math.log(alpha) / self.log_odds / 4, look * high)
            deviation = CountDistribution(null.rate).estimate_deviation(look)
            centre = min(max(centre, look * low), look * high + z * null.estimate_deviation(look))
            radius = _WINDOW_DEVIATIONS * deviation + z * z / 2 + 8
            first_count = min(max(math.floor(centre - radius), 0), look)
            counts = np.arange(first_count, max(min(math.ceil(centre + radius), look), first_count) + 1)
            reference = self._reference.estimate_log_likelihood(counts, look)
            weights = np.exp(alternative.estimate_log_likelihood(counts, look) - reference)
            log_null_weights = null.estimate_log_likelihood(counts, look) - reference
            self._stages.append(_Stage(look, first_count, weights, log_null_weights))

    def compute_boundary(self, log_multiplier: float, rewards: FloatArray) -> FloatArray:
        """Return the interpolated count at each look at which stopping and continuing have equal value."""
        last = self._stages[-1].look
        boundary = np.empty(len(self._stages))
        next_stage: _Stage | None = None
        gains = np.zeros(0)
        for index, stage in reversed(list(enumerate(self._stages))):
            weights = stage.alternative_weights
            continuation = self._propagate_back(gains, next_stage, stage) if next_stage else 0 * weights
            payoff = stage.alternative_weights * (rewards[index] + last - stage.look)
            log_cost = log_multiplier + stage.log_null_weights
            stop_value = payoff - np.exp(np.minimum(log_cost, 600))
            (stop_indices,) = np.nonzero(stop_value > continuation)
            last_stop = int(stop_indices[-1]) if len(stop_indices) else -1
            offset = self._find_indifference_point(payoff - continuation, log_cost, last_stop)
            boundary[index] = stage.first_count + offset
            gains = np.concatenate((stop_value[: last_stop + 1], continuation[last_stop + 1 :]))
            next_stage = stage
        return boundary

    def _propagate_back(self, gains: FloatArray, next_stage: _Stage, stage: _Stage) -> FloatArray:
        """Return the conditional mean of `gains`, which are taken as constant outside their window."""
        increment = self._propagator.get_increment(next_stage.look - stage.look, _MIN_MASS)
        start = stage.first_count + increment.first_index - next_stage.first_count
        indices = np.arange(start, start + len(stage.alternative_weights) + len(increment.masses) - 1)
        return np.correlate(gains.take(indices, mode="clip"), increment.masses)

    def _find_indifference_point(self, benefit: FloatArray, log_cost: FloatArray, last_stop: int) -> float:
        """Interpolate between `last_stop` and the next count, or extrapolate if no count stops."""

        def compute_advantage(index: int) -> float:
            return math.log(max(benefit[index], 1e-300)) - max(float(log_cost[index]), -700.0)

        if last_stop == len(benefit) - 1:
            return last_stop
        after = min(compute_advantage(last_stop + 1), -1e-9)
        if last_stop < 0:
            return max(after / self.log_odds, -50.0)
        before = max(compute_advantage(last_stop), 0.0)
        return last_stop + before / (before - after)
