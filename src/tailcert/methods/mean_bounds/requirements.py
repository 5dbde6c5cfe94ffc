"""Preconditions on a sample. A `get_` or `require_` function raises `NotApplicableError` if one fails."""

from fractions import Fraction

from tailcert.errors import NotApplicableError
from tailcert.model.sample import Sample


def get_sample_size(sample: Sample) -> int:
    """Return n: the horizon of `sample`, or its population if that is smaller."""
    if sample.horizon is None:
        raise NotApplicableError("requires a finite sample size, but `horizon` is unlimited", "horizon")
    return min(sample.horizon, sample.population or sample.horizon)


def get_range_width(sample: Sample) -> Fraction:
    width = sample.observation.range.width
    if width is None:
        raise NotApplicableError("requires a finite `range`, but the observations are unbounded", "range")
    if width == 0:
        raise NotApplicableError("requires observations that vary, but `range` has width 0", "infeasible")
    return width


def has_one_look(sample: Sample) -> bool:
    return sample.looks == "end" or (isinstance(sample.looks, tuple) and sample.looks == (sample.horizon,))


def require_one_look(sample: Sample) -> None:
    if not has_one_look(sample):
        looks = list(sample.looks) if isinstance(sample.looks, tuple) else sample.looks
        raise NotApplicableError(f"requires one look, but `looks` is `{looks}`", "looks")


def require_iid(sample: Sample) -> None:
    if sample.sampling != "iid":
        raise NotApplicableError(f"requires `iid`, but `sampling` is `{sample.sampling}`", "sampling")


def require_fixed_mean(sample: Sample) -> None:
    if sample.sampling == "drifting":
        raise NotApplicableError("requires one fixed mean, but `sampling` is `drifting`", "sampling")


def require_replacement(sample: Sample) -> None:
    if is_without_replacement(sample):
        raise NotApplicableError("requires replacement, but `sampling` is `without-replacement`", "sampling")


def require_two_values(sample: Sample) -> None:
    if not sample.observation.binary or sample.clustered:
        actual = "`cluster` averages" if sample.clustered else "`mean`"
        raise NotApplicableError(f"requires two values, but {actual} can take more", "distribution")


def get_population_size(sample: Sample) -> int:
    if sample.sampling != "without-replacement" or sample.population is None:
        raise NotApplicableError(f"requires `without-replacement`, but `sampling` is `{sample.sampling}`", "sampling")
    return sample.population


def has_infinite_class(sample: Sample) -> bool:
    return sample.hypotheses is not None and sample.hypotheses.count is None


def is_without_replacement(sample: Sample) -> bool:
    return sample.sampling == "without-replacement"


def has_count_distribution(sample: Sample) -> bool:
    """Return whether the sum of `sample` is a binomial or hypergeometric count."""
    return sample.observation.binary and has_one_look(sample) and sample.sampling != "drifting"
