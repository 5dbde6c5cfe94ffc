"""Hinge moments of counts, against sums over the whole support, and at sizes where only limits are known."""

from fractions import Fraction as F
from math import comb

import mpmath
import pytest

from tailcert.methods.tail_bounds.counts import CountVariable
from tailcert.numerics.balls import estimate_log, to_ball


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("probability", [F(1, 50), F(1, 2), F(49, 50)])
@pytest.mark.parametrize("knot", [F(-3), F(0), F(7, 3), F(20), F(79, 2), F(41)])
def test_hinge_moment_matches_direct_sum(power, probability, knot):
    masses = [comb(40, k) * probability**k * (1 - probability) ** (40 - k) for k in range(41)]
    expected = sum(mass * max(k - knot, 0) ** power for k, mass in enumerate(masses))
    assert CountVariable(40 * probability, 40).compute_hinge_moment(power, knot).overlaps(to_ball(F(expected)))


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize(
    "count",
    [CountVariable(F(1, 10**6)), CountVariable(F(30)), CountVariable(F(998), 1000), CountVariable(F(10**8), 10**9)],
)
@pytest.mark.parametrize("deviations", [F(1, 2), F(13, 10)])
def test_optimized_knot_is_local_minimum(power, count, deviations):
    target = count.mean + deviations * F(float(count.variance) ** 0.5)
    knot, estimate = count.optimize_knot(power, target)

    def compute_log_bound(candidate_knot):
        return estimate_log(
            count.compute_hinge_moment(power, candidate_knot) / to_ball(target - candidate_knot) ** power
        )

    assert estimate == pytest.approx(compute_log_bound(knot), abs=1e-9)
    for factor in (F(99, 100), F(101, 100)):
        assert compute_log_bound(target - (target - knot) * factor) >= estimate - 1e-9


def test_large_binomial_matches_normal_limit():
    # For the first power, the best ratio at the level E(Z | Z > z) is P(Z > z).
    tail = mpmath.ncdf(-30)
    target = F(10**12, 2) + F(float(mpmath.npdf(30) / tail)) * 500_000
    count = CountVariable(F(10**12, 2), 10**12)
    knot, _ = count.optimize_knot(1, target)
    assert float(count.compute_hinge_moment(1, knot) / to_ball(target - knot)) == pytest.approx(
        float(tail), rel=1e-4, abs=0
    )
