"""The exact probability that a limit is ever wrong, if the data are evaluated after every row."""

from fractions import Fraction
from functools import cache

import pytest

from tailcert.certificate.issue import issue_plan
from tailcert.certificate.results import evaluate_plan
from tailcert.questions.request import EvaluationRequest
from tailcert.spec.load import parse_spec
from tests.questions.evaluation.helpers import LOSS

STEPS, DELTA = 5, Fraction(2, 5)
QUESTION = f"{LOSS}delta: {DELTA}\nside: lower\n"
CONTINUOUS = f"horizon: {STEPS}\nlooks: continuous\n"


def build_limit_function(spec):
    plan = issue_plan(parse_spec(spec))
    return cache(lambda rows: evaluate_plan(plan, EvaluationRequest({"X": list(rows)})).outcome.lower)


def compute_max_error(limit, rates, target, rows=(), chosen=()):
    """Before each row, an adversary picks its probability of being 1 among `rates(rows)`."""
    if rows and limit(rows) > target(chosen):
        return 1
    if len(rows) == STEPS:
        return 0
    return max(
        sum(
            probability * compute_max_error(limit, rates, target, (*rows, value), (*chosen, rate))
            for value, probability in ((1, rate), (0, 1 - rate))
            if probability
        )
        for rate in rates(rows)
    )


@pytest.mark.parametrize("looks", [CONTINUOUS, "horizon: unlimited\nfocus: [2, 5]"])
def test_coverage_with_constant_mean(looks):
    limit = build_limit_function(f"{QUESTION}sampling: same-mean\n{looks}")
    means = (Fraction(percent, 100) for percent in range(100))
    max_error = max(compute_max_error(limit, lambda _, mean=mean: [mean], min) for mean in means)
    assert DELTA / 2 < max_error <= DELTA


@pytest.mark.parametrize("population", [6, 12])
def test_coverage_without_replacement(population):
    limit = build_limit_function(f"{QUESTION}{CONTINUOUS}sampling: without-replacement\npopulation: {population}")

    def compute_error(event_count):
        def list_rates(rows):
            return [Fraction(event_count - sum(rows), population - len(rows))]

        return compute_max_error(limit, list_rates, lambda _: Fraction(event_count, population))

    assert DELTA / 2 < max(map(compute_error, range(population + 1))) <= DELTA


def test_coverage_with_adversarial_drift():
    limit, rates = (
        build_limit_function(f"{QUESTION}{CONTINUOUS}sampling: drifting"),
        [Fraction(k, 5) for k in (0, 1, 3, 5)],
    )
    max_error = compute_max_error(limit, lambda _: rates, lambda chosen: sum(chosen) / len(chosen))
    assert DELTA / 4 < max_error <= DELTA
