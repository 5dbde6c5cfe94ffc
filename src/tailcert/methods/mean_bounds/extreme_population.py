"""Bentkus's comparison with a finite population whose items are all at the endpoints of the range."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from flint import arb

from tailcert.errors import NotApplicableError, VerificationError
from tailcert.methods.mean_bounds.cells import maximize_over_mean
from tailcert.methods.mean_bounds.counts import hypergeometric
from tailcert.methods.mean_bounds.requirements import (
    get_population_size,
    has_count_distribution,
    is_without_replacement,
)
from tailcert.methods.mean_bounds.union import split_sample
from tailcert.methods.registry import Parameters, Trait
from tailcert.methods.tail_bounds.closed_form import ClosedFormBound
from tailcert.methods.tail_bounds.inequality import TailBound
from tailcert.methods.tail_bounds.two_point import TwoPointSum
from tailcert.model.base import Rational
from tailcert.model.explanation import MethodInfo
from tailcert.model.sample import Sample
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.balls import ProvedValue, to_ball
from tailcert.numerics.tails import compute_hypergeometric_cdf

METHOD = MethodInfo(
    name="bentkus-population",
    display_name="Bentkus's inequality for a finite population",
    hypotheses="n of N values in a known range, drawn without replacement.",
    statement="P(S > x) ≤ E(T - h)₊ / (x - h), where T is the sample sum from the extremal two-point population",
    citation="Bentkus (2004), On Hoeffding's inequalities",
)
_MAX_SIZE = 10**6


class _KnotParameters(Parameters):
    knot: Rational


@dataclass(frozen=True)
class _ExtremePopulation(ClosedFormBound[_KnotParameters]):
    """Z counts the drawn items at the upper endpoint, of `upper_count` (randomly rounded) in all."""

    pair: TwoPointSum
    population: int

    @property
    def upper_count(self) -> Fraction:
        return self.population * self.pair.success_probability

    def optimize_parameters(self, level: Fraction) -> _KnotParameters:
        return _KnotParameters(knot=Fraction(0 if self._is_unreachable(level) else self._select_knot(level)))

    def compute_bound(self, level: Fraction, parameters: _KnotParameters) -> ProvedValue:
        knot, target = parameters.knot, self._compute_target(level)
        if self._is_unreachable(level):
            return Fraction(0)
        if knot.denominator != 1 or not -1 <= knot < target:
            raise VerificationError(f"tuning `knot` is {knot}, not an integer in [-1, {target})")
        return self._compute_moment(int(knot)) / to_ball(target - knot)

    def get_template_context(self, level: Fraction, parameters: _KnotParameters) -> Mapping[str, object]:
        knot = int(parameters.knot)
        return {
            **self.pair.get_template_context(),
            "population": self.population,
            "upper_count": self.upper_count,
            "knot": knot,
            "target": self._compute_target(level),
            "moment": None if self._is_unreachable(level) else self._compute_moment(knot),
        }

    def _is_unreachable(self, level: Fraction) -> bool:
        return self.pair.step_count >= self.population or level >= self.pair.max_sum

    def _compute_target(self, level: Fraction) -> Fraction:
        return self.pair.step_count * self.pair.success_probability + level / self.pair.width

    def _compute_moment(self, knot: int) -> arb:
        count, weight = divmod(self.upper_count, 1)
        low, high = self._compute_hinge(knot, count), self._compute_hinge(knot, count + 1)
        return to_ball(1 - weight) * low + to_ball(weight) * high

    def _compute_hinge(self, knot: int, upper_count: int) -> arb:
        """Return E (Z - knot)₊, from the tails of the count at the lower endpoint."""
        size, population = self.pair.step_count, self.population
        if upper_count == 0:
            return arb(max(-knot, 0))
        lower_count = population - upper_count
        tail = compute_hypergeometric_cdf(size - knot - 1, size, lower_count, population)
        biased_tail = compute_hypergeometric_cdf(size - knot - 1, size - 1, lower_count, population - 1)
        return to_ball(Fraction(size * upper_count, population)) * to_ball(biased_tail) - knot * to_ball(tail)

    def _select_knot(self, level: Fraction) -> int:
        """Approximate the optimal knot for a normal distribution. Every knot gives a valid bound."""
        size, probability, target = self.pair.step_count, self.pair.success_probability, self._compute_target(level)
        deviation = math.sqrt(size * float(probability * (1 - probability)) * (1 - size / self.population))
        score = float(level / self.pair.width) / deviation if deviation else 1
        offset = deviation / (score + 1 / (score + 1.2))
        return max(min(round(float(target) - offset), math.ceil(target) - 1), -1)


def _build_cell_tail(sample: Sample, process: SumProcess, coarseness: Fraction) -> TailBound[Any]:
    pair = TwoPointSum.from_range(process)
    if pair.step_count > _MAX_SIZE:
        raise NotApplicableError(f"`horizon` is {pair.step_count:,}, above the limit {_MAX_SIZE:,}", "work-limit")
    return _ExtremePopulation(METHOD, process, pair, get_population_size(sample))


def _is_candidate(sample: Sample) -> bool:
    """The cells are expensive, and cannot improve on a hypergeometric tail that is within its work limit."""
    is_small = all((member.population or 0) <= hypergeometric.MAX_SIZE for member in split_sample(sample))
    return is_without_replacement(sample) and not (is_small and has_count_distribution(sample))


BENTKUS_POPULATION = replace(
    maximize_over_mean(METHOD, frozenset({Trait.WITHOUT_REPLACEMENT}), _KnotParameters, _build_cell_tail),
    is_candidate=_is_candidate,
)
