"""Two randomised arms as inverse-propensity scores that are centred on a constant."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from tailcert.numerics.arrays import FloatArray


@dataclass(frozen=True)
class ArmDesign:
    """What the plan states about a difference. Outcomes are scaled to [0, 1]."""

    min_propensity: Fraction
    max_propensity: Fraction
    has_iid_scores: bool  # iid units and a constant propensity
    has_binary_outcome: bool
    baseline: Fraction | None = None

    @property
    def min_arm_propensity(self) -> Fraction:
        return min(self.min_propensity, 1 - self.max_propensity)


@dataclass(frozen=True, eq=False)
class ArmData:
    """For every constant centre, `1/2 + (outcomes - centre) * weights` is in [0, 1] and has the same mean."""

    outcomes: FloatArray
    weights: FloatArray
    weight_range: tuple[float, float]  # from the plan, within [-1/2, 1/2]

    def mirror_scores(self) -> "ArmData":
        min_weight, max_weight = self.weight_range
        return replace(self, weights=-self.weights, weight_range=(-max_weight, -min_weight))

    def compute_shifted_scores(self, centre: float) -> tuple[FloatArray, float]:
        """Return the scores minus the least score that the plan allows, and that least score."""
        min_weight, max_weight = self.weight_range
        shift = max(centre * max_weight, (centre - 1) * min_weight)
        return np.clip((self.outcomes - centre) * self.weights + shift, 0, 1), 0.5 - shift

    @cached_property
    def average_centred_scores(self) -> FloatArray:
        """Scores for the estimate and the plot. No bound uses them, as their centre depends on the data."""
        centre = np.sum(self.outcomes) / max(len(self.outcomes), 1)
        scores: FloatArray = 0.5 + (self.outcomes - centre) * self.weights
        return scores
