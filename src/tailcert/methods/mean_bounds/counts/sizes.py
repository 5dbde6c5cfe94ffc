"""The minimum radius and size for an exact count distribution. Feasible sizes are not consecutive."""

import math
from fractions import Fraction
from functools import cache, lru_cache, partial

from tailcert.errors import NotApplicableError, VerificationError
from tailcert.methods.mean_bounds.counts.binomial import Binomial
from tailcert.methods.mean_bounds.counts.hypergeometric import Hypergeometric
from tailcert.methods.mean_bounds.counts.limited_rates import LimitedRates
from tailcert.methods.mean_bounds.counts.worst_case import CountModel, WorstCase
from tailcert.methods.mean_bounds.requirements import get_population_size, get_range_width, is_without_replacement
from tailcert.methods.mean_bounds.union import count_means, split_sample
from tailcert.methods.tail_bounds.inequality import SampleSize
from tailcert.model.explanation import Derivation
from tailcert.model.guarantees.margin import MarginGuarantee
from tailcert.model.sample import Sample
from tailcert.numerics.balls import estimate_log, is_at_most
from tailcert.numerics.search import find_feasible_root, find_first_true, find_first_true_below

_MAX_HORIZON = 10**18


def build_count_model(sample: Sample) -> CountModel:
    is_two_sided = sample.side == "both"
    if is_without_replacement(sample):
        return Hypergeometric(is_two_sided, get_population_size(sample))
    observation, width = sample.observation, get_range_width(sample)
    if observation.mean is not None and observation.range.low is not None:
        rate = (observation.mean - observation.range.low) / width
        return LimitedRates(is_two_sided, ((rate, rate),))
    if observation.variance is not None and 4 * observation.variance < width**2:
        return LimitedRates.from_variance(is_two_sided, observation.variance / width**2)
    return Binomial(is_two_sided)


@lru_cache(maxsize=64)
def compute_worst_case(model: CountModel, size: int, radius: Fraction) -> WorstCase:
    return model.find_worst_case(size, radius)


@lru_cache(maxsize=4096)
def is_feasible(model: CountModel, size: int, radius: Fraction, delta: Fraction) -> bool:
    return model.find_worst_case(size, radius, delta).bound <= delta


@lru_cache(maxsize=16)
def find_min_radius(model: CountModel, size: int, delta: Fraction) -> Fraction:
    """Return the minimum radius for `delta`. The tail jumps where the radius includes one more count."""
    bound = partial(model.compute_monotone_bound, size)
    max_count = find_first_true(lambda k: is_at_most(bound(Fraction(k, 2 * size)), delta), 0, 2 * size)
    is_radius_feasible = partial(is_feasible, model, size, delta=delta)
    count = find_first_true_below(
        lambda k: is_radius_feasible(Fraction(k, 2 * size)), min(max_count, 2 * size), 0, stride=2
    )
    feasible, infeasible = Fraction(count, 2 * size), Fraction(count - 1, 2 * size)
    denominator = model.get_denominator(size)
    if count == 0 or not is_radius_feasible(feasible - Fraction(1, 2 * (denominator or size * 10**12))):
        return feasible
    if denominator:
        low, high = math.floor(infeasible * denominator), math.floor(feasible * denominator)
        numerator = find_first_true(lambda k: is_radius_feasible(Fraction(k, denominator)), low, high)
        return Fraction(numerator, denominator)

    @cache
    def compute_excess(radius: float) -> float:
        return estimate_log(model.find_worst_case(size, Fraction(radius)).bound) - estimate_log(delta)

    bracket = float(feasible) * (1 - 1e-15), float(infeasible) * (1 + 1e-15)
    return Fraction(find_feasible_root(compute_excess, *bracket, 1e-11))


def find_sufficient_size(model: CountModel, radius: Fraction, delta: Fraction) -> int:
    """Return the size from which the monotone bound proves `radius` and `delta` for every size."""
    return find_first_true(lambda n: is_at_most(model.compute_monotone_bound(n, radius), delta), 1, _MAX_HORIZON)


def _find_sufficient_sizes(sample: Sample, radius: Fraction, delta: Fraction) -> dict[CountModel, int]:
    models = (build_count_model(member) for member in split_sample(sample.orient_to_side(sample.side)))
    return {model: find_sufficient_size(model, radius, delta / count_means(sample)) for model in models}


def verify_holds_from(sample: Sample, level: Fraction, delta: Fraction, start: int) -> None:
    """Raise `VerificationError` unless every size from `start` proves `level` and `delta` for `sample`."""
    radius, member_delta = level / get_range_width(sample), delta / count_means(sample)
    for model, last in _find_sufficient_sizes(sample, radius, delta).items():
        if start < 1 or last > _MAX_HORIZON or last - start > model.get_scan_limit(last, member_delta):
            raise VerificationError(f"`holds_from` is {start:,}, outside the range that can be verified")
        for size in range(start, last):
            if not is_feasible(model, size, radius, member_delta):
                raise VerificationError(f"`holds_from` is {start:,}, but size {size:,} exceeds `delta`")


def build_holds_from_derivations(sample: Sample, guarantee: MarginGuarantee) -> tuple[Derivation, ...]:
    if guarantee.holds_from is None or guarantee.epsilon is None:
        return ()
    radius = guarantee.epsilon / get_range_width(sample)
    last = max(_find_sufficient_sizes(sample, radius, guarantee.delta).values())
    values = {"sample": sample, "holds_from": guarantee.holds_from, "sufficient_size": last}
    return (Derivation("margins/larger-sizes", values=values),)


def find_min_size(sample: Sample, level: Fraction, delta: Fraction) -> SampleSize:
    model, radius = build_count_model(sample), level / get_range_width(sample)
    last = find_sufficient_size(model, radius, delta)
    if last > _MAX_HORIZON:
        raise NotApplicableError(f"no `horizon` up to {_MAX_HORIZON:.0e} is sufficient", "infeasible")
    is_size_feasible = partial(is_feasible, model, radius=radius, delta=delta)
    crossing = find_first_true_below(is_size_feasible, last, 1, stride=2)
    # Feasible and infeasible sizes alternate with period 1/radius, in which n * radius grows by 1.
    window = math.ceil(2 / radius) + 8 if radius else 0
    nearby = range(max(crossing - window, 1), crossing)
    horizon = next(filter(is_size_feasible, model.filter_sizes(nearby, radius, delta)), crossing)
    if last - horizon > 2 * model.get_scan_limit(last, delta):
        return SampleSize(horizon, last)
    start, lowest = last, max(horizon, last - model.get_scan_limit(last, delta))
    while start > lowest and is_size_feasible(start - 1):
        start -= 1
    return SampleSize(horizon, start)
