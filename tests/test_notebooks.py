"""Dict specs, argument types, the display of a certificate, and the example notebook."""

import inspect
import json
import re
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import tinycss2
import yaml
from scipy.stats import beta

import tailcert
from tests.rendering.helpers import ParsedPage

SPEC = {
    "title": "Control #7: <b>",
    "variables": {"x": {"values": [0, 1]}},
    "mean": "x",
    "sampling": "iid",
    "claim": {"below": 0.05},
    "expected": 0.01,
    "delta": 0.05,
}


@pytest.fixture(scope="module")
def plan():
    return tailcert.solve(SPEC)


@pytest.mark.parametrize("delta", [0.1, np.float64(0.1), np.float32(0.1), Fraction(1, 10), Decimal("0.1"), "10%"])
def test_parse_reads_number_as_typed(delta):
    assert tailcert.parse(SPEC | {"delta": delta}).spec.delta == Fraction(1, 10)


def test_parse_accepts_numpy_values_and_numeric_keys():
    variables = {
        "x": {"range": np.array([-np.inf, 1e-7]), "symmetric": np.True_},
        "y": {"distribution": {np.int64(-1): Fraction(1, 3), 0.5: Fraction(2, 3)}},
    }
    expected = tailcert.parse(
        "variables:\n  x: {range: [-inf, 1e-7], symmetric: yes}\n"
        "  y: {distribution: {-1: 1/3, 0.5: 2/3}}\nlooks: [5, 10]"
    )
    assert tailcert.parse({"variables": variables, "looks": range(5, 11, 5), "delta": None}).spec == expected.spec


@pytest.mark.parametrize("title", ["null", "a #7", "x: [y", "one\ntwo", "检验", np.str_("007"), "*a"])
def test_parse_preserves_text(title):
    source = tailcert.parse({"title": title})
    assert (source.spec.title, source.warnings) == (title, ())


def test_embedded_yaml_is_equivalent(plan):
    assert yaml.safe_load(plan.record.spec) == SPEC
    assert tailcert.solve(tailcert.parse(plan.record.spec)).digest == plan.digest


def test_parse_refuses_unserializable_values():
    cyclic = {}
    cyclic["claim"] = cyclic
    for spec in ({}, cyclic, {"delta": np.nan}, {"mean": len}, {(1, 2): 1}, {"horizon": 10**5000}, {"title": b"x"}):
        with pytest.raises(tailcert.Refusal):
            tailcert.parse(spec)


def test_every_parameter_refuses_wrong_type(plan):
    required = {"text": SPEC, "spec": SPEC, "plan": plan, "format": "json"}
    for name in ("parse", "check", "solve", "evaluate", "sample", "export", "render", "verify", "sign", "schema"):
        function = getattr(tailcert, name)
        parameters = inspect.signature(function).parameters
        arguments = {key: required.get(key, "x") for key, value in parameters.items() if value.default is value.empty}
        arguments |= {"certificate": plan} if name == "export" else {}
        for key in parameters:
            for value in (1.5, b"x", [object()]):
                with pytest.raises(tailcert.Refusal) as refusal:
                    function(**arguments | {key: value})
                assert f"`{key}`" in str(refusal.value) or (name, key) == ("evaluate", "data")


def test_to_dict_gives_builtin_scalars():
    row = tailcert.evaluate(SPEC, n=np.int64(93), events=np.int64(1)).to_dict()
    assert {type(value) for value in row.values()} == {str, int, float}
    assert (row["delta"], row["horizon"], row["events"], row["verdict"]) == (0.05, 93, 1, "met")
    assert row["upper"] == pytest.approx(beta.ppf(0.95, 2, 92))


def test_repr_is_short(plan):
    assert len(repr(plan)) < 120
    assert plan.digest[:8] in repr(plan)


def test_html_display_is_isolated_page_one(plan):
    fragments = [plan._repr_html_(), plan._repr_html_()]
    text = ParsedPage(fragments[0]).text
    assert SPEC["title"] in text
    assert "Derivation" not in text
    element_ids = re.findall(r' id="([^"]+)"', "".join(fragments))
    assert len(element_ids) == len(set(element_ids))
    assert set() < set(re.findall(r'href="#([^"]+)"', fragments[0])) <= set(element_ids)
    rules = tinycss2.parse_stylesheet(re.search("<style>(.*?)</style>", fragments[0], re.DOTALL)[1])
    for rule in rules:
        if rule.type == "at-rule":
            assert rule.lower_at_keyword == "media"
            rules += tinycss2.parse_rule_list(rule.content)
        else:
            assert tinycss2.serialize(rule.prelude).startswith(f"#{element_ids[0]}")


def test_example_notebook_runs(tmp_path, monkeypatch):
    notebook = json.loads((Path(__file__).parents[1] / "docs" / "example.ipynb").read_text("utf-8"))
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
    assert [row["delta"] for row in namespace["rows"]] == [0.1, 0.05, 0.01]
    assert namespace["result"].outcome.verdict == "met"
    assert namespace["verification"].verified
