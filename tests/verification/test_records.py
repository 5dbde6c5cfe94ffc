import json
from fractions import Fraction

import pytest

from tailcert import api
from tailcert.errors import Refusal
from tests.examples import BUDGET, CONTROL_TEST, build_sum_spec
from tests.verification.forgery import iterate_leaves, list_other_values, recompute_digests, replace_field

COIN = "variables: {X: {values: [0, 1]}}\nmean: X\nsampling: iid\ndelta: 0.1\n"
SPECS = {
    "closed form": BUDGET,
    "two sides": "increments: {range: [-0.2, 1]}\nvariance_budget: 30\ndelta: 0.05",
    "recursion": build_sum_spec(60),
    "solved for delta": build_sum_spec(60, delta=None, threshold=20),
    "solved for horizon": build_sum_spec(None, threshold=20, method="hoeffding"),
    "not established": build_sum_spec(60, threshold=5),
    "growing": "increments: {range: [-inf, 1]}\ndelta: 0.05\nside: upper\nreport_at: [10, 100]",
    "margin": COIN + "horizon: 50",
    "size": COIN + "epsilon: 0.2",
    "test": CONTROL_TEST,
    "stopping table": COIN + "claim: {above: 0.2}\nexpected: 0.5\nhorizon: 12\nlooks: continuous",
}


def is_verified(path, text, **evidence):
    path.write_text(text, "utf-8")
    try:
        return api.verify(path, **evidence).verified
    except Refusal:
        return False


@pytest.mark.parametrize("spec", [BUDGET, CONTROL_TEST])
def test_edit_of_any_field_fails(spec, tmp_path):
    text = api.solve(api.parse(spec)).record.to_json()
    assert is_verified(tmp_path / "a.json", text)
    record = json.loads(text)
    for path, value in iterate_leaves(record):
        edited = replace_field(record, path, list_other_values(value)[0])
        assert not is_verified(tmp_path / "a.json", json.dumps(edited)), path


def is_harmless_edit(path, old, new, certificate):
    """Whether an edit leaves a true claim: it touches advice or parameters, or claims less."""
    if {"candidates", "textbook", "hints", "tuning", "process", "rests_on"} & set(path):
        return True
    if path[0] in (
        "name",
        "issued_by",
        "build",
        "format",
        "digest",
        "checksum",
        "statement",
    ):  # the forger writes the last three
        return True
    field = path[-1]
    if field == "delta" and "proofs" in path:  # a proof's own share, which is confirmed as it stands
        return True
    larger_is_weaker = {"threshold", "epsilon", "delta", "attained_error", "expected_length", "holds_from"}
    if field == "horizon" or path[-2:] == ("floor", "value"):
        is_a_size = certificate.guarantee.kind != "threshold"
        if field == "horizon":
            return is_a_size or new < old
        is_a_limit_on_steps = certificate.guarantee.ranked_by == "horizon" and not is_a_size
        return (Fraction(new) > Fraction(old)) == is_a_limit_on_steps
    if field in larger_is_weaker:
        return Fraction(new) > Fraction(old)
    return field == "power" and Fraction(new) < Fraction(old)


@pytest.mark.parametrize("name", SPECS)
def test_recomputed_digest_cannot_strengthen_guarantee(name, tmp_path):
    certificate = api.solve(api.parse(SPECS[name]))
    record = json.loads(certificate.record.to_json())
    assert is_verified(tmp_path / "a.json", recompute_digests(record, certificate))
    accepted = []
    for path, old in iterate_leaves(record):
        for new in () if "candidates" in path else list_other_values(old):
            try:
                forged = recompute_digests(replace_field(record, path, new), certificate)
            except ValueError:
                continue
            if is_verified(tmp_path / "a.json", forged) and not is_harmless_edit(path, old, new, certificate):
                accepted.append((path, old, new))
    assert accepted == []


def test_smaller_threshold_fails_numeric_check(tmp_path):
    certificate = api.solve(api.parse(BUDGET))
    record = replace_field(json.loads(certificate.record.to_json()), ("guarantee", "threshold"), "12.58835832")
    (tmp_path / "a.json").write_text(recompute_digests(record, certificate), "utf-8")
    *earlier, last = api.verify(tmp_path / "a.json").checks
    assert [check.status for check in earlier] == ["passed"] * 3
    assert (last.status, last.obligation[:15]) == ("failed", "Ball arithmetic")


