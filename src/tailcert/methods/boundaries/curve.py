"""The interface that a time-uniform boundary method implements."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, Generic, Literal, TypeVar

import numpy as np
from pydantic import AfterValidator

from tailcert.errors import NotApplicableError
from tailcert.methods.registry import Method, Parameters
from tailcert.model.base import Rational, Tuning
from tailcert.model.explanation import Derivation
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.exact import format_number, round_up

IndexVariable = Literal["variance", "squares"]
ParametersT = TypeVar("ParametersT", bound=Parameters)

HOWARD_2021 = (
    "Howard, Ramdas, McAuliffe and Sekhon (2021), Time-uniform, nonparametric, nonasymptotic confidence sequences"
)
MAX_PARAMETER = 10**200
_MAX_ATTEMPTS = 18


def _check_range(value: Fraction, offset: int) -> Fraction:
    """Return `value` if it exceeds `offset` and is within the range of floats."""
    if not offset + Fraction(1, MAX_PARAMETER) < value < MAX_PARAMETER:
        raise ValueError(f"must be above {offset} and below 1e200")
    return value


PositiveParameter = Annotated[Rational, AfterValidator(lambda value: _check_range(value, 0))]
ParameterAboveOne = Annotated[Rational, AfterValidator(lambda value: _check_range(value, 1))]


@dataclass(frozen=True)
class Focus:
    """The interval of V over which a boundary is tuned, weighted uniformly in ln V."""

    low: Fraction
    high: Fraction
    max_tabulated: Fraction = Fraction(0)  # the curve must also be computable up to this V

    @property
    def log_width(self) -> float:
        return math.log(self.high / self.low)

    def compute_grid(self, count: int) -> FloatArray:
        """Return the midpoints of `count` equal subintervals of ln V."""
        return float(self.low) * np.exp(self.log_width * (np.arange(count) + 0.5) / count)

    def compute_mean_log(self, estimate: Callable[[FloatArray], FloatArray], count: int = 12) -> float:
        """Return the mean logarithm of `estimate` over `count` grid points."""
        mean = float(np.log(np.maximum(estimate(self.compute_grid(count)), 1e-300)).mean())
        return math.inf if math.isnan(mean) else mean


class Curve(ABC):
    """A non-decreasing function u, such that S ever exceeds u(V) with probability at most δ."""

    @abstractmethod
    def estimate_thresholds(self, variances: FloatArray) -> FloatArray:
        """Return u(`variances`) in floats, for searches and plots."""

    @abstractmethod
    def is_upper_bound(self, threshold: Fraction, variance: Fraction) -> bool:
        """Return whether u(`variance`) <= `threshold` is proved, without a search."""

    @abstractmethod
    def derive_threshold(self, threshold: Fraction, variance: Fraction) -> tuple[Derivation, ...]:
        """Return the proof of the curve, and of u(`variance`) <= `threshold`."""

    def compute_threshold(self, variance: Fraction) -> Fraction:
        """Return a short decimal that is proved to be at least u(`variance`)."""
        estimate = float(self.estimate_thresholds(np.array([float(variance)]))[0])
        for attempt in range(_MAX_ATTEMPTS if math.isfinite(estimate) else 0):
            threshold = round_up(estimate * (1 + 5.0**attempt * 1e-12))
            if self.is_upper_bound(threshold, variance):
                return threshold
        message = f"ball arithmetic cannot verify the threshold at V = {format_number(variance)}"
        raise NotApplicableError(message, "precision")


@dataclass(frozen=True)
class BoundaryFamily(ABC, Generic[ParametersT]):
    """The curves of one method for `process`, whose side is `upper`, or `both` if the method is two-sided."""

    process: SumProcess

    @abstractmethod
    def tune_parameters(self, delta: Fraction, focus: Focus) -> Tuning:
        """Search for the parameters of the lowest curve over `focus` at error probability `delta`."""

    @abstractmethod
    def build_curve(self, delta: Fraction, parameters: ParametersT) -> Curve:
        """Return a curve that is valid at `delta` for any `parameters`, or raise `VerificationError`."""


BoundaryMethod = Method[SumProcess, BoundaryFamily[Any]]


def restore_curve(method: BoundaryMethod, process: SumProcess, delta: Fraction, tuning: Tuning) -> Curve:
    """Return the curve of `method` for `process` at `delta`, from a `tuning` that may be forged."""
    parameters = method.parameter_type.parse_tuning(tuning, method.name)
    return method.build_implementation(process).build_curve(delta, parameters)
