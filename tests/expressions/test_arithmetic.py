import random
from fractions import Fraction as F

import pytest

from tailcert.expressions.arithmetic import TooLargeError, UndefinedError, apply_exactly


def test_apply_exactly_reports_irrational_undefined_and_oversized_results():
    assert apply_exactly("sqrt", [F(2)]) is None
    with pytest.raises(UndefinedError):
        apply_exactly("^", [F(0), F(-1)])
    with pytest.raises(TooLargeError):
        apply_exactly("^", [F(3, 2), F(10**9)])


def test_integer_roots_are_exact():
    rng = random.Random(1)
    for _ in range(300):
        root, degree = rng.randrange(2, 10 ** rng.randrange(1, 30)), rng.randrange(2, 12)
        assert apply_exactly("^", [F(root**degree), F(1, degree)]) == root
        assert apply_exactly("^", [F(root**degree + 1), F(1, degree)]) is None
