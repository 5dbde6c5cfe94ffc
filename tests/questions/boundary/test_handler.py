"""The boundary question: tables, refusals and verification."""

from dataclasses import replace
from fractions import Fraction as F
from math import comb

import numpy as np
import pytest

from tailcert.errors import Refusal, VerificationError
from tailcert.model.facts import Facts, Question
from tailcert.model.sum_process import Block, Step, SumProcess
from tailcert.numerics.balls import use_precision
from tailcert.questions.boundary import handler
from tailcert.reporting.boundary.explanation import explain_guarantee
from tests.derivations import render_derivation_html
from tests.methods.tail_bounds.settings import (
    build_process,
    build_range_step,
    build_two_point_step,
    build_upper_bounded_step,
    build_variance_step,
)


def build_facts(process, **options):
    question = Question(F(1, 20), process.horizon or "unlimited", None, process.side, "continuous", is_growing=True)
    return Facts(replace(question, **options), process)


def list_points(guarantee):
    return [row.at for row in guarantee.boundary]


@pytest.mark.parametrize(
    "process",
    [
        build_process(build_upper_bounded_step(1)),
        build_process(build_range_step(-1, 3), side="both"),
        build_process(build_two_point_step("-1/10", "9/10", has_indicator=True), side="lower", budget=F(50)),
        build_process(build_variance_step(2), 500, side="both"),
        build_process(Step(symmetric=True), side="both"),
        SumProcess((Block(50, build_range_step(-1, 1)), Block(50, build_range_step(-2, 2)))),
    ],
)
def test_solved_boundary_is_verified_and_explained(process):
    facts = build_facts(process)
    guarantee = handler.solve_question(facts)
    handler.verify_guarantee(facts, guarantee)
    explanation = explain_guarantee(facts, guarantee)
    assert 2 <= len(guarantee.boundary) <= 18
    assert {candidate.method for candidate in guarantee.candidates} >= {method.name for method in handler.METHODS}
    assert all('class="step"' in render_derivation_html(part) for part in explanation.derivations)
    assert all(np.isfinite(series.ys).all() for series in explanation.plots[0].series)


def test_doubling_starts_at_low_end_of_focus():
    facts = build_facts(
        build_process(build_upper_bounded_step(1)),
        method="freedman-doubling",
        focus=(F(10), F(1000)),
        report_at=(F(13),),
    )
    (row,) = handler.solve_question(facts).boundary
    assert float(row.threshold) == pytest.approx(np.sqrt(40 * np.log(120)) + 2 * np.log(120) / 3, rel=1e-9)


@pytest.mark.parametrize(
    ("step", "indexed_by", "budget"),
    [(build_range_step(-2, 1), "steps", 32), (build_two_point_step(-2, 1), "variance", 16)],
)
def test_report_at_lists_steps_if_only_range_is_known(step, indexed_by, budget):
    facts = build_facts(build_process(step), method="freedman-doubling", focus=(F(16), F(99)), report_at=(F(10),))
    guarantee = handler.solve_question(facts)
    exponent = np.log(40 if budget == 16 else 120)
    assert guarantee.indexed_by == indexed_by
    assert float(guarantee.boundary[0].threshold) == pytest.approx(np.sqrt(2 * budget * exponent) + exponent / 1.5)


def test_default_table_ends_at_horizon_or_budget():
    assert list_points(handler.solve_question(build_facts(build_process(build_range_step(-2, 1), 700)))) == [
        7,
        10,
        20,
        50,
        100,
        200,
        500,
        700,
    ]
    assert (
        list_points(handler.solve_question(build_facts(build_process(build_upper_bounded_step(1), budget=F(30)))))[-1]
        == 30
    )


@pytest.mark.parametrize(
    ("options", "code", "key"),
    [
        ({"method": "normal-mixture"}, "not-applicable", "method"),
        ({"method": "hoeffding"}, "not-applicable", "method"),
        ({"focus": (F(1), F(10**150))}, "limit", "focus"),
        ({"delta": None}, "invalid", "boundary"),
    ],
)
def test_refusal_has_code_and_key(options, code, key):
    with pytest.raises(Refusal) as error:
        handler.solve_question(build_facts(build_process(build_upper_bounded_step(1)), **options))
    (problem,) = error.value.problems
    assert (problem.code, problem.key) == (code, (key,))
    assert problem.remedy


def lower_first_threshold(guarantee):
    first, *rest = guarantee.boundary
    return {"boundary": (first.model_copy(update={"threshold": first.threshold * F(999, 1000)}), *rest)}


def update_proofs(**update):
    return lambda guarantee: {"proofs": tuple(proof.model_copy(update=update) for proof in guarantee.proofs)}


@pytest.fixture(scope="module", params=[(F(40), F(44)), (F(10), F(1000))], ids=["table", "mixture"])
def solution(request):
    facts = build_facts(
        build_process(build_range_step(-2, 2), side="both"), focus=request.param, report_at=(F(10), F(11))
    )
    with use_precision():
        return facts, handler.solve_question(facts)


@pytest.mark.parametrize(
    "forge",
    [
        lower_first_threshold,
        update_proofs(delta=F(1, 20)),
        update_proofs(side="upper"),
        update_proofs(method="hoeffding"),
        lambda guarantee: {"proofs": (guarantee.proofs[0].model_copy(update={"side": "both"}),)},
        lambda guarantee: {"proofs": guarantee.proofs[:1]},
        lambda guarantee: {"boundary": guarantee.boundary[1:]},
        lambda _: {"proofs": ()},
        lambda _: {"indexed_by": "variance"},
        lambda _: {"method": "normal-mixture"},
        lambda _: {"delta": F(1, 100)},
        lambda _: {"vacuous": True},
    ],
)
def test_verify_rejects_forged_guarantee(solution, forge):
    facts, guarantee = solution
    with pytest.raises(VerificationError):
        handler.verify_guarantee(facts, guarantee.model_copy(update=forge(guarantee)))


def test_narrow_focus_has_lower_bound_at_low_end():
    facts = build_facts(build_process(build_two_point_step(-1, 1)), focus=(F(1000), F(1100)))
    guarantee = handler.solve_question(facts)
    handler.verify_guarantee(facts, guarantee)

    def compute_crossing_probability(level):
        """By reflection, for the fair walk of 1000 steps."""
        final_sums = [(2 * up_count - 1000, comb(1000, up_count)) for up_count in range(1001)]
        return F(sum(path_count * ((end >= level) + (end > level)) for end, path_count in final_sums), 2**1000)

    assert (
        compute_crossing_probability(guarantee.floor.value)
        > F(1, 20)
        >= compute_crossing_probability(guarantee.floor.value + 1)
    )
    for update in (
        {"value": guarantee.floor.value + 1},
        {"process": guarantee.floor.process.replace("V = 1", "V = 2")},
        {"tuning": {}},
    ):
        forged = guarantee.model_copy(update={"floor": guarantee.floor.model_copy(update=update)})
        with pytest.raises(VerificationError):
            handler.verify_guarantee(facts, forged)
