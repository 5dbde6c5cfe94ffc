"""A lower bound for every method, from observations at the two endpoints of the range."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice

from tailcert.errors import NotApplicableError, VerificationError
from tailcert.methods.mean_bounds.counts.binomial import Binomial
from tailcert.methods.mean_bounds.counts.sizes import build_count_model, compute_worst_case, find_min_radius
from tailcert.methods.mean_bounds.counts.worst_case import CountModel
from tailcert.methods.mean_bounds.counts.zubkov_serov import bound_fair_coin_tail
from tailcert.methods.mean_bounds.requirements import get_range_width, has_infinite_class, is_without_replacement
from tailcert.methods.mean_bounds.union import count_means, split_sample
from tailcert.methods.registry import Parameters
from tailcert.model.base import Rational
from tailcert.model.guarantees.base import LowerBound
from tailcert.model.guarantees.margin import MarginGuarantee
from tailcert.model.sample import Sample
from tailcert.numerics.balls import ProvedValue, get_lower_bound, get_upper_bound, to_ball
from tailcert.numerics.exact import format_number, round_down, round_up
from tailcert.numerics.search import find_first_true

_METHOD = "two-valued"
_MAX_SCANNED_SIZES = 600
# The lower bound is optional, so it is omitted above these sizes.
_MAX_SIZE = 10**7
_MAX_SIZE_WITHOUT_REPLACEMENT = 3000


class _RateParameters(Parameters):
    rate: Rational


@dataclass(frozen=True)
class _TwoValuedProcess:
    """`stream_count` independent streams of two-valued observations, one for each mean."""

    sample: Sample
    model: CountModel
    stream_count: int
    width: Fraction

    @classmethod
    def from_sample(cls, sample: Sample) -> "_TwoValuedProcess":
        observation = sample.observation
        is_limited = observation.mean is not None or observation.variance is not None
        if not observation.is_unconstrained or is_limited or has_infinite_class(sample):
            raise NotApplicableError("requires every distribution on the endpoints of `range`", "range")
        members = split_sample(sample)
        # The streams must be identically distributed, so unequal populations allow only one.
        stream_count = count_means(sample) if len(members) == 1 else 1
        return cls(sample, build_count_model(members[0]), stream_count, get_range_width(sample))

    def describe_process(self, rate: Fraction | None) -> str:
        """Return the `floor.process` of a record for `rate`. Verification rebuilds and compares it."""
        subject = "A population of items" if is_without_replacement(self.sample) else "Independent observations"
        endpoint = "lower" if self.sample.side == "lower" else "upper"
        proportion = "in the worst proportion for each size"
        if rate is not None:
            proportion = f"a share {format_number(rate, 6)} at the {endpoint} end"
        streams = ", independently for each group or hypothesis" if self.stream_count > 1 else ""
        return f"{subject} at the two ends of the range, {proportion}{streams}"

    def split_delta(self, delta: Fraction) -> Fraction:
        """Return the failure probability per stream above which some stream fails more often than `delta`."""
        if self.stream_count == 1 or delta >= 1:
            return delta
        return round_up(get_upper_bound(-((-to_ball(delta)).log1p() / self.stream_count).expm1()), 20)

    def combine_failures(self, probability: ProvedValue) -> Fraction:
        minimum = get_lower_bound(probability)
        if self.stream_count == 1 or minimum >= 1:
            return minimum
        return get_lower_bound(-((-to_ball(minimum)).log1p() * self.stream_count).expm1())

    def find_worst_rate(self, size: int, radius: Fraction) -> Fraction:
        rate = compute_worst_case(self.model, size, radius).rate
        perturbed_rate = rate + _compute_perturbation(size)
        return perturbed_rate if self.model.allows_rate(perturbed_rate) else rate

    def bound_failure(self, size: int, rate: Fraction, level: Fraction, *, inclusive: bool) -> ProvedValue:
        if not self.model.allows_rate(rate) or size >= (split_sample(self.sample)[0].population or math.inf):
            return Fraction(0)
        return self.model.bound_failure(size, rate, level / self.width, inclusive=inclusive)

    def find_min_size(self, level: Fraction, delta: Fraction, limit: int) -> int:
        """Return a size up to `limit`, below which every size is proved to fail."""
        radius, stream_delta = level / self.width, self.split_delta(delta)
        excluded = self._find_infeasible_sizes(radius, stream_delta, limit)
        remaining: Iterator[int] = chain(range(1, excluded.start), range(excluded.stop, limit))
        budget = _MAX_SCANNED_SIZES if limit < 10**5 else _MAX_SCANNED_SIZES // 10
        for size in islice(remaining, budget):
            if self.model.find_worst_case(size, radius, stream_delta).attained <= stream_delta:
                return size
        return next(remaining, limit)

    def _find_infeasible_sizes(self, radius: Fraction, stream_delta: Fraction, limit: int) -> range:
        def is_infeasible(size: int) -> bool:
            tail = bound_fair_coin_tail(size, radius)
            return get_lower_bound((1 + self.model.is_two_sided) * tail) > stream_delta

        probe_size = math.ceil(max(1 / radius, 4 / (1 - 2 * radius))) + 2 if 0 < 2 * radius < 1 else limit
        if not isinstance(self.model, Binomial) or probe_size >= limit or not is_infeasible(probe_size):
            return range(1, 1)
        return range(
            find_first_true(is_infeasible, 1, probe_size),
            find_first_true(lambda size: not is_infeasible(size), probe_size, limit - 1),
        )


def _compute_perturbation(size: int) -> Fraction:
    return Fraction(1, size * 10**16)


def find_lower_bound(sample: Sample, guarantee: MarginGuarantee) -> LowerBound | None:
    size, level = guarantee.horizon, guarantee.epsilon
    is_finite = is_without_replacement(sample)
    max_size = _MAX_SIZE_WITHOUT_REPLACEMENT if is_finite else _MAX_SIZE
    if not isinstance(size, int) or level is None or size > max_size:
        return None
    try:
        process = _TwoValuedProcess.from_sample(sample)
    except NotApplicableError:
        return None
    if guarantee.ranked_by == "horizon":
        if is_finite and size > _MAX_SCANNED_SIZES:
            return None
        minimum = process.find_min_size(level, guarantee.delta, size)
        return LowerBound(value=Fraction(minimum), process=process.describe_process(None), method=_METHOD)
    bounds = (
        LowerBound(value=value, process=process.describe_process(rate), method=_METHOD, tuning={"rate": rate})
        for value, rate in _propose_bounds(process, guarantee, size, level)
    )
    return next((bound for bound in bounds if bound.value > 0 and _is_proved(process, guarantee, bound)), None)


def _propose_bounds(
    process: _TwoValuedProcess, guarantee: MarginGuarantee, size: int, level: Fraction
) -> Iterator[tuple[Fraction, Fraction]]:
    """Yield candidate lower bounds, each with the rate that may prove it."""
    if guarantee.ranked_by == "delta":
        rate = process.find_worst_rate(size, level / process.width)
        probability = process.bound_failure(size, rate, level, inclusive=False)
        yield round_down(process.combine_failures(probability)), rate
        return
    minimum = process.width * find_min_radius(process.model, size, process.split_delta(guarantee.delta))
    # If the failure probability equals δ at the minimum radius, only a smaller radius fails.
    for value in (round_down(minimum), round_down(minimum * (1 - Fraction(1, 10**10)))):
        radius = max(value / process.width - _compute_perturbation(size), Fraction(0))
        yield value, process.find_worst_rate(size, radius)


def verify_lower_bound(sample: Sample, guarantee: MarginGuarantee) -> None:
    if guarantee.floor and not _is_proved(_TwoValuedProcess.from_sample(sample), guarantee, guarantee.floor):
        raise VerificationError(f"`floor.process` does not prove `floor.value` {guarantee.floor.value}")


def _is_proved(process: _TwoValuedProcess, guarantee: MarginGuarantee, bound: LowerBound) -> bool:
    size, level = guarantee.horizon, guarantee.epsilon
    is_size = guarantee.ranked_by == "horizon"
    rate = None if is_size else _RateParameters.parse_tuning(bound.tuning, _METHOD).rate
    if not isinstance(size, int) or level is None or bound.value < 0:
        return False
    if (bound.method, bound.process) != (_METHOD, process.describe_process(rate)):
        return False
    if rate is None:
        return bound.value <= size and process.find_min_size(level, guarantee.delta, int(bound.value)) == bound.value
    if guarantee.ranked_by == "delta":
        return bound.value <= process.combine_failures(process.bound_failure(size, rate, level, inclusive=False))
    probability = process.bound_failure(size, rate, bound.value, inclusive=True)
    return get_lower_bound(probability) > process.split_delta(guarantee.delta)
