"""Selecting a boundary, and finding its first crossing."""

from fractions import Fraction as F

import numpy as np
import pytest

from tailcert.methods.boundaries.boundary import Boundary
from tailcert.methods.boundaries.selection import NoBoundaryError, select_boundary
from tailcert.model.sum_process import Step
from tailcert.numerics.interval import Interval
from tests.methods.tail_bounds.settings import (
    build_normal_step,
    build_process,
    build_range_step,
    build_upper_bounded_step,
    build_variance_step,
)

DELTA = F(1, 20)
WIDE_FOCUS = (F(10), F(10_000))


def solve_boundary(process, focus=WIDE_FOCUS, method="auto"):
    return Boundary.from_proofs(process, select_boundary(process, DELTA, focus, method).proofs)


@pytest.mark.parametrize(
    ("process", "focus", "method"),
    [
        (build_process(build_upper_bounded_step(1)), WIDE_FOCUS, "tuned-mixture"),
        (build_process(build_upper_bounded_step(1)), (F(9), F(11)), "budget-table"),
        (build_process(build_normal_step(), side="both"), WIDE_FOCUS, "tuned-mixture"),
        (build_process(build_variance_step(1), side="both"), WIDE_FOCUS, "hajek-renyi"),
        (build_process(Step(symmetric=True), side="both"), WIDE_FOCUS, "self-normalised"),
    ],
)
def test_lowest_curve_is_selected(process, focus, method):
    selection = select_boundary(process, DELTA, focus)
    values = [candidate.value for candidate in selection.candidates if not candidate.refused]
    thresholds = Boundary.from_proofs(process, selection.proofs).estimate_thresholds(
        np.geomspace(*map(float, focus), 2001)
    )
    assert selection.method == selection.candidates[0].method == method
    assert values == sorted(values)
    assert float(values[0]) == pytest.approx(np.exp(np.log(thresholds).mean()), rel=5e-3)


def test_point_focus_approaches_constant_threshold():
    # Cantelli's threshold is the exact constant threshold where only the variance is known.
    assert solve_boundary(build_process(build_variance_step(1)), (F(100), F(100))).compute_threshold(
        F(100)
    ) < 1.003 * np.sqrt(1900)


def test_requested_method_splits_delta_equally():
    selection = select_boundary(
        build_process(build_range_step("-1/10", 1), side="both"), DELTA, WIDE_FOCUS, "stitching"
    )
    assert [(proof.side, proof.delta) for proof in selection.proofs] == [("upper", DELTA / 2), ("lower", DELTA / 2)]


def test_higher_asymmetric_side_gets_more_delta():
    process = build_process(build_range_step("-1/100", 1), side="both")
    upper, lower = select_boundary(process, DELTA, (F(1), F(20))).proofs
    assert upper.delta > lower.delta
    assert upper.delta + lower.delta == DELTA


def test_lower_side_equals_negated_upper_side():
    lower = build_process(Step(Interval(F(-2), None)), side="lower")
    assert solve_boundary(lower).compute_threshold(F(50)) == solve_boundary(
        build_process(build_upper_bounded_step(2))
    ).compute_threshold(F(50))


def test_inapplicable_requested_method_has_rejection_code():
    with pytest.raises(NoBoundaryError) as error:
        select_boundary(build_process(build_upper_bounded_step(1), side="both"), DELTA, WIDE_FOCUS, "freedman-doubling")
    assert error.value.code == "range"


@pytest.mark.parametrize("side", ["upper", "lower", "both"])
@pytest.mark.parametrize("method", ["auto", "freedman-doubling"])
def test_first_crossing_matches_linear_scan(side, method):
    boundary = solve_boundary(build_process(build_range_step(-1, 1), side=side), method=method)
    variances = np.arange(1.0, 30_001)
    thresholds, actual = boundary.estimate_thresholds(variances), []
    for seed in range(9):
        is_up = np.random.default_rng(seed).random(len(variances)) < 0.5 + 0.03 * (seed % 3 - 1)
        sums = np.cumsum(2.0 * is_up - 1)
        crossings = np.flatnonzero({"upper": sums, "lower": -sums, "both": abs(sums)}[side] > thresholds)
        actual.append(boundary.find_first_crossing(sums, variances, lambda row, sums=sums: (F(sums[row]), F(row + 1))))
        assert actual[-1] == (crossings[0] if len(crossings) else None)
    assert None in actual
    assert any(actual)


def test_equality_with_threshold_is_not_a_crossing():
    boundary = solve_boundary(build_process(build_upper_bounded_step(1)))
    limit, sums = boundary.compute_threshold(F(20)), np.array([0.0, float(boundary.compute_threshold(F(20)))])
    for excess, expected in ((0, None), (F(1, 10**30), 1)):
        actual = boundary.find_first_crossing(sums, np.array([1.0, 20]), lambda _, up=excess: (limit + up, F(20)))
        assert actual == expected
