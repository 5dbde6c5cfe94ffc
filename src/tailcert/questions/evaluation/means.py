"""The outcome for a mean or for two arms: limits for each group, and their combination."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from tailcert.errors import NotApplicableError
from tailcert.model.evaluation import Evaluation
from tailcert.model.guarantees.base import MeanGuarantee
from tailcert.model.outcome import Departure, DepartureCode, Estimate, GroupEstimate, Outcome, Verdict
from tailcert.questions.evaluation.group_data import GroupData, summarize_unused
from tailcert.questions.evaluation.limits import Limits, MarginFunction, compute_limits, estimate_arms

_VERDICT_PRECEDENCE = ("not-met", "continue", "met", "estimated")


@dataclass(frozen=True, eq=False)
class GroupFindings:
    data: GroupData  # the observations that were used
    limits: Limits
    departures: tuple[Departure, ...]
    verdict: Verdict = "estimated"
    decided_at: int | None = None


GroupFindingsT = TypeVar("GroupFindingsT", bound=GroupFindings)
MeanEvaluation = Evaluation[Sequence[GroupFindings]]


def estimate_means(
    guarantee: MeanGuarantee, groups: Sequence[GroupData], apply_margin: MarginFunction
) -> MeanEvaluation:
    """Estimate each of `groups` by the interval that `guarantee` selects, or else by `apply_margin`."""
    findings = [_estimate_group(guarantee, group, apply_margin) for group in groups]
    return combine_groups((guarantee.interval or guarantee).method, groups, findings)


def _estimate_group(guarantee: MeanGuarantee, group: GroupData, apply_margin: MarginFunction) -> GroupFindings:
    used_count = group.compute_planned_size(guarantee.horizon)
    if used_count == 0 and isinstance(group.sample.looks, tuple) and not group.label:
        message = f"The data do not reach the plan's first look, at {group.sample.looks[0]:,}."
        raise group.build_refusal(message, "Evaluate again when they do.")
    used_data = group.take_prefix(used_count)
    try:
        limits = compute_limits(guarantee, used_data, apply_margin)
    except NotApplicableError as reason:
        message = f"Counts are not enough for this plan's interval: {reason}."
        raise group.build_refusal(message, "Give the data as a file.") from None
    return GroupFindings(used_data, limits, report_unused(group, used_count, "unused-after-last-look"))


def combine_groups(
    method: str, groups: Sequence[GroupData], findings: Sequence[GroupFindingsT]
) -> Evaluation[Sequence[GroupFindingsT]]:
    """Return the outcome of `method`, given the `findings` for each of `groups`."""
    first = findings[0]
    estimates = tuple(
        GroupEstimate(**dict(group.limits.estimate), group=group.data.label, verdict=group.verdict)
        for group in findings
        if first.data.sample.groups
    )
    outcome = Outcome(
        **dict(Estimate(n=sum(group.n for group in estimates)) if estimates else first.limits.estimate),
        verdict=min((group.verdict for group in findings), key=_VERDICT_PRECEDENCE.index),
        method=method,
        rows=sum(group.observations.n for group in groups),
        decided_at=None if estimates else first.decided_at,
        groups=estimates,
        arms=() if estimates else estimate_arms(first.data),
        departure_details=tuple(
            departure.model_copy(update={"group": group.data.label})
            for group in findings
            for departure in (*group.departures, *group.limits.departures, group.data.check_arm_balance())
            if departure
        ),
    )
    return Evaluation(outcome, findings)


def report_unused(group: GroupData, used_count: int, code: DepartureCode) -> tuple[Departure, ...]:
    """Return the departures, the first with `code`, for the observations of `group` after `used_count`."""
    total_count, noun = group.observations.n, group.sample.unit_name
    if used_count == total_count:
        return ()
    unused = Departure(code=code, noun=noun, count=used_count, total_count=total_count)
    if group.sample.looks != "end" or group.column is None or group.is_format_1:
        return (unused,)
    events = None if group.events is None else int(group.events[used_count:].sum())
    return unused, summarize_unused(group.column, used_count, noun, events)
