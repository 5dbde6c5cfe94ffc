"""A fractional bound on an integer must not shift the list of its values."""

from fractions import Fraction as F

import pytest

from tailcert.expressions.interval_arithmetic import RationalInterval
from tailcert.validation.variables.domains import build_interval_domain
from tests.validation.specs import COIN, build_step


def test_integers_between_loose_ends_are_listed():
    assert build_interval_domain(RationalInterval(F(-1, 4), F(5, 2)), is_integer=True).values == (0, 1, 2)


@pytest.mark.parametrize("horizon", [4, 6, 8])
def test_integer_weight_reaches_its_largest_value(horizon):
    count = "past_sum(Y / 2 > 0)"
    rule = f"k - 1 - {count} + {count} * ({count} - 1)"
    step = build_step("R * (Y - 0.1)", f"{COIN}; R: {{rule: '{rule}'}}", f"horizon: {horizon}; delta: 0.05")
    # After a run of ones, the count is horizon - 1.
    weight = (horizon - 1) * (horizon - 2)
    assert step.range.high >= weight * F(9, 10)
    assert step.variance >= weight**2 * F(9, 100)
