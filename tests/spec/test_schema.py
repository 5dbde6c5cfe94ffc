import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from tailcert.resources import get_resource_directory
from tailcert.spec.schema import build_spec_schema

SCHEMA = build_spec_schema()
VALIDATOR = Draft202012Validator(SCHEMA)


def load_yaml_as_json(text):
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


def test_the_published_schema_is_current():
    published = Path(__file__).parents[2] / "docs" / "spec.schema.json"
    assert json.loads(published.read_text("utf-8")) == SCHEMA, "run: tailcert schema > docs/spec.schema.json"


def test_schema_is_valid_and_describes_every_key():
    Draft202012Validator.check_schema(SCHEMA)
    for block in (SCHEMA, *SCHEMA["$defs"].values()):
        assert all(key["description"] for key in block["properties"].values())


@pytest.mark.parametrize("path", sorted(get_resource_directory("specs").glob("*.yaml")), ids=lambda path: path.stem)
def test_schema_accepts_examples(path):
    VALIDATOR.validate(load_yaml_as_json(path.read_text("utf-8")))


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("side: Upper\nsampling: without replacement\nhorizon: 1e3\ndelta: 5%\ntitle: 2027", True),
        ("increments: [{steps: 2, range: [-inf, 1]}]", True),
        ("variables: {Z: {distribution: {1: 0.5, -1: 1/2}, predictable: 'yes'}}", True),
        ("side: up", False),
        ("delta: 1.5", False),
        ("varience_budget: 1", False),
        ("increments: {range: [0, 1, 2]}", False),
    ],
)
def test_schema_validates_user_input(text, valid):
    assert VALIDATOR.is_valid(load_yaml_as_json(text)) == valid
