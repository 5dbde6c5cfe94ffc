"""Small specs and a command-line runner, for integration tests."""

import json

from tailcert.cli.main import main

BUDGET = """\
title: Budget
increments:
  range: [-inf, 0.99]
variance_budget: 9.9
delta: 0.01
side: upper
method: freedman-closed-form
"""

CONTROL_TEST = """\
title: Control test
variables:
  deviation:
    values: [0, 1]
mean: deviation
sampling: iid
claim:
  below: 5%
expected: 1%
confidence: 95%
"""


def build_sum_spec(horizon=10, **overrides):
    keys = {"horizon": horizon, "delta": 0.05, "side": "upper"} | overrides
    lines = [f"{key}: {value}" for key, value in keys.items() if value is not None]
    return "\n".join(["increments:", "  range: [-1, 1]", *lines, ""])


def run_json(capsys, *arguments):
    status = main([*map(str, arguments), "--json"])
    return status, json.loads(capsys.readouterr().out)
