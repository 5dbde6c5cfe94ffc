"""A time-uniform limit on a sum."""

from typing import Literal

from tailcert.model.guarantees.base import BoundaryRow, Guarantee


class BoundaryGuarantee(Guarantee):
    """A limit on a sum that grows with its variance process and holds for all time."""

    kind: Literal["boundary"]
    boundary: tuple[BoundaryRow, ...]
    indexed_by: Literal["variance", "squares", "steps"]
