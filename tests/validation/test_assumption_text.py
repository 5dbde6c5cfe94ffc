"""Format 1 keeps its own wording of the declared assumptions."""

from pathlib import Path

import pytest

from tailcert import api
from tailcert.certificate.formats.loader import load_format
from tailcert.validation import assumption_text
from tests.validation.specs import build_facts

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.fixture
def reworded_templates(monkeypatch):
    templates = {code: f"Reworded: {text}" for code, text in assumption_text._TEMPLATES.items()}
    monkeypatch.setattr(assumption_text, "_TEMPLATES", templates)


def test_rewording_changes_only_current_format(reworded_templates):
    facts = build_facts("increments: {range: [-1, 2]}; horizon: 5; delta: 0.05")
    frozen, current = (load_format(version).describe_declared_assumptions(facts) for version in (1, 2))
    assert frozen["increment-range"] == "Each increment lies between −1 and 2."
    assert frozen.keys() == current.keys()
    assert all(text.startswith("Reworded") for text in current.values())


def test_format_1_plan_verifies_after_rewording(reworded_templates):
    report = api.verify(min(FIXTURE_DIRECTORY.glob("plans/*.json")))
    assert report.certificate.facts.assumptions[0].text.startswith("Reworded")
