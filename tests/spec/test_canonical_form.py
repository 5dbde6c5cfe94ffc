import pytest

from tailcert.spec.canonical_form import canonicalize_spec
from tests.spec.helpers import load_spec

VARIABLES = "variables: {X: {range: [0, 1]}, Y: {range: [0, 1]}}\n"


def test_canonical_form_matches_reference():
    spec = load_spec(
        """
title: A  title
parameters: {p: 1%}
variables:
  Y: {distribution: bernoulli(p), labels: {hit: 1}}
  T: {distribution: {1: 1/3, 0: 2/3}}
  I: {rule: "Y[k-1] < k", predictable: true}
increments: {formula: I * (Y - p), range: [-inf, 1e20]}
confidence: 99.999999%
horizon: 1e3
"""
    )
    assert canonicalize_spec(spec) == {
        "title": "A title",
        "parameters": {"p": "0.01"},
        "variables": {
            "Y": {"distribution": {"bernoulli": ["0.01"]}, "labels": {"hit": "1"}},
            "T": {"distribution": {"table": [["0", "2/3"], ["1", "1/3"]]}},
            "I": {"rule": ["<", ["read", "Y", "1"], ["k"]], "predictable": True},
        },
        "increments": [
            {"formula": ["*", ["read", "I", "0"], ["-", ["read", "Y", "0"], "0.01"]], "range": [None, "1e+20"]}
        ],
        "delta": "1e-8",
        "horizon": "1000",
    }


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("delta: 1%", "delta: 0.010 # a comment"),
        ("confidence: 95%", "delta: 1/20"),
        ("delta: 0.1\nhorizon: 1_000", "horizon: 1e3\ndelta: 0.1"),
        ("delta: 0.1", "delta: 0.1\nside: Both\nmethod: auto\nformat: 1\ndescription:"),
        (VARIABLES + "mean: X*(Y-1)^2", VARIABLES + "mean: (X × (Y − 1) ** 2)"),
        ("increments: {range: [0, 1]}", "increments: {range: [0, 1], symmetric: false}"),
        ("description: >\n  one\n  two\n", "description: one two"),
    ],
)
def test_canonical_form_ignores_spelling(first, second):
    assert canonicalize_spec(load_spec(first)) == canonicalize_spec(load_spec(second))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("title: A", "title: B"),
        ("document: {purpose: a}", "document: {rationale: a}"),
        ("delta: 0.05", "confidence: 0.05"),
        ("delta: 1/3", "delta: 0.3333333333333333333333333333333333333333"),
        ("side: upper", "side: lower"),
        ("threshold: 0", "title:"),
        ("claim: {below: 0}", "claim: {above: 0}"),
        ("function: {sensitivity: 1}", "function: {sensitivity: [1]}"),
        (VARIABLES + "mean: X - Y", VARIABLES + "mean: Y - X"),
    ],
)
def test_canonical_form_depends_on_content(first, second):
    assert canonicalize_spec(load_spec(first)) != canonicalize_spec(load_spec(second))
