"""Evaluating a spec that is written in a test."""

from functools import cache

import numpy as np
import pytest

from tailcert.certificate.issue import issue_plan
from tailcert.certificate.results import evaluate_plan
from tailcert.errors import Refusal
from tailcert.questions.evaluation.run import recompute_from_statistics
from tailcert.questions.request import EvaluationRequest
from tailcert.reporting.registry import explain_outcome
from tailcert.spec.load import parse_spec
from tests.derivations import render_derivation_html

COIN = "variables: {X: {values: [0, 1]}}\nmean: X\n"
LOSS = "variables: {X: {range: [0, 1]}}\nmean: X\n"


@cache
def build_plan(spec):
    return issue_plan(parse_spec(spec))


def evaluate_spec(spec, *, n=None, events=None, file_order="unknown", **columns):
    """Return the outcome, after checking its statistics, derivations and plots."""
    result = evaluate_plan(build_plan(spec), EvaluationRequest(columns or None, n, events, None, file_order))
    if file_order != "presumed":
        recomputed = recompute_from_statistics(result.source.spec, result.facts, result.guarantee, result.outcome)
        if recomputed:  # the certificate adds the method's assumptions and the sentences
            additions = {"assumptions": result.outcome.assumptions, "departures": result.outcome.departures}
            assert recomputed.update_outcome(**additions).outcome == result.outcome
    explanation = explain_outcome(result.facts, result.guarantee, result.evaluation)
    for derivation in explanation.derivations:
        render_derivation_html(derivation)
    for series in (series for plot in explanation.plots for series in plot.series):
        assert 0 < len(series.xs) == len(series.ys) < 700
        assert np.isfinite([series.xs, series.ys]).all()
    return result.outcome


def get_refusal(spec, **data):
    with pytest.raises(Refusal) as refusal:
        evaluate_spec(spec, **data)
    return refusal.value.problems[0]
