"""A non-decreasing boundary is at least the lower bound on a constant threshold at the focus's low end."""

from fractions import Fraction

from tailcert.errors import VerificationError
from tailcert.methods.boundaries.boundary import Boundary
from tailcert.methods.boundaries.curve import PositiveParameter
from tailcert.methods.boundaries.tabulation import stop_at_variance
from tailcert.methods.lower_bounds.search import derive_lower_bound, find_lower_bound
from tailcert.methods.registry import Parameters
from tailcert.model.explanation import Derivation
from tailcert.model.guarantees.base import LowerBound
from tailcert.model.guarantees.boundary import BoundaryGuarantee
from tailcert.model.guarantees.threshold import ThresholdGuarantee
from tailcert.model.sum_process import SumProcess

# Over a wider focus, a lower bound at its low end would say little about the geometric mean.
_MAX_FOCUS_RATIO = 4


class _Parameters(Parameters):
    aim: PositiveParameter  # the threshold for which the adversarial process was constructed


def _build_threshold_guarantee(
    guarantee: BoundaryGuarantee, process: SumProcess, threshold: Fraction, lower_bound: LowerBound | None
) -> ThresholdGuarantee:
    fields = {name: getattr(guarantee, name) for name in ("side", "delta", "method", "proofs", "ranked_by")}
    horizon = process.horizon or "unlimited"
    return ThresholdGuarantee(kind="threshold", threshold=threshold, horizon=horizon, floor=lower_bound, **fields)


def find_boundary_lower_bound(
    guarantee: BoundaryGuarantee, boundary: Boundary, focus: tuple[Fraction, Fraction]
) -> LowerBound | None:
    """Return a lower bound for `guarantee` and its `boundary`, if `focus` is narrow."""
    low, high = focus
    stopped = stop_at_variance(boundary.process, low)
    if stopped is None or boundary.indexed_by != "variance" or high > _MAX_FOCUS_RATIO * low:
        return None
    if not (threshold := boundary.compute_threshold(low)):
        return None
    lower_bound = find_lower_bound(stopped, _build_threshold_guarantee(guarantee, stopped, threshold, None), low)
    return lower_bound and lower_bound.model_copy(update={"tuning": {"aim": threshold}})


def prove_boundary_lower_bound(
    process: SumProcess, guarantee: BoundaryGuarantee, variance: Fraction
) -> tuple[Derivation, ...]:
    """Verify and derive `guarantee.floor` for `process` stopped at V = `variance`."""
    lower_bound, stopped = guarantee.floor, stop_at_variance(process, variance)
    if lower_bound is None:
        return ()
    if stopped is None or guarantee.indexed_by == "squares":
        raise VerificationError("the record has a `floor`, but none exists at the low end of `focus`")
    threshold = _Parameters.parse_tuning(lower_bound.tuning, lower_bound.method).aim
    lower_bound = lower_bound.model_copy(update={"tuning": {}})
    return derive_lower_bound(stopped, _build_threshold_guarantee(guarantee, stopped, threshold, lower_bound), variance)
