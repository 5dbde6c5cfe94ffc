"""A margin of error for a mean."""

from typing import Literal

from tailcert.model.base import Rational
from tailcert.model.guarantees.base import BoundaryRow, Guarantee, MeanGuarantee
from tailcert.model.guarantees.interval import restrict_to_interval


class MarginGuarantee(MeanGuarantee):
    """A radius around the sample mean that contains the true mean, fixed before the data."""

    kind: Literal["margin"]
    epsilon: Rational | None = None  # None if the horizon is unlimited
    holds_from: int | None = None
    boundary: tuple[BoundaryRow, ...] = ()
    indexed_by: Literal["steps"] | None = None

    def restrict_to_evaluated(self) -> Guarantee:
        return restrict_to_interval(self)
