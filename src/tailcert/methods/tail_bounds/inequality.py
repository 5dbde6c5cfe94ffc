"""The interface of a tail bound. Inversion, selection and verification are shared by all of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Generic, TypeAlias, TypeVar, cast

from tailcert.methods.registry import Method, Parameters
from tailcert.model.explanation import Derivation
from tailcert.model.sample import Sample
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.balls import ProvedValue, estimate_log

SettingT = TypeVar("SettingT", SumProcess, Sample)
ParametersT = TypeVar("ParametersT", bound=Parameters)


class TailBound(ABC, Generic[ParametersT]):
    """An inequality applied to one setting: a bound on the probability of strictly exceeding a level >= 0.

    Each method may raise `NotApplicableError` at a work limit.
    """

    def optimize_parameters(self, level: Fraction) -> ParametersT:
        """Return the best parameters for `level`, as short rationals. Override it if there are any."""
        return cast(ParametersT, Parameters())

    @abstractmethod
    def compute_bound(self, level: Fraction, parameters: ParametersT) -> ProvedValue:
        """Return a proved bound at `level`, which may exceed 1, without a search.

        `parameters` may be forged: the bound must hold for every value, or raise `VerificationError`.
        """

    @abstractmethod
    def build_derivations(self, level: Fraction, parameters: ParametersT) -> tuple[Derivation, ...]:
        """Return the proof steps from the assumptions to the bound for `level` and `parameters`."""

    def estimate_log_bound(self, level: float) -> float:
        """Estimate the logarithm of the tuned bound at `level`. Override it where floats are much faster."""
        exact_level = Fraction(level)
        return estimate_log(self.compute_bound(exact_level, self.optimize_parameters(exact_level)))

    def compute_min_level(self, delta: Fraction) -> Fraction | None:
        """Return the minimum level whose bound is at most `delta`, or `None` to use the root finder."""
        return None

    def reduce_resolution(self, coarseness: Fraction) -> "TailBound[ParametersT]":
        """Return a bound that may be cheaper, for a cell of means `coarseness` times the minimum width."""
        return self


# `build_implementation` receives the side `upper`, or `both` with `Trait.TWO_SIDED`. A lower side is negated.
Inequality: TypeAlias = Method[SettingT, TailBound[Any]]


@dataclass(frozen=True)
class SampleSize:
    horizon: int
    holds_from: int | None = None  # every size from this one satisfies the guarantee


HorizonSolver = Callable[[Sample, Fraction, Fraction], SampleSize]  # of the sample, the level and δ


@dataclass(frozen=True)
class MeanInequality(Method[Sample, TailBound[Any]]):
    is_candidate: Callable[[Sample], bool] = lambda sample: True  # whether it is ranked without being named
    solve_horizon: HorizonSolver | None = None  # for a bound that is not monotone in the horizon
