"""Random specs are solved, and each guarantee is compared with the optimal adversary."""

import json
import math
import random
from fractions import Fraction as F

from tailcert import api
from tailcert.errors import Refusal
from tests.validation.decision_process import DecisionProcess, format_tree

PREDICTABLE_VARIABLES = (
    {"values": [0, 1], "predictable": True},
    {"values": [1, 2], "predictable": True},
    {"values": [-1, 1], "predictable": True},
    {"range": [0, 1], "predictable": True},
    {"distribution": "bernoulli(1/3)", "predictable": True},
    {"distribution": "bernoulli(1/(k+1))", "predictable": True},
    *({"rule": rule} for rule in (
        "1", "k", "1/k", "(k > 2)", "(past_sum(X) < 1)", "(past_sum(R) <= 0)", "1 - G[k-1]", "X[k-2] + 1",
        "past_mean(X)", "past_sum(X) / k", "min(G[k-1] + 1, 2)", "if(X[k-1], 2, 1/2)", "past_sum(G) + 1",
        "(past_mean(R) > 0) - 1/2", "G[k-1] / 2 + X[k-1]", "clip(past_sum(R), -1, 1)", "R[k-1] - k",
    )),
)  # fmt: skip
PROBABILITIES = ("1/2", "1/4", "1/10", "2/3", "1/(k+1)", "if(G, 1/2, 1/5)", "1/4 + (X[k-1] > 0)/2", "1/(2 + G^2)")
WEIGHTS = ("1", "1", "G", "G", "-G", "G^2", "1/k", "k", "G/k", "(k == 2)", "5 - k", "G[k-1]", "1/k^2", "2^k")
METHODS = ("hoeffding", "freedman", "bentkus", "exact-recursion", "chernoff", "cantelli")
DRIFTS = ("1/4", "G^2/3", "1/k", "(X > 0)/5", "X^2 * Y^2", "(G > 0)/2")


def generate_draw(rng):
    """A variable and its mean."""
    p = rng.choice(PROBABILITIES)
    return rng.choice([
        ({"distribution": f"bernoulli({p})"}, p),
        ({"distribution": f"bernoulli({p})"}, p),
        ({"distribution": {-1: f"({p})/2", 0: f"1 - ({p})", 1: f"({p})/2"}}, "0"),
        ({"distribution": {-1: f"1 - ({p})", 2: p}}, f"3 * ({p}) - 1"),
        ({"values": [0, 1], "mean": p}, p),
        ({"values": [-1, 0, 2], "mean": p}, p),
        ({"range": [0, 1], "mean": p}, p),
        ({"range": [-1, 2], "mean": "0", "variance": p}, "0"),
    ])  # fmt: skip


def generate_adaptive_spec(rng, max_paths):
    (x, x_mean), (y, y_mean) = generate_draw(rng), generate_draw(rng)
    if has_one_draw := rng.random() < 0.6:
        y, y_mean = {"distribution": {1: "1"}}, "1"
    y |= {"independent": True} if rng.random() < 0.6 else {}
    a, b = f"(X - ({x_mean}))", f"(Y - ({y_mean}))"
    residuals = [a, f"-{a}", f"{a} * Y"] if has_one_draw else [f"{a} + {b}", f"{a} - G * {b}", f"{a} * {b}", f"{a} * Y"]
    predictable, side = rng.choice(PREDICTABLE_VARIABLES), rng.choice(["upper", "lower", "both"])
    variables = {"G": predictable, "X": x, "Y": y, "R": {"rule": rng.choice(residuals)}}

    def generate_formula():
        drift = f" {'-' if side == 'upper' else '+'} {rng.choice(DRIFTS)}"
        return f"({rng.choice(WEIGHTS)}) * R" + drift * (side != "both" and rng.random() < 0.35)

    widths = (2 if str(v.get("distribution"))[0] == "b" else 3 + ("range" in v) for v in [x, y][: 2 - has_one_draw])
    paths = math.prod(widths) * (1 if "rule" in predictable else 2 + ("range" in predictable))
    horizon = max(2, min(6, int(math.log(max_paths, paths))) - rng.choice([0, 0, 1]))
    spec = {"variables": variables, "increments": {"formula": generate_formula()}, "side": side, "horizon": horizon}
    spec |= {"delta": rng.choice(["1/2", "1/4", "1/10", "1/30"]), "threshold": rng.choice(["1/2", "1", "2"])}
    del spec[unknown := rng.choice(["threshold", "threshold", "threshold", "delta", "horizon"])]
    if unknown != "horizon":
        if rng.random() < 0.2:
            spec["increments"] = [{"steps": steps, "formula": generate_formula()} for steps in (1, horizon - 1)]
        spec |= rng.choice([{}, {}, {"looks": "end"}, {"looks": [1, horizon]}])
    spec |= {"variance_budget": rng.choice(["1/4", "1/2", "1", "3"])} if rng.random() < 0.4 else {}
    spec |= {"method": rng.choice(METHODS)} if rng.random() < 0.15 else {}
    return spec, horizon


