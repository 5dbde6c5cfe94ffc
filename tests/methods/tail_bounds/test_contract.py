"""The contract of every registered inequality."""

import math
from dataclasses import replace
from fractions import Fraction as F
from itertools import pairwise

import pytest

from tailcert.errors import NotApplicableError, VerificationError
from tailcert.methods.registry import Trait
from tailcert.methods.tail_bounds.registry import INEQUALITIES
from tailcert.model.sum_process import Step
from tailcert.numerics.balls import bound_probability, estimate_log, is_at_most
from tailcert.numerics.interval import Interval
from tests.derivations import render_derivation_html
from tests.methods.tail_bounds.references import REFERENCES
from tests.methods.tail_bounds.settings import (
    DECISION_PROCESSES,
    OTHER_PROCESSES,
    build_process,
    build_upper_bounded_step,
    build_variance_step,
)

LEVELS = (F(0), F(1, 3), F(1), F(2), F(3), F(9, 2), F(8), F(40))
PROCESSES = {name: decision_process.process for name, decision_process in DECISION_PROCESSES.items()} | OTHER_PROCESSES

parametrize_inequality = pytest.mark.parametrize(
    "inequality", list(INEQUALITIES), ids=lambda inequality: inequality.name
)


def list_cases(inequality, names=PROCESSES):
    """Return each process in `names` and side that `inequality` accepts. There must be at least one."""
    cases = []
    for name in names:
        is_centred = all(block.step.drift == Interval(F(0), F(0)) for block in PROCESSES[name].blocks)
        sides = ["upper", "both"] if Trait.TWO_SIDED in inequality.traits else ["upper"]
        for side in sides if is_centred else set(sides) - {"both"}:
            try:
                tail = inequality.build_implementation(PROCESSES[name].orient_to_side(side))
                tail.compute_bound(F(1), tail.optimize_parameters(F(1)))
            except NotApplicableError:
                continue
            cases.append((name, side, tail))
    assert cases or names is not PROCESSES
    return cases


def compute_probability(tail, level, parameters=None):
    return bound_probability(
        tail.compute_bound(level, tail.optimize_parameters(level) if parameters is None else parameters)
    )


def forge_tunings(tuning):
    yield {}
    for name, value in tuning.items():
        for change in (lambda x: -x, lambda x: 0 * x, lambda x: x / 3, lambda x: x + 1, lambda x: 1000 * x):
            yield {**tuning, name: tuple(map(change, value)) if isinstance(value, tuple) else change(value)}
        yield {**tuning, name: value[:-1] if isinstance(value, tuple) else (value,)}


def test_names_are_distinct():
    names = [name for inequality in INEQUALITIES for name in inequality.info.names]
    assert len(set(names)) == len(names)


@parametrize_inequality
def test_bound_matches_independent_reference(inequality):
    for process, level, expected in REFERENCES[inequality.name]():
        actual = float(compute_probability(inequality.build_implementation(process), F(level)))
        assert actual == pytest.approx(float(expected), rel=2e-7, abs=0)


@parametrize_inequality
def test_bound_is_at_least_worst_case_probability(inequality):
    for name, side, tail in list_cases(inequality, DECISION_PROCESSES):
        for level in LEVELS[:-1]:
            assert compute_probability(tail, level) >= DECISION_PROCESSES[name].compute_worst_probability(
                level, side == "both"
            ), (name, level)


@parametrize_inequality
def test_forged_tuning_is_rejected_or_valid(inequality):
    for name, side, tail in list_cases(inequality, DECISION_PROCESSES):
        worst_case = DECISION_PROCESSES[name].compute_worst_probability(F(2), side == "both")
        for tuning in (
            tail.optimize_parameters(F(8)).dump_tuning(),
            *forge_tunings(tail.optimize_parameters(F(2)).dump_tuning()),
        ):
            try:
                actual = compute_probability(
                    tail, F(2), inequality.parameter_type.parse_tuning(tuning, inequality.name)
                )
            except (VerificationError, NotApplicableError):
                continue
            assert actual >= worst_case, (name, tuning)


@parametrize_inequality
def test_bound_decreases_with_level(inequality):
    for name, _, tail in list_cases(inequality):
        probabilities = [compute_probability(tail, level) for level in LEVELS]
        slack = 1 + F(1, 10**6)
        assert all(later <= earlier * slack + F(1, 10**300) for earlier, later in pairwise(probabilities)), name


@parametrize_inequality
def test_bound_increases_with_horizon(inequality):
    for name, side, tail in list_cases(inequality):
        process = PROCESSES[name].orient_to_side(side)
        if len(process.blocks) == 1 and process.horizon and not process.at_end:
            longer_tail = inequality.build_implementation(process.with_horizon(2 * process.horizon))
            assert compute_probability(longer_tail, F(3)) >= compute_probability(tail, F(3)) * (1 - F(1, 10**6)), name


@parametrize_inequality
def test_estimate_and_inverse_agree_with_bound(inequality):
    for name, _, tail in list_cases(inequality):
        log_bound = estimate_log(compute_probability(tail, F(3)))
        if -math.inf < log_bound < -0.1:
            assert tail.estimate_log_bound(3.0) == pytest.approx(log_bound, abs=1e-5), name
        level = tail.compute_min_level(F(1, 20))
        if level is not None:
            assert compute_probability(tail, level * (1 + F(1, 10**8))) <= F(1, 20) * (1 + F(1, 10**8)), name


@parametrize_inequality
@pytest.mark.parametrize(
    "process",
    [
        build_process(Step(), 10),
        build_process(build_upper_bounded_step(1)),
        build_process(build_variance_step(1)),
        *(replace(PROCESSES[name], variance_budget=None).with_horizon(None) for name in ("range", "gated coin")),
    ],
)
def test_unbounded_process_has_no_guarantee(inequality, process):
    try:
        tail = inequality.build_implementation(process.orient_to_side("upper"))
        assert not is_at_most(tail.bound(F(50), tail.optimize_parameters(F(50))), F(999, 1000))
    except NotApplicableError as rejection:
        assert rejection.code in ("question", "horizon", "range", "variance", "drift", "distribution")


@parametrize_inequality
def test_derivation_renders(inequality):
    for _, _, tail in list_cases(inequality):
        for level in (F(0), F(2), F(40)):
            pages = [
                render_derivation_html(part) for part in tail.build_derivations(level, tail.optimize_parameters(level))
            ]
            assert pages
            assert all('class="step"' in page for page in pages)
