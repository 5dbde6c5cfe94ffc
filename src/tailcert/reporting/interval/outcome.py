"""The derivation and plot of the confidence limits for a mean, computed from data."""

from collections.abc import Sequence
from dataclasses import replace

from tailcert.model.explanation import Derivation, Explanation, Plot
from tailcert.model.facts import Facts
from tailcert.model.guarantees.base import MeanGuarantee
from tailcert.model.sample import Sample
from tailcert.questions.evaluation.means import GroupFindings
from tailcert.questions.interval.selection import restore_recorded_interval
from tailcert.reporting.interval.derivation import explain_interval
from tailcert.reporting.outcome_plots import plot_limits
from tailcert.reporting.registry import explain_guarantee


def explain_limits(facts: Facts[Sample], guarantee: MeanGuarantee, findings: Sequence[GroupFindings]) -> Explanation:
    """Derive the limits in `findings` from the interval that `guarantee` selects, or from their radii."""
    if selected := restore_recorded_interval(facts.setting, guarantee):
        results = {group.data.label: result for group in findings if (result := group.limits.interval_result)}
        return explain_interval(selected, results)
    rows = [
        [group.data.label or "All", estimate.n, estimate.estimate, radius, estimate.lower, estimate.upper]
        for group in findings
        for estimate, radius in [(group.limits.estimate, group.limits.radius)]
        if radius is not None
    ]
    values = {"rows": rows, "has_arms": bool(facts.setting.arms)}
    return Explanation((Derivation("results/margin", values=values),) if rows else ())


def explain_findings(facts: Facts[Sample], guarantee: MeanGuarantee, findings: Sequence[GroupFindings]) -> Explanation:
    """Derive the limits in `findings`, after any radius that the plan could not know."""
    explanation = explain_limits(facts, guarantee, findings)
    margin = next((group.limits.margin for group in findings if group.limits.margin), None)
    if margin is None:
        return explanation
    facts = replace(facts, question=replace(facts.question, horizon=margin.horizon))
    return explain_guarantee(facts, margin, with_interval=False).concatenate(explanation)


def plot_findings(
    facts: Facts[Sample], guarantee: MeanGuarantee, findings: Sequence[GroupFindings]
) -> tuple[Plot, ...]:
    return plot_limits(facts, guarantee, findings)
