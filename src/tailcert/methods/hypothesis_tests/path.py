"""Data as the cumulative sum of Y."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from tailcert.methods.confidence_intervals.reduction import Observations
from tailcert.methods.hypothesis_tests.hypothesis import Hypothesis
from tailcert.methods.mean_bounds.scores import compute_scores
from tailcert.numerics.arrays import FloatArray, IntegerArray


@dataclass(frozen=True, eq=False)
class GroupObservations(Observations):
    """One group's counted observations, in their order and in the user's units, or only their counts."""

    population: int | None = None  # of this group


@dataclass(frozen=True)
class Path:
    """`totals[i]` is the total of Y after `steps[i]`. For two arms among events, the steps count events."""

    hypothesis: Hypothesis
    data: GroupObservations
    steps: IntegerArray
    totals: FloatArray
    rows: IntegerArray  # the number of rows read up to each step
    observed: FloatArray | None = None  # X at each step, where the totals are not exact

    def find_look_indices(self) -> IntegerArray:
        """Return the indices of the steps that are looks."""
        if isinstance(self.hypothesis.looks, tuple):
            return np.flatnonzero(np.isin(self.steps, self.hypothesis.looks))
        return np.arange(len(self.steps))[-1 if self.hypothesis.looks == "end" else 0 :]

    @cached_property
    def error_bounds(self) -> FloatArray:
        """An upper bound on the rounding error of each total."""
        if self.observed is None:
            return np.zeros(len(self.steps))
        origin, unit = abs(float(self.hypothesis.origin)), abs(float(self.hypothesis.unit))
        magnitudes = np.cumsum(np.abs(self.observed) + origin) / unit
        return magnitudes * (self.steps + 8) * 2.0**-52

    def compute_exact_total(self, index: int) -> Fraction:
        """Return the total at `index`, reading each float as its shortest decimal or as the exact origin."""
        if self.observed is None:
            return Fraction(self.totals[index])
        values, repeats = np.unique(self.observed[: index + 1], return_counts=True)
        origin = float(self.hypothesis.origin)
        terms = zip(values.tolist(), repeats.tolist(), strict=True)
        exact_terms = ((Fraction(repr(value)), count) for value, count in terms if value != origin)
        return Fraction(sum(count * self.hypothesis.normalize_mean(value) for value, count in exact_terms))

    def enclose_total(self, index: int) -> tuple[Fraction, Fraction]:
        """Return the total at `index` and a bound on its error. Neither depends on the order of the rows."""
        if self.observed is None:
            return Fraction(self.totals[index]), Fraction(0)
        origin, unit, values = self.hypothesis.origin, self.hypothesis.unit, self.observed[: index + 1]
        values = values[values != float(origin)]
        error = Fraction(math.fsum(np.abs(values))) / 2**51
        return (Fraction(math.fsum(values)) - len(values) * origin) / unit, error / abs(unit)

    def is_at_most(self, index: int, total: Fraction) -> bool:
        gap = float(total) - self.totals[index]
        is_decided = abs(gap) > self.error_bounds[index] + abs(float(total)) * 2.0**-50
        return bool(gap > 0) if is_decided else self.compute_exact_total(index) <= total


def build_path(hypothesis: Hypothesis, data: GroupObservations, max_rows: int, max_steps: int | None) -> Path:
    """Accumulate at most `max_rows` rows of `data` into at most `max_steps` steps."""
    if data.values is None:
        steps = np.array([data.n])
        total = hypothesis.orient_count(data.events or 0, data.n)
        return Path(hypothesis, data, steps, np.array([float(total)]), steps)
    observed = data.values[:max_rows]
    rows = np.arange(1, len(observed) + 1)
    if data.treated is not None and data.shares is not None:
        treated = data.treated[:max_rows].astype(bool)
        if events := hypothesis.events:
            is_event = (observed > float(events.low + events.width / 2)) != events.is_inverted
            observed, rows = (treated[is_event] != events.is_inverted).astype(float), rows[is_event]
        else:
            observed = compute_scores(hypothesis.facts.setting, observed, treated.astype(float), data.shares[:max_rows])
    observed, rows = observed[:max_steps], rows[:max_steps]
    steps = np.arange(1, len(observed) + 1)
    normalized = (observed - float(hypothesis.origin)) / float(hypothesis.unit)
    if hypothesis.is_binary:
        return Path(hypothesis, data, steps, np.cumsum(np.rint(normalized)), rows)
    return Path(hypothesis, data, steps, np.cumsum(normalized), rows, observed)
