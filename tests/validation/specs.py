"""Short ways to write the specs that the validator's tests need."""

import pytest

from tailcert.errors import Refusal
from tailcert.spec.load import parse_spec
from tailcert.validation.validate import validate_spec

COIN = "Y: {distribution: bernoulli(0.1)}"
INDICATOR = "I: {values: [0, 1], predictable: true}"
PROPENSITY = "q: {range: [0.2, 0.8], predictable: true}; A: {distribution: bernoulli(q)}"
FIXED_HORIZON = "horizon: 100; delta: 0.05"
BUDGET = "variance_budget: 10; delta: 0.05"


def build_spec(keys, variables=""):
    """Semicolons separate the keys, and the variables."""
    lines = [key.strip() for key in keys.split(";")]
    if variables:
        lines += ["variables:", *(f"  {variable.strip()}" for variable in variables.split(";"))]
    return parse_spec("\n".join(lines)).spec


def build_facts(keys, variables=""):
    return validate_spec(build_spec(keys, variables))


def build_step(formula, variables, keys=FIXED_HORIZON, stated=""):
    facts = build_facts(f"increments: {{formula: '{formula}', {stated}}}; {keys}", variables)
    return facts.setting.blocks[0].step


def get_problems(keys, variables=""):
    spec = build_spec(keys, variables)
    with pytest.raises(Refusal) as caught:
        validate_spec(spec)
    return caught.value.problems


def get_statuses(assumptions):
    return {assumption.key: assumption.status for assumption in assumptions}
