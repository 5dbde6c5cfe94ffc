"""Exact radii and sizes for observations that take two values: the worst case over every rate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from tailcert.methods.mean_bounds.closed_form import ClosedFormMeanBound
from tailcert.methods.mean_bounds.counts.limited_rates import LimitedRates
from tailcert.methods.mean_bounds.counts.sizes import (
    build_count_model,
    compute_worst_case,
    find_min_radius,
    find_min_size,
)
from tailcert.methods.mean_bounds.counts.worst_case import CountModel
from tailcert.methods.mean_bounds.requirements import (
    get_population_size,
    is_without_replacement,
    require_fixed_mean,
    require_one_look,
    require_replacement,
    require_two_values,
)
from tailcert.methods.registry import Parameters, Trait
from tailcert.methods.tail_bounds.inequality import MeanInequality, SampleSize, TailBound
from tailcert.model.explanation import MethodInfo
from tailcert.model.sample import Sample

BINOMIAL_METHOD = MethodInfo(
    name="binomial",
    display_name="Exact binomial bound",
    hypotheses="n binary observations with a constant conditional mean; fixed sample size.",
    statement="The error probability is the supremum of the binomial tail probability over the mean.",
    citation="",
)
HYPERGEOMETRIC_METHOD = MethodInfo(
    name="hypergeometric",
    display_name="Exact hypergeometric bound",
    hypotheses="n of N binary items, sampled without replacement; fixed sample size.",
    statement="The error probability is the maximum of the hypergeometric tail probability over all populations.",
    citation="",
)


@dataclass(frozen=True)
class _ExactCountBound(ClosedFormMeanBound[Parameters]):
    model: CountModel

    def compute_bound(self, level: Fraction, parameters: Parameters) -> Fraction:
        return compute_worst_case(self.model, self.size, level / self.width).bound

    def compute_min_level(self, delta: Fraction) -> Fraction:
        return self.width * find_min_radius(self.model, self.size, delta)

    def get_template_context(self, level: Fraction, parameters: Parameters) -> Mapping[str, object]:
        radius = level / self.width
        return {
            "is_two_sided": self.model.is_two_sided,
            "rate_intervals": self.model.rate_intervals if isinstance(self.model, LimitedRates) else (),
            "worst_case": compute_worst_case(self.model, self.size, radius),
            "count_offset": math.floor(2 * self.size * radius) + 1,
        }


def _build_exact_method(method: MethodInfo, *traits: Trait) -> MeanInequality:
    is_finite = Trait.WITHOUT_REPLACEMENT in traits

    def validate_sample(sample: Sample) -> None:
        require_two_values(sample)
        require_fixed_mean(sample)
        require_one_look(sample)
        (get_population_size if is_finite else require_replacement)(sample)

    def build_bound(sample: Sample) -> TailBound[Any]:
        validate_sample(sample)
        return _ExactCountBound(method, sample, build_count_model(sample))

    def solve_horizon(sample: Sample, level: Fraction, delta: Fraction) -> SampleSize:
        validate_sample(sample)
        return find_min_size(sample, level, delta)

    return MeanInequality(
        method,
        build_bound,
        frozenset({Trait.WORST_CASE_COUNT, Trait.TWO_SIDED, Trait.EXPENSIVE, *traits}),
        is_candidate=lambda sample: is_without_replacement(sample) == is_finite,
        solve_horizon=solve_horizon,
    )


BINOMIAL = _build_exact_method(BINOMIAL_METHOD)
HYPERGEOMETRIC = _build_exact_method(HYPERGEOMETRIC_METHOD, Trait.WITHOUT_REPLACEMENT)
