"""Every family of curves: reference values, exact crossing probabilities and forged tunings."""

from dataclasses import replace
from fractions import Fraction as F
from functools import cache

import mpmath
import numpy as np
import pytest

from tailcert.errors import NotApplicableError, VerificationError
from tailcert.methods.boundaries.boundary import Boundary
from tailcert.methods.boundaries.curve import Focus, restore_curve
from tailcert.methods.boundaries.registry import BOUNDARY_METHODS
from tailcert.model.sum_process import Step
from tests.derivations import render_derivation_html
from tests.methods.tail_bounds.settings import (
    build_normal_step,
    build_process,
    build_range_step,
    build_two_point_step,
    build_upper_bounded_step,
    build_variance_step,
)

METHODS = {method.name: method for method in BOUNDARY_METHODS}
DELTA = F(1, 20)
FOCUS = Focus(F(10), F(200))
SYMMETRIC_STEP = replace(build_range_step(-1, 1), symmetric=True)
# Each step, with the decrement and increment of a two-point distribution that satisfies it.
STEP_CASES = {
    "fair range": (SYMMETRIC_STEP, 1, 1),
    "skewed range": (build_range_step("-1/4", 1), 0.25, 1),
    "known coin": (build_two_point_step("-9/10", "1/10", has_indicator=True), 0.9, 0.1),
    "bounded above": (build_upper_bounded_step(1), 0.1, 1),
    "variance": (build_variance_step(1), 0.05, 20),
}

parametrize_methods = pytest.mark.parametrize("name", METHODS)


@cache
def compute_tunings(name):
    results = {}
    for case, (step, _, _) in STEP_CASES.items():
        try:
            tuning = METHODS[name].build_implementation(build_process(step)).tune_parameters(DELTA, FOCUS)
            restore_curve(METHODS[name], build_process(step), DELTA, tuning).compute_threshold(F(1))
        except NotApplicableError:
            continue
        results[case] = tuning
    assert results
    return results


def build_curves(name):
    return {
        case: restore_curve(METHODS[name], build_process(STEP_CASES[case][0]), DELTA, entry)
        for case, entry in compute_tunings(name).items()
    }


def compute_crossing_probability(curve, decrement, increment, step_count=2500):
    """Return the probability that the centred two-point walk crosses `curve`, by forward recursion."""
    thresholds = curve.estimate_thresholds(np.arange(1, step_count + 1) * decrement * increment * 1.0)
    probability, surviving_mass = decrement / (decrement + increment), np.ones(1)
    for step, threshold in enumerate(thresholds, start=1):
        surviving_mass = np.convolve(surviving_mass, [1 - probability, probability])
        surviving_mass[np.arange(step + 1) * (decrement + increment) - step * decrement > threshold + 1e-9] = 0
    return 1 - surviving_mass.sum()


@pytest.mark.parametrize(
    ("name", "process", "tuning", "expected"),
    [
        # The published formulas at V = 100, evaluated independently.
        ("normal-mixture", build_process(build_normal_step(), side="both"), {"prior": 10}, 30.37811021),
        ("normal-mixture", build_process(build_normal_step()), {"prior": 10}, 27.77102868),
        ("gamma-poisson-mixture", build_process(build_upper_bounded_step(1)), {"prior": 10}, 29.07587424),
        ("gamma-exponential-mixture", build_process(build_upper_bounded_step(2)), {"prior": 10}, 30.56088631),
        (
            "polynomial-stitching",
            build_process(build_upper_bounded_step(9)),
            {"sub-gaussian": 0, "start": 10, "power": "1.4", "growth": 2},
            64.48754666,
        ),
    ],
)
def test_known_values(name, process, tuning, expected):
    curve = restore_curve(METHODS[name], process, DELTA, {key: F(value) for key, value in tuning.items()})
    assert float(curve.compute_threshold(F(100))) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("name", "step", "psi", "weight", "max_rate"),
    [
        ("normal-mixture", build_range_step(-1, 3), lambda t: 2 * t**2 / 3, lambda t: 1, 8),
        (
            "gamma-poisson-mixture",
            build_upper_bounded_step(2),
            lambda t: (mpmath.expm1(2 * t) - 2 * t) / 4,
            lambda t: 1,
            4,
        ),
        (
            "gamma-exponential-mixture",
            build_upper_bounded_step(2),
            lambda t: -mpmath.log(1 - t) - t,
            lambda t: 1 / (1 - t),
            1,
        ),
        (
            "beta-binomial-mixture",
            build_range_step(-1, 3),
            lambda t: mpmath.log((mpmath.exp(3 * t) + 3 * mpmath.exp(-t)) / 4) / 3,
            lambda t: 1,
            12,
        ),
    ],
)
def test_integral_over_rates_equals_inverse_delta(name, step, psi, weight, max_rate):
    threshold = float(
        restore_curve(METHODS[name], build_process(step), DELTA, {"prior": F(7)}).compute_threshold(F(40))
    )

    def compute_integral(total, variance):
        breakpoints = mpmath.linspace(0, max_rate, 9)
        return mpmath.quad(lambda t: mpmath.exp(t * total - psi(t) * variance) * weight(t), breakpoints)

    assert float(compute_integral(threshold, 47) / compute_integral(0, 7)) == pytest.approx(20, rel=1e-7)


