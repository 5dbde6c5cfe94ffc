"""Every derived fact about a random formula, against an enumeration of all that can happen."""

import itertools
import math
import random
from collections import Counter
from fractions import Fraction as F

import pytest

from tailcert.errors import Refusal
from tailcert.expressions.traversal import evaluate_row
from tailcert.expressions.tree import Operation, VariableRef
from tailcert.model.distributions import FiniteDistribution
from tests.validation.formulas import build_current_read, generate_formula, list_past_reads
from tests.validation.specs import build_facts, build_step

HORIZON = 3
CHOICES = (F(0), F(1, 2), F(1))
B_DISTRIBUTION = {F(-1): F(1, 4), F(0): F(1, 2), F(1): F(1, 4)}
OUTCOMES = list(itertools.product((F(0), F(1)), B_DISTRIBUTION))


def is_within(value, interval):
    return (interval.low is None or interval.low <= value) and (interval.high is None or value <= interval.high)


def build_distribution(pairs):
    probabilities = Counter()
    for value, probability in pairs:
        probabilities[value] += probability
    return FiniteDistribution(tuple(sorted(item for item in probabilities.items() if item[1])))


def read_leaf(leaf, rows):
    if isinstance(leaf, VariableRef):
        return rows[-1 - leaf.lag][leaf.name] if len(rows) > leaf.lag else F(0)
    if isinstance(leaf, Operation):
        return dict(list_past_reads(leaf.operands[0].name))[f"{leaf.operator}({leaf.operands[0].name})"](rows)
    return F(len(rows))


def check_distribution(step, distribution, variance_increment):
    values = [value for value, _ in distribution.outcomes]
    width = values[-1] - values[0]
    assert is_within(values[0], step.range) and is_within(values[-1], step.range)
    assert is_within(distribution.mean, step.drift)
    assert width <= step.width
    assert distribution.variance <= step.variance
    assert distribution.variance <= variance_increment <= step.variance_process.max_amount
    assert variance_increment == 0 or variance_increment >= step.variance_process.min_positive_amount
    assert not step.variance_process.is_constant or variance_increment == step.variance_process.max_amount
    assert (
        step.variance_process.width_ratio is None or width**2 <= step.variance_process.width_ratio * variance_increment
    )
    assert not step.symmetric or distribution == distribution.negate()
    proxies = [step.sub_gaussian] + (
        [] if step.variance_process.proxy_ratio is None else [step.variance_process.proxy_ratio * variance_increment]
    )
    for rate in (-4, -1, -0.1, 0.1, 1, 4):
        rate /= float(width) or 1
        cumulant = math.log(
            sum(float(p) * math.exp(rate * float(x - distribution.mean)) for x, p in distribution.outcomes)
        )
        assert cumulant <= rate**2 * float(min(proxies)) / 2 + 1e-12
    if step.distribution is not None:
        assert distribution == step.distribution or (step.has_indicator and values == [0])
    if step.candidate_distributions is not None:
        assert (distribution, variance_increment) in [
            (action.distribution, action.variance) for action in step.candidate_distributions
        ]


class Process:
    """A free scale u, a rule g, a coin A whose probability follows u, and an independent draw B."""

    def __init__(self, rng):
        past = list_past_reads(rng.choice("AB")) + list_past_reads("g")[:1] if rng.random() < 0.7 else []
        self.rule_text, self.rule = generate_formula(rng, [build_current_read("u"), *past], 2)
        self.probability_text, self.probability = rng.choice(
            [("0.3", lambda u: F(3, 10)), ("1/2", lambda u: F(1, 2)), ("0.2 + u / 2", lambda u: F(1, 5) + u / 2)]
        )
        leaves = [
            build_current_read("A"),
            build_current_read("A"),
            build_current_read("B"),
            build_current_read("B"),
            build_current_read("g"),
            build_current_read("u"),
        ]
        text, self.raw = generate_formula(rng, leaves, 3)
        # The formula is centred by writing its mean out, outcome by outcome.
        mean = " + ".join(
            f"({self.probability_text if a else f'1 - ({self.probability_text})'}) * {B_DISTRIBUTION[b]} * "
            + text.replace("A", f"({a})").replace("B", f"({b})")
            for a, b in OUTCOMES
        )
        self.offset = rng.choice([0, 0, F(1, 10)])
        self.formula = f"{text} - ({mean}) - {self.offset} * u"
        self.variables = (
            f"u: {{values: [0, 1/2, 1], predictable: true}}; g: {{rule: '{self.rule_text}'}};"
            f"A: {{distribution: 'bernoulli({self.probability_text})'}};"
            "B: {distribution: {-1: 1/4, 0: 1/2, 1: 1/4}, independent: true}"
        )

    def list_outcomes(self, past, choice):
        """Each outcome of the next step: the increment, its probability and the rows so far."""
        predictable = {"u": choice, "g": self.rule([*past, {"u": choice}])}
        outcomes = []
        for a, b in OUTCOMES:
            rows = [*past, predictable | {"A": a, "B": b}]
            outcomes.append(
                (
                    self.raw(rows),
                    (self.probability(choice) if a else 1 - self.probability(choice)) * B_DISTRIBUTION[b],
                    rows,
                )
            )
        mean = sum(value * probability for value, probability, _ in outcomes)
        return [(value - mean - self.offset * choice, probability, rows) for value, probability, rows in outcomes]


