"""The explanation of a confidence interval in a plan."""

from tailcert.model.explanation import Derivation, Explanation
from tailcert.model.facts import Facts
from tailcert.model.guarantees.base import MeanGuarantee
from tailcert.model.guarantees.interval import IntervalGuarantee
from tailcert.model.sample import Sample
from tailcert.questions.interval.reference_width import MAX_REFERENCE_SIZE, compute_reference_size
from tailcert.questions.interval.selection import restore_recorded_interval
from tailcert.reporting.interval.derivation import explain_interval

_WIDTH_REMARK = (
    "The width of the interval is not guaranteed. The planned widths only rank the methods: each is a fraction of"
    f" the range, computed on at most {MAX_REFERENCE_SIZE:,} values that alternate between its endpoints."
)


def explain_guarantee(facts: Facts[Sample], guarantee: IntervalGuarantee) -> Explanation:
    if guarantee.interval is not None:
        return explain_selected_interval(facts, guarantee).concatenate(Explanation((), remarks=(_WIDTH_REMARK,)))
    values = {"method": guarantee.method, "reference_size": compute_reference_size(facts.setting)}
    return Explanation((Derivation("intervals/deferred", values=values),))


def explain_selected_interval(facts: Facts[Sample], guarantee: MeanGuarantee) -> Explanation:
    interval = restore_recorded_interval(facts.setting, guarantee)
    return explain_interval(interval) if interval else Explanation(())
