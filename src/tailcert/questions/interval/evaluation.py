"""Applying a confidence interval, or a margin that is solved for the size of the data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tailcert.model.facts import Facts
from tailcert.model.guarantees.base import MeanGuarantee
from tailcert.model.sample import Sample
from tailcert.questions.evaluation.group_data import GroupData
from tailcert.questions.evaluation.limits import Limits, apply_radius
from tailcert.questions.evaluation.means import MeanEvaluation, estimate_means
from tailcert.questions.interval.handler import solve_deferred_margin


def evaluate_data(facts: Facts[Sample], guarantee: MeanGuarantee, groups: Sequence[GroupData]) -> MeanEvaluation:
    """Estimate each of `groups` by the method that `guarantee` records."""
    return estimate_means(guarantee, groups, partial(apply_deferred_margin, facts, guarantee))


def apply_deferred_margin(facts: Facts[Sample], guarantee: MeanGuarantee, group: GroupData) -> Limits:
    """Solve the margin `guarantee.method` for the size of `group`, and return its limits."""
    facts = replace(facts, question=replace(facts.question, delta=guarantee.delta))
    margin = solve_deferred_margin(facts, guarantee.method, group.observations.n) if group.observations.n else None
    return replace(apply_radius(group, guarantee.side, margin.epsilon if margin else None), margin=margin)