@pytest.fixture
def not_met_result(tmp_path):
    (tmp_path / "data.csv").write_text("deviation\n" + "0\n" * 90 + "1\n" * 3)
    return api.evaluate(api.parse(CONTROL_TEST), tmp_path / "data.csv")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("verdict", "met"),
        ("upper", "0.04"),
        ("events", 1),
        ("n", 900),
        ("decided_at", 900),
        ("rows", 0),
        ("groups", [{"n": 1, "group": "x"}]),
        ("arms", [{"n": 5}]),
    ],
)
def test_a_forged_outcome_fails_even_without_the_data(not_met_result, tmp_path, field, value):
    record = replace_field(json.loads(not_met_result.record.to_json()), ("outcome", field), value)
    assert not is_verified(tmp_path / "a.json", recompute_digests(record, not_met_result))


def test_a_result_is_checked_against_its_data_and_its_plan(not_met_result, tmp_path):
    text, result = not_met_result.record.to_json(), tmp_path / "a.json"
    (tmp_path / "other.csv").write_text("deviation\n" + "1\n" * 3 + "0\n" * 90)
    for name, spec in (("plan", CONTROL_TEST), ("other", CONTROL_TEST.replace("95%", "90%"))):
        (tmp_path / f"{name}.json").write_bytes(api.export(api.solve(api.parse(spec)), "json"))
    assert is_verified(result, text, data=tmp_path / "data.csv", plan=tmp_path / "plan.json")
    assert not is_verified(result, text, data=tmp_path / "other.csv")
    assert not is_verified(result, text, plan=tmp_path / "other.json")
    assert any("--data" in entry for entry in api.verify(result).not_checked)


def test_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / "a.json").write_text('{"format": 3, "new": true}')
    with pytest.raises(Refusal, match="format 3"):
        api.verify(tmp_path / "a.json")


def test_a_repeated_key_is_refused(tmp_path):
    text = api.solve(api.parse(BUDGET)).record.to_json()
    assert not is_verified(tmp_path / "a.json", text.replace('"threshold":', '"threshold": "1", "threshold":'))


@pytest.mark.parametrize(
    ("spec", "field", "value"),
    [
        (CONTROL_TEST, "holds_from", 0),
        (CONTROL_TEST, "ranked_by", "width"),
        (SPECS["stopping table"], "expected_length", None),
        (COIN + "horizon: data", "kind", "margin"),
        (COIN + "horizon: data", "floor", {"value": "1", "process": "Any."}),
        (COIN + "horizon: unlimited", "ranked_by", "power"),
    ],
    ids=range(6),
)
def test_unproved_field_fails(spec, field, value, tmp_path):
    certificate = api.solve(api.parse(spec))
    record = replace_field(json.loads(certificate.record.to_json()), ("guarantee", field), value)
    assert not is_verified(tmp_path / "a.json", recompute_digests(record, certificate))


def test_an_integer_too_large_to_hash_fails(tmp_path):
    record = json.loads(api.solve(api.parse(CONTROL_TEST)).record.to_json())
    assert not is_verified(tmp_path / "a.json", json.dumps(replace_field(record, ("guarantee", "horizon"), 10**30)))


def test_inapplicable_evidence_is_refused(not_met_result, tmp_path):
    plan = api.solve(api.parse(CONTROL_TEST))
    for certificate, evidence in (
        (plan, {"data": tmp_path / "data.csv"}),
        (plan, {"plan": tmp_path / "a.json"}),
        (api.evaluate(plan, n=93, events=0), {"data": tmp_path / "data.csv"}),
        (not_met_result, {"data": tmp_path / "missing.csv"}),
    ):
        (tmp_path / "a.json").write_bytes(api.export(certificate, "json"))
        with pytest.raises(Refusal):
            api.verify(tmp_path / "a.json", **evidence)


def test_result_drops_lower_bound_of_another_build(tmp_path):
    plan = api.solve(api.parse(COIN + "horizon: 50"))
    record = json.loads(plan.record.to_json()) | {"issued_by": "tailcert 0.9"}
    assert is_verified(
        tmp_path / "a.json", recompute_digests(replace_field(record, ("guarantee", "floor", "value"), "1"), plan)
    )
    result = api.evaluate(tmp_path / "a.json", n=50, events=3)
    assert is_verified(tmp_path / "b.json", result.record.to_json(), plan=tmp_path / "a.json")
