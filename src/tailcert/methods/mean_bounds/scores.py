"""Two randomised arms, as one sample of scores whose mean is the difference between the arms."""

from dataclasses import replace
from fractions import Fraction

from tailcert.errors import Problem, Refusal
from tailcert.model.explanation import Derivation
from tailcert.model.sample import Arms, Observation, Sample
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.interval import Interval


def convert_arms_to_scores(sample: Sample) -> Sample:
    """Return `sample` as the scores (Y - c)(A/π - (1 - A)/(1 - π)), or unchanged if it has no arms."""
    if sample.arms is None:
        return sample
    half_width, min_probability = _parse_range(sample)[1], _get_min_probability(sample.arms)
    is_balanced = min_probability == Fraction(1, 2)
    observation = Observation(
        range=Interval(-half_width / min_probability, half_width / min_probability),
        binary=is_balanced and sample.observation.binary,
        variance=None if is_balanced else half_width**2 / (min_probability * (1 - min_probability)),
        is_unconstrained=is_balanced and sample.observation.is_unconstrained,
    )
    # An adaptive assignment probability preserves the mean of the scores, but not their distribution.
    is_adaptive = sample.sampling == "iid" and sample.arms.treatment_probability.width != 0
    return replace(sample, observation=observation, sampling="same-mean" if is_adaptive else sample.sampling, arms=None)


def compute_scores(sample: Sample, outcomes: FloatArray, treated: FloatArray, propensities: FloatArray) -> FloatArray:
    """Return each unit's score from `outcomes`, `treated` and `propensities`."""
    weights = treated / propensities - (1 - treated) / (1 - propensities)
    return (outcomes - float(compute_score_centre(sample))) * weights


def compute_score_centre(sample: Sample) -> Fraction:
    return _parse_range(sample)[0]


def build_score_derivations(sample: Sample) -> tuple[Derivation, ...]:
    if sample.arms is None:
        return ()
    centre, half_width = _parse_range(sample)
    values = {
        "centre": centre,
        "half_width": half_width,
        "min_probability": _get_min_probability(sample.arms),
        "score": convert_arms_to_scores(sample).observation,
    }
    return (Derivation("margins/scores", values=values),)


def _parse_range(sample: Sample) -> tuple[Fraction, Fraction]:
    low, high = sample.observation.range.low, sample.observation.range.high
    if low is None or high is None:
        message = "a radius for a difference needs an outcome that is bounded on both sides"
        raise Refusal(Problem("unbounded", message, "State its range, or clip it.", ("compare", "outcome")))
    return (low + high) / 2, (high - low) / 2


def _get_min_probability(arms: Arms) -> Fraction:
    low, high = arms.treatment_probability.low, arms.treatment_probability.high
    if low is None or high is None or low <= 0 or high >= 1:
        message = "the probability of treatment can reach 0 or 1, so the scores are unbounded"
        raise Refusal(Problem("unbounded", message, "Keep it away from 0 and 1.", ("compare", "treated")))
    return min(low, 1 - high)
