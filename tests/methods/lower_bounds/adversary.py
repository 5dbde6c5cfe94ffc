"""Random specs as text, each with an adversary that is written from the spec's meaning alone."""
# ruff: noqa: E731

import random
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction as F
from functools import cache

EPSILON = F(1, 10**9)
KINDS = ("range", "variance", "budget", "symmetric", "coin", "indicator", "scale", "rule", "table", "blocks")


def build_two_point_action(decrement, increment):
    """Return the variance, and the outcomes as (increment, probability, next state)."""
    return decrement * increment, (
        (-decrement, increment / (decrement + increment), 0),
        (increment, decrement / (decrement + increment), 0),
    )


ZERO_ACTION = (F(0), ((F(0), F(1), 0),))


@dataclass(frozen=True)
class Case:
    text: str
    delta: F
    side: str
    step_count: int
    budget: F | None
    at_end: bool
    list_actions: Callable  # (step, state, distance up, distance down) -> actions

    def compute_exceedance_probability(self, threshold):
        """Return the exact probability that the optimal adaptive strategy exceeds `threshold`."""

        @cache
        def compute_value(step_index, total, variance, state):
            has_crossed = (self.side != "lower" and total > threshold) or (self.side != "upper" and total < -threshold)
            if step_index == self.step_count or (has_crossed and not self.at_end):
                return F(has_crossed)
            probabilities = [
                sum(
                    p * compute_value(step_index + 1, total + step, variance + (cost if self.budget else 0), next_state)
                    for step, p, next_state in outcomes
                )
                for cost, outcomes in self.list_actions(
                    step_index, state, threshold - total + EPSILON, threshold + total + EPSILON
                )
                if self.budget is None or variance + cost <= self.budget
            ]
            return max(probabilities, default=F(0))

        return compute_value(0, F(0), F(0), 0)


def define_range_actions(decrement, increment, variance=None):
    """Steps to the ends of the range, half way there, or just past a threshold."""

    def list_actions(_step, _state, up, down):
        pairs = {
            (decrement, increment),
            (decrement / 2, increment),
            (decrement, min(up, increment)),
            (min(down, decrement), increment),
        }
        if variance:
            pairs |= {
                (min(decrement, variance / increment), increment),
                (decrement, min(increment, variance / decrement)),
            }
        return [ZERO_ACTION] + [
            build_two_point_action(a, b) for a, b in pairs if a > 0 and b > 0 and (not variance or a * b <= variance)
        ]

    return list_actions


def define_scaled_actions(p, scales):
    """`scales` maps the last draw to the allowed multipliers."""

    def list_actions(_step, state, _up, _down):
        return [(s * s * p * (1 - p), ((-s * p, 1 - p, 0), (s * (1 - p), p, 1))) for s in scales[state]]

    return list_actions


def generate_case(seed):
    generator = random.Random(seed)
    kind, side = KINDS[seed % len(KINDS)], generator.choice(["upper", "upper", "lower", "both"])
    delta, at_end = F(generator.choice([2, 5, 10, 20, 35]), 100), generator.random() < 0.25
    decrement, increment, p = (
        F(generator.randint(1, 4), 2),
        F(generator.randint(1, 4), 2),
        F(generator.randint(1, 6), 8),
    )
    step_count, budget = generator.randint(2, 5), None
    range_text = f"increments:\n  range: [-{decrement}, {increment}]\n"
    if kind in ("coin", "indicator", "scale", "rule"):
        step_count = generator.randint(4, 11)
        budget = generator.choice([None, p * (1 - p) * generator.randint(2, step_count)]) if kind != "coin" else None
        multiplier_text, scales = {
            "coin": ("rule: 1", [[1], [1]]),
            "indicator": ("values: [0, 1]", [[0, 1]] * 2),
            "scale": ("values: [1/2, 1]", [[F(1, 2), 1]] * 2),
            "rule": ("rule: 1 + Y[k-1]", [[1], [2]]),
        }[kind]
        text = f"variables:\n  Y:\n    distribution: bernoulli({p})\n"
        text += f"  I:\n    {multiplier_text}\n    predictable: true\n"
        text, list_actions = (f"{text}increments:\n  formula: I * (Y - {p})\n", define_scaled_actions(p, scales))
    elif kind == "table":
        third, step_count = F(1, 3), generator.randint(4, 11)
        values = (
            (-decrement - 2 * increment, decrement, 2 * increment)
            if decrement != 2 * increment
            else (-decrement, F(0), decrement)
        )
        table = "".join(f"      {value}: 1/3\n" for value in values)
        text = f"variables:\n  Y:\n    distribution:\n{table}increments:\n  formula: Y\n"
        list_actions = lambda *_: [(F(0), tuple((value, third, 0) for value in values))]
    elif kind == "range":
        text, list_actions = range_text, define_range_actions(decrement, increment)
    elif kind == "variance":
        text, list_actions = (
            f"{range_text}  variance: {decrement * increment / 2}\n",
            define_range_actions(decrement, increment, decrement * increment / 2),
        )
    elif kind == "budget":
        budget, list_actions = (
            decrement * increment * generator.randint(1, 3),
            define_range_actions(decrement, increment),
        )
        text = range_text if side != "upper" else f"increments:\n  range: [-inf, {increment}]\n"
    elif kind == "symmetric":
        text = f"increments:\n  symmetric: true\n  sub_gaussian: {increment * increment}\n"
        list_actions = lambda *_: [
            ZERO_ACTION,
            build_two_point_action(increment, increment),
            build_two_point_action(increment / 2, increment / 2),
        ]
    else:
        text = f"increments:\n  - steps: 1\n    range: [-{increment}, {decrement}]\n"
        text += f"  - steps: {step_count - 1}\n    range: [-{decrement}, {increment}]\n"
        list_actions = lambda step, *rest: (
            define_range_actions(decrement, increment) if step else define_range_actions(increment, decrement)
        )(step, *rest)
    text += f"delta: {delta}\nside: {side}\n" + (f"horizon: {step_count}\n" if kind != "blocks" else "")
    text += ("looks: end\n" if at_end else "") + (f"variance_budget: {budget}\n" if budget else "")
    return Case(text, delta, side, step_count, budget, at_end, list_actions)
