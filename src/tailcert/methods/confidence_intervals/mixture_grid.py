"""The weights of a mixture of bets, each of which is tuned to one number of steps."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np
from pydantic import model_validator

from tailcert.methods.confidence_intervals.procedure import Design, StepArray
from tailcert.methods.registry import Parameters
from tailcert.model.base import Rational
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.exact import round_down, round_to_rational

_DEFAULT_FOCUS = (Fraction(10), Fraction(10_000))
_SPACING = 8
_MIN_STEP, _MAX_STEP = 0.25, 1e13
_MAX_GRID_SIZE = 64
# The weight reserved for each side of the focus, so that the interval still narrows outside it.
_OUTER_WEIGHT = Fraction(1, 25)


@dataclass(frozen=True)
class MixtureGrid:
    steps: FloatArray  # increasing
    weights: FloatArray

    def count_active_bets(self, steps: StepArray) -> StepArray:
        """Count the bets used after `steps`. Omitting those with tiny stakes only lowers the wealth."""
        return np.searchsorted(self.steps, 2 * steps) + 1

    def truncate(self, n: int) -> "MixtureGrid":
        bet_count = self.count_active_bets(np.array([n]))[0]
        return MixtureGrid(self.steps[:bet_count], self.weights[:bet_count])


class GridParameters(Parameters):
    """A grid, or none for bets that are tuned to the horizon or to the size of the data."""

    steps: tuple[Rational, ...] | None = None
    weights: tuple[Rational, ...] | None = None

    @model_validator(mode="after")
    def _validate_grid(self) -> Self:
        if self.steps is None and self.weights is None:
            return self
        steps, weights = self.steps or (), self.weights or ()
        if not 0 < len(steps) == len(weights) <= _MAX_GRID_SIZE or list(steps) != sorted(steps):
            raise ValueError(f"`steps` must list 1 to {_MAX_GRID_SIZE} values in order, one for each weight")
        if steps[0] < _MIN_STEP / 2 or steps[-1] > 2 * _MAX_STEP:
            raise ValueError(f"`steps` must be in [{_MIN_STEP / 2}, {2 * _MAX_STEP:g}]")
        if min(weights) < 1e-9 or sum(weights) > 1:
            raise ValueError("`weights` must be at least 1e-9, with a sum of at most 1")
        return self

    def build_grid(self) -> MixtureGrid:
        return MixtureGrid(np.array(self.steps, dtype=float), np.array(self.weights, dtype=float))

    def list_rows(self) -> list[tuple[float, float]]:
        return list(zip(map(float, self.steps or ()), map(float, self.weights or ()), strict=True))


def get_focus(design: Design) -> tuple[Fraction, Fraction]:
    """Return the range of steps for which `design` is tuned, clipped to its horizon or population."""
    low, high = design.focus or _DEFAULT_FOCUS
    last_step = design.horizon or design.population or _MAX_STEP
    return Fraction(min(low, last_step)), Fraction(min(high, last_step))


def tune_grid(low: Fraction, high: Fraction, last_step: int | None) -> GridParameters:
    """Weight a geometric grid equally over [`low`, `high`], and less outside it, up to `last_step`."""
    start, end = (math.log(min(max(float(step), _MIN_STEP), _MAX_STEP)) for step in (low, high))
    count = max(1, math.ceil((end - start) / math.log(_SPACING)))
    inner_steps = [math.exp(start + (end - start) * (index + 0.5) / count) for index in range(count)]
    outer_weights = {
        step: _OUTER_WEIGHT / (index * (index + 1))
        for index in range(1, _MAX_GRID_SIZE)
        for step in (inner_steps[0] / _SPACING**index, inner_steps[-1] * _SPACING**index)
        if _MIN_STEP <= step <= max(min(last_step or _MAX_STEP, _MAX_STEP), inner_steps[0])
    }
    points = sorted(
        (outer_weights | dict.fromkeys(inner_steps, (1 - sum(outer_weights.values(), Fraction(0))) / count)).items()
    )
    return GridParameters(
        steps=tuple(round_to_rational(step, 3) for step, _ in points),
        weights=tuple(round_down(weight, 3) for _, weight in points),
    )
