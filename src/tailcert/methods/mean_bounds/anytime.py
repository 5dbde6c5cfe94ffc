"""A radius for every sample size at once: a growing boundary for the sum of the errors, divided by k."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from tailcert.errors import NotApplicableError, VerificationError
from tailcert.methods.boundaries.boundary import Boundary
from tailcert.methods.boundaries.registry import BOUNDARY_METHODS
from tailcert.methods.boundaries.selection import BoundarySelection, select_boundary
from tailcert.methods.mean_bounds.error_sums import build_error_step
from tailcert.methods.mean_bounds.requirements import has_infinite_class, require_replacement
from tailcert.methods.mean_bounds.union import build_union_derivation, count_means
from tailcert.methods.registry import Trait
from tailcert.model.explanation import Derivation
from tailcert.model.guarantees.base import Guarantee, Proof
from tailcert.model.sample import Sample
from tailcert.model.sum_process import Block, SumProcess, VarianceProcess
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.exact import round_to_rational, round_up

# A radius is fixed before the data, so its variance process cannot depend on the observations.
_FIXED_METHODS = tuple(method for method in BOUNDARY_METHODS if Trait.SELF_NORMALISED not in method.traits)
METHODS = tuple(method.info for method in _FIXED_METHODS)


def _build_unlimited_process(sample: Sample) -> tuple[SumProcess, Fraction]:
    """Return the sum process of the errors of `sample`, and the variance bound of one step."""
    require_replacement(sample)
    if has_infinite_class(sample):
        raise NotApplicableError("an infinite class requires one look, but `horizon` is unlimited", "looks")
    step = build_error_step(sample.observation)
    step_variance = step.variance
    if not step_variance:
        raise NotApplicableError("requires a positive, finite `range`, `variance` or proxy", "variance")
    variance_process = VarianceProcess(
        text="a bound on the variance of one observation",
        max_amount=step_variance,
        min_positive_amount=step_variance,
        is_constant=True,
        proxy_ratio=step.sub_gaussian and step.sub_gaussian / step_variance,
        width_ratio=step.width and step.width**2 / step_variance,
    )
    blocks = (Block(None, replace(step, variance_process=variance_process)),)
    return SumProcess(blocks, side=sample.side, quantity="mean"), step_variance


def select_radius_curve(
    sample: Sample, delta: Fraction, focus: tuple[Fraction, Fraction], method: str
) -> BoundarySelection:
    """Select a boundary for `focus`. A proof's δ covers all means; a candidate's value is its mean radius."""
    process, step_variance = _build_unlimited_process(sample)
    count = count_means(sample)
    variance_focus = (focus[0] * step_variance, focus[1] * step_variance)
    choice = select_boundary(process, delta / count, variance_focus, method, _FIXED_METHODS)
    midpoint = float(focus[0] * focus[1]) ** 0.5
    candidates = (
        entry.model_copy(update={"value": entry.value and round_to_rational(float(entry.value) / midpoint, 6)})
        for entry in choice.candidates
    )
    return BoundarySelection(choice.method, _scale_deltas(choice.proofs, Fraction(count)), tuple(candidates))


def _scale_deltas(proofs: Sequence[Proof], factor: Fraction) -> tuple[Proof, ...]:
    return tuple(proof.model_copy(update={"delta": proof.delta * factor}) for proof in proofs)


@dataclass(frozen=True)
class RadiusCurve:
    sample: Sample
    boundary: Boundary
    step_variance: Fraction

    @classmethod
    def from_proofs(cls, sample: Sample, proofs: Sequence[Proof]) -> "RadiusCurve":
        process, step_variance = _build_unlimited_process(sample)
        boundary = Boundary.from_proofs(process, _scale_deltas(proofs, Fraction(1, count_means(sample))))
        if boundary.indexed_by != "variance":
            raise VerificationError(f"the boundary is indexed by `{boundary.indexed_by}`, not by `variance`")
        return cls(sample, boundary, step_variance)

    def compute_radius(self, step: int) -> Fraction:
        return round_up(self.boundary.compute_threshold(step * self.step_variance) / step)

    def covers(self, radius: Fraction, step: int) -> bool:
        return self.boundary.is_upper_bound(radius * step, step * self.step_variance)

    def estimate_radii(self, steps: FloatArray) -> FloatArray:
        return self.boundary.estimate_thresholds(steps * float(self.step_variance)) / steps

    def build_derivations(self, guarantee: Guarantee, step: int, radius: Fraction) -> tuple[Derivation, ...]:
        count = count_means(self.sample)
        proofs = _scale_deltas(guarantee.proofs, Fraction(1, count))
        reduction_values = {"sample": self.sample, "step_variance": self.step_variance, "k": step, "radius": radius}
        conclusion_values = {
            "guarantee": guarantee.model_copy(update={"proofs": proofs, "delta": guarantee.delta / count}),
            "step_variance": None,
            "is_symmetric": len(self.boundary.curves) < len(proofs),
        }
        return (
            Derivation("margins/anytime", values=reduction_values),
            *self.boundary.derive_threshold(step * self.step_variance, radius * step),
            Derivation("boundary-conclusion", values=conclusion_values),
            *([build_union_derivation(self.sample, guarantee.delta / count)] if count > 1 else []),
        )
