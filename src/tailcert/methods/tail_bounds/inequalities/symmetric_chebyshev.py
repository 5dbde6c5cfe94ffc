"""Half of Chebyshev's bound, for one side of a single symmetric step."""

from dataclasses import dataclass
from fractions import Fraction

from tailcert.errors import NotApplicableError
from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.methods.tail_bounds.closed_form import ClosedFormBound
from tailcert.methods.tail_bounds.requirements import compute_total_variance
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.exact import round_sqrt_up, round_up

METHOD = MethodInfo(
    name="symmetric-chebyshev",
    display_name="Symmetric Chebyshev inequality",
    hypotheses="One random variable, symmetric about zero, with variance at most v.",
    statement="P(S > x) ≤ min(1, v / x²) / 2",
    citation="Chebyshev (1867)",
)


@dataclass(frozen=True)
class _SymmetricChebyshev(ClosedFormBound[Parameters]):
    variance: Fraction

    def compute_bound(self, level: Fraction, parameters: Parameters) -> Fraction:
        return self.variance / max(level**2, self.variance) / 2

    def compute_min_level(self, delta: Fraction) -> Fraction:
        return round_up(round_sqrt_up(self.variance / (2 * delta))) if 2 * delta < 1 else Fraction(0)

    def get_template_context(self, level: Fraction, parameters: Parameters) -> dict[str, object]:
        return {"v": self.variance}


def _build_tail(process: SumProcess) -> _SymmetricChebyshev:
    if process.horizon != 1 or not process.blocks[0].step.symmetric:
        actual = (
            "`symmetric` is not stated" if process.horizon == 1 else f"`horizon` is {process.horizon or 'unlimited'}"
        )
        raise NotApplicableError(f"requires a single symmetric value, but {actual}", "distribution")
    return _SymmetricChebyshev(METHOD, process, compute_total_variance(process))


SYMMETRIC_CHEBYSHEV = Method(METHOD, _build_tail, frozenset({Trait.NEEDS_SYMMETRY}))
