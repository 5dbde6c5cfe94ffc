"""A formula that reads `k` has separate bounds for each range of steps."""

import itertools
import math

import pytest

from tests.validation.specs import COIN, build_facts

HORIZON = 300


def build_process(formula, variables):
    return build_facts(f"increments: {{formula: '{formula}'}}; horizon: {HORIZON}; delta: 0.05", variables).setting


def enumerate_steps(process):
    return enumerate(itertools.chain.from_iterable([block.step] * block.step_count for block in process.blocks), 1)


@pytest.mark.parametrize(
    ("rule", "largest_weight"),
    [
        ("1 / k", lambda k: 1 / k),
        ("k", lambda k: k),
        ("0.9^k", lambda k: 0.9**k),
        ("abs(k - 120) / sqrt(k)", lambda k: abs(k - 120) / math.sqrt(k)),
        ("past_mean(1 / k) / k", lambda k: sum(1 / j for j in range(1, k)) / max(k - 1, 1) / k),
        ("past_sum(Y) / k^2", lambda k: (k - 1) / k**2),
    ],
)
def test_each_step_range_covers_its_steps(rule, largest_weight):
    process = build_process("w * (Y - 0.1)", f"{COIN}; w: {{rule: '{rule}'}}")
    assert process.horizon == HORIZON
    assert len(process.blocks) > 1
    for k, step in enumerate_steps(process):
        weight = largest_weight(k) * (1 - 1e-12)
        assert step.range.low <= -0.1 * weight
        assert step.range.high >= 0.9 * weight
        assert step.width >= weight
        assert step.variance >= 0.09 * weight**2


def test_total_variance_is_nearly_true_one():
    process = build_process("Y / sqrt(k)", "Y: {distribution: 'normal(0, 1)'}")
    expected = sum(1 / k for k in range(1, HORIZON + 1))
    assert expected <= process.compute_max_total(lambda step: step.sub_gaussian) <= 1.15 * expected


def test_state_machine_is_not_split_into_blocks():
    (block,) = build_process("if(k <= 50, 1, 2) * (Y - 0.1)", COIN).blocks
    assert block.step.state_machine is not None


def test_selected_inequality_gets_sum_of_squared_widths():
    keys = "increments: {formula: k * (Y - 0.1)}; horizon: 10; delta: 0.05; method: hoeffding"
    assert 385 <= build_facts(keys, COIN).setting.compute_max_total(lambda step: step.width**2) <= 390
