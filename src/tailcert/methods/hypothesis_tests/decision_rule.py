"""The decision rule of a hypothesis test, as values."""

from dataclasses import replace

from tailcert.methods.hypothesis_tests.plan import Plan
from tailcert.model.decision_rule import HypothesisTestRule
from tailcert.model.guarantees.hypothesis_test import HypothesisTestGuarantee


def derive_test_rule(plan: Plan, guarantee: HypothesisTestGuarantee) -> HypothesisTestRule:
    """Return the rule of `plan`, whose critical values are recorded in `guarantee`."""
    hypothesis, events = plan.hypothesis, plan.hypothesis.events
    rule = HypothesisTestRule(
        procedure="critical-value",
        looks=hypothesis.looks,
        is_binary=hypothesis.is_binary,
        passes_below=hypothesis.unit > 0,
        event_outcome=None if events is None else "low" if events.is_inverted else "high",
        best_value=hypothesis.origin,
        counted_value=max(hypothesis.origin, hypothesis.origin + hypothesis.unit),
    )
    if specialized_rule := plan.specialize_rule(rule):
        return specialized_rule
    if hypothesis.looks == "end":
        return replace(rule, procedure="conditional", level=guarantee.delta) if plan.horizon == "data" else rule
    lists_every_step = _lists_every_step(plan, guarantee)
    return replace(
        rule,
        procedure="table",
        lists_every_step=lists_every_step,
        has_unlisted_steps=hypothesis.looks == "continuous" and plan.has_formula and not lists_every_step,
        last_step=plan.get_last_step(),
    )


def _lists_every_step(plan: Plan, guarantee: HypothesisTestGuarantee) -> bool:
    """Steps before the first at which any result passes need no row."""
    rows = guarantee.boundary
    if not rows or plan.hypothesis.looks != "continuous":
        return False
    first, last = int(rows[0].at), rows[-1].at
    includes_first_pass = first == 1 or (plan.compute_critical_total(first - 1) or 0) < 0
    return includes_first_pass and last == plan.get_last_step() and last - first == len(rows) - 1
