"""A confidence interval whose method is selected before the data."""

from typing import Literal

from tailcert.model.guarantees.base import Guarantee, MeanGuarantee


class IntervalGuarantee(MeanGuarantee):
    """A confidence interval for a mean, whose method and parameters are selected before the data."""

    kind: Literal["interval"]
    indexed_by: Literal["steps"] | None = None

    def restrict_to_evaluated(self) -> Guarantee:
        return restrict_to_interval(self)


def restrict_to_interval(guarantee: MeanGuarantee) -> MeanGuarantee:
    """Where `guarantee` selects an interval, its radii and widths served only for planning."""
    if guarantee.interval is None:
        return guarantee
    return IntervalGuarantee(
        kind="interval",
        side=guarantee.side,
        delta=guarantee.delta,
        horizon=guarantee.horizon,
        method=guarantee.interval.method,
        proofs=(),
        ranked_by="width",
        interval=guarantee.interval,
    )
