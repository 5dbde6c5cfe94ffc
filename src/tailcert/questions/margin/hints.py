"""The wording and the effect of additional assumptions for a margin. The record stores both."""

from collections.abc import Iterator
from dataclasses import replace

from tailcert.methods.mean_bounds.error_sums import build_error_step
from tailcert.methods.mean_bounds.registry import list_mean_inequalities
from tailcert.methods.mean_bounds.requirements import has_infinite_class, has_one_look
from tailcert.methods.registry import Trait
from tailcert.methods.tail_bounds.inequality import MeanInequality
from tailcert.model.guarantees.base import Guarantee
from tailcert.model.sample import Sample
from tailcert.numerics.exact import format_number, round_up

# A hint is advice, so it must not double the time of a solve.
_MAX_EXACT_SIZE = 2000


def list_hint_trials(sample: Sample, guarantee: Guarantee) -> Iterator[tuple[str, Sample, list[MeanInequality]]]:
    """Yield each additional assumption, with `sample` under it and the methods that may improve on `guarantee`."""
    is_small = isinstance(guarantee.horizon, int) and guarantee.horizon <= _MAX_EXACT_SIZE
    for assumption, restricted in _list_restricted_samples(sample):
        methods = [
            method
            for method in list_mean_inequalities(restricted)
            if Trait.EXPENSIVE not in method.traits
            or (is_small and Trait.WORST_CASE_COUNT in method.traits and Trait.WITHOUT_REPLACEMENT not in method.traits)
        ]
        yield assumption, restricted, methods


def _list_restricted_samples(sample: Sample) -> Iterator[tuple[str, Sample]]:
    observation = sample.observation
    variance = build_error_step(observation).variance
    if has_infinite_class(sample):
        if sample.hypotheses and sample.hypotheses.margin is None:
            yield ("One hypothesis is chosen first, and tested on a fresh sample", replace(sample, hypotheses=None))
        return
    if sample.sampling == "drifting":
        yield "The observations are independent and identically distributed", replace(sample, sampling="iid")
    elif not has_one_look(sample):
        yield "The sample size is fixed, with no interim analyses", replace(sample, looks="end")
    elif observation.range.width and not observation.binary and not sample.clustered and observation.variance is None:
        two_valued = replace(sample, observation=replace(observation, binary=True))
        yield "The observations take only the two endpoints of their range", two_valued
    # A spec cannot state the variance of cluster averages, or of draws without replacement.
    can_state_variance = not sample.clustered and sample.sampling != "without-replacement"
    if variance and observation.distribution is None and can_state_variance:
        if observation.range.width is None and observation.sub_gaussian is None:
            sub_gaussian_sample = replace(sample, observation=replace(observation, sub_gaussian=variance))
            yield "Each observation is sub-Gaussian, with its variance as the variance proxy", sub_gaussian_sample
        elif observation.range.width:
            reduced_variance = round_up(variance / 5, 2)
            low_variance_sample = replace(sample, observation=replace(observation, variance=reduced_variance))
            yield (f"Each observation has variance at most {format_number(reduced_variance)}", low_variance_sample)
    if sample.side == "both":
        yield "The bound is one-sided (upper)", replace(sample, side="upper")
