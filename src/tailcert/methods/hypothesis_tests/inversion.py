"""A p-value from a family of tests, one for each significance level."""

from bisect import bisect_left
from collections.abc import Callable
from fractions import Fraction
from itertools import takewhile

from tailcert.numerics.exact import round_down

# Whether the test at a level rejects. Under the null, that has at most the level as its probability.
RejectionPredicate = Callable[[Fraction], bool]

_SCAN_FACTORS = tuple(Fraction(mantissa, 10**exponent) for exponent in range(1, 5) for mantissa in (5, 2, 1))


def invert_nested_tests(is_rejected: RejectionPredicate, digits: int, decades: int) -> Fraction:
    """Return the least rejecting level with `digits` digits, from 10^-`decades` to 1.

    A rejection at one level must imply rejection at all larger ones, apart from conservative rounding.
    """
    min_mantissa = 10 ** (digits - 1)

    def compute_level(index: int) -> Fraction:
        decade, offset = divmod(index, 9 * min_mantissa)
        return Fraction(min_mantissa + offset, min_mantissa * 10 ** (decades - decade))

    indices = range(9 * min_mantissa * decades)
    return compute_level(bisect_left(indices, True, key=lambda index: is_rejected(compute_level(index))))


def invert_unnested_tests(is_rejected: RejectionPredicate, delta: Fraction, *, is_met: bool) -> Fraction:
    """Test fixed levels in decreasing order until one does not reject. `is_met` is the result at `delta`.

    A p-value of at most t <= `delta` implies rejection at one fixed level <= t. One of at most `delta` + t
    implies that, or rejection at `delta`. So it is valid even if the test statistic depends on the level.
    """
    if is_met:
        return min(takewhile(is_rejected, (round_down(delta * factor) for factor in _SCAN_FACTORS)), default=delta)
    return delta + min(takewhile(is_rejected, _SCAN_FACTORS), default=Fraction(1))