def compute_max_moment(process, past, total, remaining_steps):
    """The largest third moment of the final sum, over all ways of choosing."""
    if remaining_steps == 0:
        return total**3
    return max(
        sum(
            probability * compute_max_moment(process, rows, total + value, remaining_steps - 1)
            for value, probability, rows in outcomes
        )
        for outcomes in (process.list_outcomes(past, choice) for choice in CHOICES)
    )


def compute_machine_max_moment(machine, state, total, remaining_steps):
    if remaining_steps == 0:
        return total**3
    return max(
        sum(
            probability * compute_machine_max_moment(machine, next_state, total + value, remaining_steps - 1)
            for value, probability, next_state in transition.outcomes
        )
        for transition in machine.states[state]
    )


@pytest.mark.parametrize("seed", range(40))
def test_facts_hold_after_every_past(seed):
    rng = random.Random(seed)
    process = Process(rng)
    step = build_step(process.formula, process.variables, f"horizon: {HORIZON}; delta: 0.05; side: upper")
    pasts = [[]]
    for _ in range(HORIZON):
        next_pasts = []
        for past in pasts:
            actions = []
            for choice in CHOICES:
                outcomes = process.list_outcomes(past, choice)
                distribution = build_distribution((value, probability) for value, probability, _ in outcomes)
                variance_increment = evaluate_row(
                    step.variance_process.tree, lambda leaf, rows=outcomes[0][2]: read_leaf(leaf, rows)
                )
                check_distribution(step, distribution, variance_increment)
                actions.append((distribution, variance_increment))
                next_pasts += [rows for _, _, rows in outcomes]
            assert all((witness.distribution, witness.variance) in actions for witness in step.witnesses)
        pasts = rng.sample(next_pasts, 12)
    if step.state_machine is not None:
        assert compute_machine_max_moment(step.state_machine, 0, F(0), 2) == compute_max_moment(process, [], F(0), 2)


@pytest.mark.parametrize("seed", range(40))
def test_range_holds_every_value_of_formula_over_intervals(seed):
    rng = random.Random(seed)
    text, function = generate_formula(
        rng, [build_current_read("X"), build_current_read("Z"), build_current_read("W")], 4
    )
    variables = "X: {range: [-1, 2]}; Z: {range: [0.1, 0.9]}; W: {values: [-2, 0, 3]}"
    grid = itertools.product([F(i, 4) for i in range(-4, 9)], [F(i, 10) for i in range(1, 10)], map(F, (-2, 0, 3)))
    values = {function([dict(zip("XZW", point, strict=True))]) for point in grid}
    try:
        observation = build_facts(f"mean: '{text}'; sampling: iid; delta: 0.1", variables).setting.observation
    except Refusal:
        assert len(values) == 1
        return
    assert is_within(min(values), observation.range) and is_within(max(values), observation.range)
    assert not observation.binary or values <= {observation.range.low, observation.range.high}


@pytest.mark.parametrize("seed", range(30))
def test_bounds_hold_for_any_joint_distribution_with_stated_means(seed):
    rng = random.Random(seed)
    points = list(itertools.product((F(0), F(1, 3), F(1)), (F(-1), F(0), F(2))))
    weights = [rng.choice([0, 0, 1, 5]) + (index in (0, 8)) for index in range(9)]
    joint = [({"X": x, "Z": z}, F(weight, sum(weights))) for (x, z), weight in zip(points, weights, strict=True)]
    means = {name: sum(row[name] * probability for row, probability in joint) for name in "XZ"}
    text, function = generate_formula(rng, [build_current_read("X"), build_current_read("Z")], 2)
    text = f"{text} + X / 7"
    variables = f"X: {{range: [0, 1], mean: {means['X']}}}; Z: {{range: [-1, 2], mean: {means['Z']}}}"
    step = build_facts(f"value: '{text}'; delta: 0.1", variables).setting.blocks[0].step
    mean = sum((function([row]) + row["X"] / 7) * probability for row, probability in joint)
    distribution = build_distribution(
        (function([row]) + row["X"] / 7 - mean, probability) for row, probability in joint
    )
    check_distribution(step, distribution, step.variance_process.max_amount)
