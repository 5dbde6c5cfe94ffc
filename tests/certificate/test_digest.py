import json
from pathlib import Path

import pytest

from tailcert import api
from tests.examples import BUDGET, CONTROL_TEST

RETYPED = """\
# The same plan, typed by someone else.
side: Upper
method: Freedman-Closed-Form
confidence: 99%
variance_budget: 99/10
increments: {range: [-inf, 99%]}
title: Budget
"""


def compute_digest(text, name="spec"):
    return api.solve(api.parse(text, name)).digest


def test_digest_ignores_spelling_comments_order_and_file_name():
    assert compute_digest(RETYPED, "other") == compute_digest(BUDGET)


@pytest.mark.parametrize(
    ("old", "new"), [("9.9", "9.91"), ("0.01", "0.02"), ("freedman-closed-form", "bennett"), ("Budget", "B")]
)
def test_a_change_of_meaning_changes_the_digest(old, new):
    assert compute_digest(BUDGET.replace(old, new)) != compute_digest(BUDGET)


def test_a_result_names_its_plan_and_has_a_digest_of_its_own():
    plan = api.solve(api.parse(CONTROL_TEST))
    first, second = (api.evaluate(plan, n=93, events=events) for events in (0, 1))
    assert first.record.plan_digest == second.record.plan_digest == plan.digest
    assert len({plan.digest, first.digest, second.digest}) == 3


def test_the_published_record_schema_is_current():
    published = Path(__file__).parents[2] / "docs" / "record.schema.json"
    assert json.loads(published.read_text("utf-8")) == api.schema(record=True)
