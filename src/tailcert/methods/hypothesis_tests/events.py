"""Two arms with a 0/1 outcome, as one sample: the arms of the units that have the event are iid."""

from dataclasses import dataclass
from fractions import Fraction

from tailcert.model.facts import Facts
from tailcert.model.sample import Arms, Looks, Sample

_EXACT_METHODS = ("auto", "binomial", "stopping-table", "sprt", "likelihood-mixture")


@dataclass(frozen=True)
class EventReduction:
    """An event is the high outcome, and scores 1 if it is in the treated arm.

    If `is_inverted`, it is the rarer low outcome, and scores 1 if it is in the control arm.
    In both cases the mean score increases with the effect.
    """

    arms: Arms
    treated_share: Fraction
    low: Fraction
    width: Fraction
    is_inverted: bool

    @property
    def share(self) -> Fraction:
        """The assignment probability of the arm that scores 1."""
        return 1 - self.treated_share if self.is_inverted else self.treated_share

    def compute_arm_rates(self, effect: Fraction) -> tuple[Fraction, Fraction] | None:
        """Return the event rates at `effect` of the arm that scores 1 and of the other, given a baseline."""
        if self.arms.baseline is None:
            return None
        control = (self.arms.baseline - self.low) / self.width
        treated = control * effect if self.arms.measure == "ratio" else control + effect / self.width
        return (1 - control, 1 - treated) if self.is_inverted else (treated, control)

    def is_possible(self, effect: Fraction) -> bool:
        rates = self.compute_arm_rates(effect)
        if rates is None:
            return self.arms.measure != "ratio" or effect >= 0
        return min(rates) >= 0 and 0 < max(rates) <= 1

    def compute_event_rate(self, effect: Fraction) -> Fraction | None:
        """Return the probability that a unit has the event, at `effect`."""
        rates = self.compute_arm_rates(effect)
        return rates and self.share * rates[0] + (1 - self.share) * rates[1]

    def compute_mean_score(self, effect: Fraction) -> Fraction | None:
        if self.arms.measure == "ratio":
            return self.share * effect / (self.share * effect + 1 - self.share)
        rate = self.compute_event_rate(effect)
        return rate and self.share + self.share * (1 - self.share) * effect / self.width / rate


def reduce_to_events(facts: Facts[Sample], looks: Looks) -> EventReduction | None:
    """Return the reduction of `facts` to events, if it applies at `looks` and beats scoring every unit."""
    question, sample = facts.question, facts.setting
    arms, outcome_range = sample.arms, sample.observation.range
    if not (arms and question.claim and sample.sampling == "iid" and sample.observation.binary):
        return None
    share, low, width = arms.treatment_probability.low, outcome_range.low, outcome_range.width
    if arms.treatment_probability.width != 0 or share is None or low is None or not width:
        return None
    if arms.measure == "ratio":
        return EventReduction(arms, share, low, width, is_inverted=False) if low == 0 else None
    needs_scores = question.claim.value != 0 if looks == "continuous" else has_adaptive_size(facts)
    if needs_scores or is_balanced(sample) or question.method not in _EXACT_METHODS:
        return None
    is_common = arms.baseline is not None and arms.baseline > low + width / 2
    return EventReduction(arms, share, low, width, is_inverted=is_common)


def is_balanced(sample: Sample) -> bool:
    """Return whether `sample` has equal arms and no rare outcome, so that unit scores beat events."""
    arms, outcome_range = sample.arms, sample.observation.range
    if not arms or arms.baseline is None or outcome_range.low is None or not outcome_range.width:
        return False
    is_even = arms.treatment_probability.low == arms.treatment_probability.high == 0.5
    return is_even and 1 <= 4 * (arms.baseline - outcome_range.low) / outcome_range.width <= 3


def has_adaptive_size(facts: Facts[Sample]) -> bool:
    """Return whether the plan has one look, after a number of counted rows that can depend on outcomes."""
    question = facts.question
    return question.looks == "end" and question.horizon == "data" and facts.setting.adaptive_count
