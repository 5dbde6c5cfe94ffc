"""The size from which Hoeffding's inequality proves that a critical value exists."""

import math
from fractions import Fraction

from tailcert.methods.hypothesis_tests.hypothesis import Hypothesis
from tailcert.numerics.balls import get_upper_bound, to_ball

_MAX_SIZE_RANGES = 400


def compute_extreme_rates(hypothesis: Hypothesis) -> tuple[Fraction, Fraction]:
    """Return the highest alternative rate and the lowest null rate over the populations of `hypothesis`."""
    alternative_rates = (alternative.rate for alternative in hypothesis.alternatives)
    null_rate = min(hypothesis.null_mean, *(null.rate for null in hypothesis.nulls))
    return max([hypothesis.alternative_mean or Fraction(0), *alternative_rates]), null_rate


def compute_sufficient_size(hypothesis: Hypothesis) -> int:
    """Return a size from which an integer separates the two tails, capped at `hypothesis.max_size`."""
    alternative_rate, null_rate = compute_extreme_rates(hypothesis)
    if null_rate <= alternative_rate:
        return hypothesis.max_size
    error_term = (-to_ball(hypothesis.alpha).log() / 2).sqrt()
    if hypothesis.power is None:
        root = (error_term + (error_term**2 + 4 * to_ball(null_rate - alternative_rate)).sqrt()) / 2
    else:
        root = error_term + (-to_ball(1 - hypothesis.power).log() / 2).sqrt()
    size = get_upper_bound((root / to_ball(null_rate - alternative_rate)) ** 2)
    return min(math.ceil(size), hypothesis.max_size)


def is_coverable(hypothesis: Hypothesis) -> bool:
    """Return whether few enough size ranges, each with one critical count, reach the sufficient size."""
    alternative_rate, null_rate = compute_extreme_rates(hypothesis)
    size = compute_sufficient_size(hypothesis)
    rarer_rate, gap = min(alternative_rate, 1 - null_rate), null_rate - alternative_rate
    geometric_count = rarer_rate / gap * math.log(2 + size * gap) if gap > 0 else math.inf
    return min(float(size * rarer_rate), geometric_count) <= _MAX_SIZE_RANGES
