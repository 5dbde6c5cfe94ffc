"""Facts for a claim, built by hand."""

from fractions import Fraction

from tailcert.model.facts import Claim, Facts, Question
from tailcert.model.guarantees.hypothesis_test import HypothesisTestGuarantee
from tailcert.model.sample import Arms, Observation, Sample
from tailcert.numerics.interval import Interval
from tailcert.questions import registry


def to_fraction(number):
    return None if number is None else Fraction(str(number))


def build_facts(
    direction,
    value,
    expected=None,
    *,
    delta=0.05,
    power=None,
    horizon=None,
    looks="end",
    method="auto",
    report_at=(),
    value_range=(0, 1),
    binary=True,
    variance=None,
    sampling="iid",
    population=None,
    **sample,
):
    if isinstance(looks, tuple):
        horizon = looks[-1]
    side = "upper" if direction == "below" else "lower"
    question = Question(
        to_fraction(delta),
        horizon,
        None,
        side,
        looks,
        report_at=tuple(map(to_fraction, report_at)),
        method=method,
        claim=Claim(direction, to_fraction(value)),
        expected=to_fraction(expected),
        power=to_fraction(power),
    )
    observation = Observation(
        Interval(*map(to_fraction, value_range)), binary, to_fraction(variance), is_unconstrained=variance is None
    )
    sampling = "without-replacement" if population else sampling
    size = horizon if isinstance(horizon, int) else None
    return Facts(question, Sample(observation, sampling, size, side, looks, population, **sample))


def build_arms(measure, baseline=None, share=0.5):
    return Arms(measure, Interval(to_fraction(share), to_fraction(share)), to_fraction(baseline))


def solve_and_verify(*arguments, **options):
    """Return the facts and their guarantee, after a JSON round trip and verification."""
    facts = build_facts(*arguments, **options)
    guarantee = HypothesisTestGuarantee.model_validate_json(registry.solve_facts(facts).model_dump_json())
    registry.verify_recorded_guarantee(facts, guarantee)
    return facts, guarantee


def solve_plan(*arguments, **options):
    return solve_and_verify(*arguments, **options)[1]
