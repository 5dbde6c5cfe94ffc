"""A constant limit on a sum, a value or a function."""

from typing import Literal

from tailcert.model.base import Rational
from tailcert.model.guarantees.base import Guarantee


class ThresholdGuarantee(Guarantee):
    """A constant limit on a sum, a value or a function."""

    kind: Literal["threshold"]
    threshold: Rational