def list_violations(seed, max_paths=100):
    """None if the spec is refused."""
    spec, steps = generate_adaptive_spec(random.Random(seed), max_paths)
    try:
        certificate = api.solve(api.parse(json.dumps(spec)))
    except Refusal:
        return None
    guarantee, blocks = certificate.guarantee, certificate.facts.setting.blocks
    steps = min(steps, guarantee.horizon) if isinstance(guarantee.horizon, int) else steps
    variances = [format_tree(block.step.variance_process.tree) for block in blocks]
    if isinstance(stated := spec["increments"], list):
        step_formulas = [
            (block["formula"], v) for block, v in zip(stated, variances, strict=True) for _ in range(block["steps"])
        ]
    else:
        step_formulas = [(stated["formula"], variances[0])] * steps
    process = DecisionProcess(
        spec["variables"], step_formulas, F(spec["variance_budget"]) if "variance_budget" in spec else None
    )
    looks = [steps] if spec.get("looks") == "end" else range(1, steps + 1)
    violations = []
    if process.compute_failure_probability(guarantee.threshold, spec["side"], looks) > guarantee.delta:
        violations.append(f"{guarantee.method} is false of {spec}")
    # The adversary tries only some distributions on a range, so it may not attain a true lower bound.
    if guarantee.floor and "horizon" in spec and "range" not in str(spec["variables"]):
        lower_bound, looks = (guarantee.floor.value, spec["looks"] if isinstance(spec.get("looks"), list) else looks)
        if "delta" not in spec and lower_bound > process.compute_failure_probability(
            guarantee.threshold, spec["side"], looks
        ):
            violations.append(f"the lower bound on delta is false of {spec}")
        lower = lower_bound * (1 - F(1, 10**12))
        if (
            "delta" in spec
            and lower_bound
            and process.compute_failure_probability(lower, spec["side"], looks) <= guarantee.delta
        ):
            violations.append(f"the lower bound is false of {spec}")
    return violations


def test_guarantee_holds_against_optimal_adversary():
    results = [violations for seed in range(60) if (violations := list_violations(seed)) is not None]
    assert len(results) > 35
    assert not any(results)


def test_lower_bound_counts_only_listed_looks():
    # Of four fair steps of 1/2, the sum is above 0.9 with probability 5/16 at the end, and 6/16 at some step.
    variables = {"X": {"distribution": "bernoulli(1/2)"}}
    spec = {"variables": variables, "increments": {"formula": "X - 1/2"}, "side": "upper", "threshold": 0.9}
    assert api.solve(api.parse(json.dumps(spec | {"looks": [1, 4]}))).guarantee.floor.value == F(5, 16)


def test_adversary_finds_worst_coupling_and_best_stop():
    coin = {"distribution": "bernoulli(1/2)"}
    variables = {"G": {"values": [0, 1], "predictable": True}, "X": coin, "Y": coin}
    process = DecisionProcess(variables, [("G * (X + Y - 1)", "0")] * 3, None)
    # With X = Y it is a fair walk, which reaches 1 within three steps with probability 1/2 + 1/8.
    assert process.compute_failure_probability(F(1, 2), "upper", [3]) == F(5, 8)
