"""Bounds through a rational approximation, compared with a direct recursion on the true process."""

import math
from dataclasses import replace
from fractions import Fraction

import pytest

from tailcert import api
from tailcert.methods.registry import Parameters
from tailcert.methods.tail_bounds.inequalities.exact import EXACT_RECURSION
from tailcert.model.sum_process import Block
from tailcert.numerics.balls import get_upper_bound
from tests.validation.specs import COIN, build_facts


def compute_crossing_probability(get_choices, level, step_count, budget=math.inf, total=0.0, step=1):
    """The largest probability that the sum exceeds `level`. Each choice lists (value, probability)."""
    if total > level + 1e-12:
        return 1.0
    probabilities = [0.0]
    for choice in get_choices(step) if step <= step_count else []:
        remaining = budget - sum(value**2 * probability for value, probability in choice)
        if remaining >= -1e-12:
            probabilities.append(
                sum(
                    probability
                    * compute_crossing_probability(get_choices, level, step_count, remaining, total + value, step + 1)
                    for value, probability in choice
                )
            )
    return max(probabilities)


def center_bernoulli(probability, scale=1.0):
    return [(-probability * scale, 1 - probability), ((1 - probability) * scale, probability)]


def build_process(formula, variables, keys="horizon: 5"):
    return build_facts(f"increments: {{formula: '{formula}'}}; {keys}; side: upper; delta: 0.05", variables).setting


EXPONENTIAL_RATE = "r: {values: [1, 2], predictable: true}; Y: {distribution: bernoulli(exp(-r))}"
WEIGHT = f"{COIN}; w: {{values: [2, 3], predictable: true}}"
CASES = [
    ("(Y - 0.1) / sqrt(k)", COIN, None, lambda step: [center_bernoulli(0.1, step**-0.5)]),
    ("Y - exp(-r)", EXPONENTIAL_RATE, None, lambda _: [center_bernoulli(math.exp(-rate)) for rate in (1, 2)]),
    ("(Y - 0.1) * sqrt(w)", WEIGHT, "0.81", lambda _: [center_bernoulli(0.1, w**0.5) for w in (2, 3)]),
]


@pytest.mark.parametrize(("formula", "variables", "budget", "get_choices"), CASES)
@pytest.mark.parametrize("level", ["0", "0.5", "0.9", "1.3", "2"])
def test_bound_equals_true_probability(formula, variables, budget, get_choices, level):
    process = build_process(formula, variables, f"variance_budget: {budget}" if budget else "horizon: 5")
    actual = get_upper_bound(EXACT_RECURSION.build_implementation(process).compute_bound(Fraction(level), Parameters()))
    expected = compute_crossing_probability(get_choices, float(level), 5, float(budget or math.inf))
    assert float(actual) == pytest.approx(expected, abs=1e-9)


def test_bound_includes_errors_of_every_step():
    process = build_process("Y - exp(-r)", EXPONENTIAL_RATE)
    step = process.blocks[0].step
    inflated = replace(step.approximation, value_error=Fraction(1, 10), total_variation=Fraction(1, 100))
    process = replace(process, blocks=(Block(5, replace(step, approximation=inflated)),), side="both")
    level = Fraction(2)
    actual = get_upper_bound(EXACT_RECURSION.build_implementation(process).compute_bound(level, Parameters()))
    assert actual >= compute_crossing_probability(CASES[1][3], 1.5, 5) + 0.05


def test_data_tie_with_irrational_constant_is_exact(tmp_path):
    spec = "variables: {X: {values: [1, 8, 9]}}\nmean: log(X) >= log(8)\nsampling: iid\nhorizon: 4\ndelta: 0.05"
    data_path = tmp_path / "data.csv"
    data_path.write_text("X\n8\n1\n9\n8\n")
    assert float(api.evaluate(api.parse(spec), data_path).record.outcome.estimate) == 0.75