def test_tuned_mixture_equals_inverse_delta():
    tuning = compute_tunings("tuned-mixture")["fair range"]
    threshold = float(build_curves("tuned-mixture")["fair range"].compute_threshold(F(50)))
    rates, weights = (np.array(tuning[key], dtype=float) for key in ("rates", "weights"))
    assert weights @ np.exp(rates * threshold - 50 * np.log(np.cosh(rates))) == pytest.approx(20, rel=1e-7)


@pytest.mark.parametrize(("variance", "budget", "delta_divisor"), [(0, 10, 2), (10, 10, 2), (13, 20, 6), (41, 80, 20)])
def test_doubling_uses_first_budget_at_least_variance(variance, budget, delta_divisor):
    curve = restore_curve(
        METHODS["freedman-doubling"], build_process(build_range_step(-3, 1)), DELTA, {"first-budget": F(10)}
    )
    exponent = np.log(20 * delta_divisor)
    assert float(curve.compute_threshold(F(variance))) == pytest.approx(
        np.sqrt(2 * budget * exponent) + 2 * exponent / 3
    )


def test_hajek_renyi_weight_integrates_to_one():
    curve = build_curves("hajek-renyi")["variance"]
    logs = np.linspace(-20, 600, 2_000_001)
    variances = np.exp(logs)
    assert np.trapezoid(variances / curve.estimate_thresholds(variances) ** 2, logs) == pytest.approx(0.05, rel=1e-3)


@parametrize_methods
def test_crossing_probability_is_at_most_delta(name):
    probabilities = [
        compute_crossing_probability(curve, *STEP_CASES[case][1:]) for case, curve in build_curves(name).items()
    ]
    assert 0 < max(probabilities) <= DELTA


def test_tuned_mixture_attains_most_of_delta():
    assert compute_crossing_probability(build_curves("tuned-mixture")["fair range"], 1, 1) > 0.7 * DELTA


@parametrize_methods
def test_curve_is_monotone_and_estimates_match_proved_thresholds(name):
    variances = [F(0), F(1, 1000), F(3), F(57), F(10**4), F(10**7)]
    for curve in build_curves(name).values():
        thresholds = [curve.compute_threshold(variance) for variance in variances]
        assert thresholds == sorted(thresholds)
        assert curve.estimate_thresholds(np.array(variances, dtype=float)) == pytest.approx(
            np.array(thresholds, dtype=float), 1e-5
        )
        assert curve.is_upper_bound(thresholds[3], variances[3])
        assert not curve.is_upper_bound(thresholds[3] * F(9999, 10000), variances[3])


@parametrize_methods
def test_forged_tuning_is_rejected_or_valid(name):
    case, tuning = next(iter(compute_tunings(name).items()))
    step, decrement, increment = STEP_CASES[case]
    for key, value in tuning.items():
        for factor in (F(-1), F(0), F(1, 30), F(30)):
            forged = tuple(factor * entry for entry in value) if isinstance(value, tuple) else factor * value
            try:
                curve = restore_curve(METHODS[name], build_process(step), DELTA, {**tuning, key: forged})
            except (VerificationError, NotApplicableError):
                continue
            assert compute_crossing_probability(curve, decrement, increment, step_count=300) <= DELTA
    with pytest.raises(VerificationError):
        restore_curve(METHODS[name], build_process(step), DELTA, {})


@pytest.mark.parametrize("name", sorted(set(METHODS) - {"budget-table", "hajek-renyi"}))
def test_method_rejects_unconstrained_increments(name):
    with pytest.raises(NotApplicableError) as error:
        process = build_process(Step())
        restore_curve(
            METHODS[name], process, DELTA, METHODS[name].build_implementation(process).tune_parameters(DELTA, FOCUS)
        ).compute_threshold(F(1))
    assert error.value.code in {"range", "distribution"}


@parametrize_methods
def test_derivation_renders(name):
    for case, curve in build_curves(name).items():
        boundary = Boundary(build_process(STEP_CASES[case][0]), "variance", (("upper", curve),))
        for variance in (F(1), F(50), F(10**4)):
            pages = [render_derivation_html(part) for part in boundary.derive_threshold(variance)]
            assert pages
            assert all('class="step"' in page for page in pages)
