"""Applying a planned margin to data."""

from collections.abc import Sequence

from tailcert.methods.mean_bounds.radius import compute_radius
from tailcert.model.facts import Facts
from tailcert.model.guarantees.margin import MarginGuarantee
from tailcert.model.sample import Sample
from tailcert.questions.evaluation.group_data import GroupData
from tailcert.questions.evaluation.limits import Limits, apply_radius
from tailcert.questions.evaluation.means import MeanEvaluation, estimate_means


def evaluate_data(facts: Facts[Sample], guarantee: MarginGuarantee, groups: Sequence[GroupData]) -> MeanEvaluation:
    """Estimate each of `groups`, with the radius of `guarantee` if that selects no interval."""

    def apply_margin(group: GroupData) -> Limits:
        return apply_radius(group, guarantee.side, compute_radius(group.sample, guarantee, group.observations.n))

    return estimate_means(guarantee, groups, apply_margin)
