"""On seeded random specs, the analysis and the checker agree with an exact oracle and with z3."""

import json
import random
from dataclasses import replace
from fractions import Fraction as F
from functools import cache

import pytest

from tailcert.errors import Refusal
from tailcert.model.sum_process import Block
from tailcert.numerics.interval import Interval
from tailcert.spec.load import parse_spec
from tailcert.validation.checker.check import check_facts
from tailcert.validation.validate import analyze_spec
from tests.validation.checker.oracles import LONG_CONSTANTS, enumerate_false_facts, generate_spec, solve_false_facts
from tests.validation.test_adversary import generate_adaptive_spec

SEED_COUNT = 40


@cache
def list_analyzed_specs():
    """Return each accepted spec with the facts that the analysis derives, with the checker bypassed."""
    cases = []
    for seed in range(SEED_COUNT):
        document = generate_spec(random.Random(seed))
        spec = parse_spec(json.dumps(document)).spec
        try:
            cases.append((document, spec, analyze_spec(spec)))
        except Refusal:
            continue
    assert len(cases) > SEED_COUNT // 2
    return cases


def is_refuted_by_checker(spec, facts):
    try:
        check_facts(spec, facts)
    except Refusal:
        return True
    return False


def is_short(document):
    return not any(constant in json.dumps(document) for constant in LONG_CONSTANTS)


def test_exact_oracle_and_checker_accept_derived_facts():
    for document, spec, facts in list_analyzed_specs():
        assert not enumerate_false_facts(document, spec, facts.setting.blocks[0].step), document
        assert not is_refuted_by_checker(spec, facts), document


def test_z3_accepts_derived_facts():
    results = [
        solve_false_facts(spec, facts.setting.blocks[0].step)
        for document, spec, facts in list_analyzed_specs()
        if is_short(document)
    ]
    assert not any(results)
    assert results.count(set()) >= 10


@pytest.mark.parametrize(
    "mutate_step",
    [
        lambda step: replace(step, variance=step.variance * F(9, 10)),
        lambda step: replace(step, range=Interval(step.range.low, step.range.high - F(1, 100))),
        lambda step: replace(step, drift=Interval(step.drift.low + F(1, 10**6), None)),
    ],
    ids=["variance", "range", "drift"],
)
def test_checker_and_z3_refute_what_exact_oracle_refutes(mutate_step):
    refuted_count = 0
    for document, spec, facts in list_analyzed_specs():
        step = mutate_step(facts.setting.blocks[0].step)
        mutated = replace(facts, setting=replace(facts.setting, blocks=(Block(10, step),)))
        if spec.increments and "values" in document["variables"]["q"]:
            is_false = bool(enumerate_false_facts(document, spec, step))
            assert is_refuted_by_checker(spec, mutated) == is_false, document
            if is_short(document) and (false_facts := solve_false_facts(spec, step)) is not None:
                assert bool(false_facts) == is_false, document
            refuted_count += is_false
    assert refuted_count >= 5


def test_checker_accepts_derived_facts_of_rules_that_read_past():
    accepted_count = 0
    for seed in range(100, 112):
        spec = parse_spec(json.dumps(generate_adaptive_spec(random.Random(seed), 100)[0])).spec
        try:
            facts = analyze_spec(spec)
        except Refusal:
            continue
        assert not is_refuted_by_checker(spec, facts), seed
        accepted_count += 1
    assert accepted_count >= 6
