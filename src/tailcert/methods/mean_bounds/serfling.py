"""Serfling's inequality, for bounded values that are drawn without replacement."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from tailcert.methods.mean_bounds.closed_form import ClosedFormMeanBound
from tailcert.methods.mean_bounds.requirements import get_population_size, is_without_replacement
from tailcert.methods.registry import Parameters, Trait
from tailcert.methods.tail_bounds.inequality import MeanInequality, TailBound
from tailcert.model.explanation import MethodInfo
from tailcert.model.sample import Sample
from tailcert.numerics.balls import ProvedValue, to_ball

METHOD = MethodInfo(
    name="serfling",
    display_name="Serfling's inequality",
    hypotheses="n of N values in a range of length w, drawn without replacement.",
    statement="P(μ - sample mean > ε) ≤ exp(-2nε² / (ρw²)), with ρ = min(1 - (n - 1)/N, (1 - n/N)(1 + 1/n))",
    citation="Serfling (1974), Probability inequalities for the sum in sampling without replacement;"
    " Bardenet and Maillard (2015), Concentration inequalities for sampling without replacement",
)


def compute_correction(size: int, population: int) -> Fraction:
    """Return ρ. Its second form is the first one, applied to the unsampled items."""
    return min(1 - Fraction(size - 1, population), (1 - Fraction(size, population)) * (1 + Fraction(1, size)))


def compute_serfling_bound(size: int, population: int, radius: Fraction) -> ProvedValue:
    """Return the bound at `radius` for values in [0, 1]. It decreases with `size`."""
    if size >= population:
        return Fraction(0)
    return to_ball(-2 * size * radius**2 / compute_correction(size, population)).exp()


class _Serfling(ClosedFormMeanBound[Parameters]):
    def compute_bound(self, level: Fraction, parameters: Parameters) -> ProvedValue:
        return compute_serfling_bound(self.size, get_population_size(self.sample), level / self.width)

    def get_template_context(self, level: Fraction, parameters: Parameters) -> Mapping[str, object]:
        return {"rho": compute_correction(self.size, get_population_size(self.sample))}


def _build_bound(sample: Sample) -> TailBound[Any]:
    get_population_size(sample)
    return _Serfling(METHOD, sample)


SERFLING = MeanInequality(
    METHOD, _build_bound, frozenset({Trait.WITHOUT_REPLACEMENT}), is_candidate=is_without_replacement
)
