"""The derivation and plot of a margin applied to data."""

from collections.abc import Sequence
from functools import partial

from tailcert.methods.mean_bounds.radius import estimate_radii
from tailcert.model.explanation import Plot
from tailcert.model.facts import Facts
from tailcert.model.guarantees.margin import MarginGuarantee
from tailcert.model.sample import Sample
from tailcert.questions.evaluation.means import GroupFindings
from tailcert.reporting.interval.outcome import explain_limits as explain_findings
from tailcert.reporting.outcome_plots import plot_limits

__all__ = ["explain_findings", "plot_findings"]


def plot_findings(
    facts: Facts[Sample], guarantee: MarginGuarantee, findings: Sequence[GroupFindings]
) -> tuple[Plot, ...]:
    compute_radii = None if facts.setting.looks == "end" else partial(estimate_radii, facts.setting, guarantee)
    return plot_limits(facts, guarantee, findings, compute_radii)
