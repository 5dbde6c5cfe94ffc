"""A sum against a boundary is reported like any other sum."""

from tailcert.reporting.outcome_sums import explain_findings, plot_findings

__all__ = ["explain_findings", "plot_findings"]
