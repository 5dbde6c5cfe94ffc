"""A finite mixture of exponential supermartingales, whose rates and weights are tuned to the focus."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np
from flint import arb

from tailcert.errors import NotApplicableError, VerificationError
from tailcert.methods.boundaries.cumulant_bounds import CumulantBound, build_symmetric_bound, select_cumulant_bounds
from tailcert.methods.boundaries.curve import MAX_PARAMETER, BoundaryFamily, BoundaryMethod, Focus
from tailcert.methods.boundaries.mixture import Mixture
from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.methods.tail_bounds.closed_form import compute_log_inverse
from tailcert.methods.tail_bounds.cumulants import Cumulant
from tailcert.model.base import Rational, Tuning
from tailcert.model.explanation import MethodInfo
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.balls import to_ball
from tailcert.numerics.exact import round_down
from tailcert.numerics.search import find_minimum

INFO = MethodInfo(
    name="tuned-mixture",
    display_name="Optimised discrete mixture",
    hypotheses="Increments that are bounded above, sub-Gaussian, or of known conditional distribution.",
    statement="Uniformly in time, Σ wⱼ exp(λⱼS - ψ(λⱼ)V) < 1/δ",
    citation="The method of mixtures: Ville (1939); Robbins (1970)",
)
SELF_NORMALISED_INFO = MethodInfo(
    name="self-normalised",
    display_name="Self-normalised mixture",
    hypotheses="Conditionally symmetric increments. No boundedness or moment condition is required.",
    statement="Uniformly in time, Σ wⱼ exp(λⱼS - λⱼ²Q/2) < 1/δ, where Q is the quadratic variation",
    citation="de la Peña (1999), A general class of exponential inequalities for martingales and ratios",
    aliases=("self-normalized",),
)

_MAX_FOCUS_RATE_COUNT = 24
_MAX_RATE_COUNT = 200
_ITERATION_COUNT = 60
_MAX_LOG_COST = 1e4
# A small weight goes to rates for V outside the focus, so that the curve grows slowly there.
_OUTSIDE_FACTORS = 7.0 ** np.array([-2, -1, *range(1, 11)])
_OUTSIDE_WEIGHTS = 0.008 / np.log(_OUTSIDE_FACTORS) ** 2 * math.log(7) ** 2 / 2


@dataclass(frozen=True)
class _TunedMixture(Mixture):
    bounds: tuple[CumulantBound, ...]
    rates: tuple[Fraction, ...]
    weights: tuple[Fraction, ...]

    @cached_property
    def psi_values(self) -> list[arb]:
        return [_build_minimum(self.bounds)(to_ball(rate)) for rate in self.rates]

    @cached_property
    def _float_mixture(self) -> "_FloatMixture":
        rows = self.rates, self.psi_values, self.weights
        return _FloatMixture(*(np.array(row, dtype=float) for row in rows))

    def compute_log_mixture(self, total: Fraction, variance: Fraction) -> arb:
        terms = zip(self.rates, self.psi_values, self.weights, strict=True)
        # Log-sum-exp of exact lower endpoints stays finite however far `total` is from the curve.
        log_terms = [
            (to_ball(weight).log() + to_ball(rate) * to_ball(total) - psi * to_ball(variance)).lower()
            for rate, psi, weight in terms
        ]
        max_log_term = max(log_terms)
        return max_log_term + sum(((log_term - max_log_term).exp() for log_term in log_terms), arb(0)).log()

    def estimate_log_mixture(self, totals: FloatArray, variances: FloatArray) -> FloatArray:
        log_terms = self._float_mixture.compute_log_terms(totals, variances)
        return np.asarray(np.logaddexp.reduce(log_terms, axis=1))

    def compute_initial_guess(self, variances: FloatArray) -> FloatArray:
        return self._float_mixture.compute_lower_envelope(self.log_inverse_delta, variances)

    def get_template_context(self) -> Mapping[str, object]:
        return {"cumulant_bounds": self.bounds, "rates": self.rates, "weights": self.weights}


@dataclass(frozen=True)
class _FloatMixture:
    """The mixture in floats. Alone, each of its terms reaches 1/δ along a straight line."""

    rates: FloatArray
    psi_values: FloatArray
    weights: FloatArray

    def compute_log_terms(self, totals: FloatArray, variances: FloatArray) -> FloatArray:
        return np.log(self.weights) + np.outer(totals, self.rates) - np.outer(variances, self.psi_values)

    def compute_lower_envelope(self, log_target: float, variances: FloatArray) -> FloatArray:
        thresholds = (log_target - np.log(self.weights) + np.outer(variances, self.psi_values)) / self.rates
        return np.asarray(thresholds.min(axis=1))


def _build_minimum(bounds: tuple[CumulantBound, ...]) -> Cumulant:
    def compute_psi(rate: arb) -> arb:
        values = [value for bound in bounds if (value := bound.psi(rate)).is_finite()]
        return reduce(arb.min, values) if values else arb("inf")

    return compute_psi


def _find_best_rate(psi: Cumulant, log_target: float, variance: float, low: float, high: float) -> Fraction:
    """Return the rate whose line is lowest at `variance`, with a logarithm between `low` and `high`."""

    def compute_cost(log_rate: float) -> float:
        log_numerator = float((log_target + psi(arb(math.exp(log_rate))).upper() * variance).log())
        # Where ψ is infinite the cost still increases, which steers the search to smaller rates.
        return log_numerator - log_rate if log_numerator < _MAX_LOG_COST else _MAX_LOG_COST + log_rate

    log_rate = find_minimum(compute_cost, low, high, tolerance=0.005 / (high - low))
    return round_down(math.exp(log_rate), digits=4)


def _find_best_rates(psi: Cumulant, log_target: float, variances: FloatArray) -> list[Fraction]:
    """Return one rate for each of the increasing `variances`, bracketed by the rate for the next."""
    log_guess = math.log(log_target / variances[-1]) / 2
    rates = [_find_best_rate(psi, log_target, float(variances[-1]), log_guess - 40, log_guess + 40)]
    for larger, variance in pairwise(variances[::-1]):
        low = math.log(rates[-1])
        rates.append(_find_best_rate(psi, log_target, float(variance), low, low + math.log(larger / variance)))
    return rates[::-1]


def _optimize_weights(
    mixture: _FloatMixture, focus_slice: slice, log_target: float, variances: FloatArray
) -> FloatArray:
    """Update the weights in `focus_slice` multiplicatively, to minimise the mean log threshold."""
    weights, totals = mixture.weights, mixture.compute_lower_envelope(log_target, variances)
    focus_weight = weights[focus_slice].sum()
    for _ in range(_ITERATION_COUNT):
        log_terms = mixture.compute_log_terms(totals, variances)
        log_sum = np.logaddexp.reduce(log_terms, axis=1)
        posterior = np.exp(log_terms - log_sum[:, None])
        slopes = (posterior * mixture.rates).sum(axis=1)
        totals = totals - (log_sum - log_target) / slopes
        gains = (posterior[:, focus_slice] / (slopes * totals)[:, None]).sum(axis=0) + 1e-300
        weights[focus_slice] = np.maximum(focus_weight * gains / gains.sum(), 1e-6)
    return weights / float(weights.sum())


class _Parameters(Parameters):
    rates: tuple[Rational, ...]
    weights: tuple[Rational, ...]


@dataclass(frozen=True)
class _MixtureFamily(BoundaryFamily[_Parameters]):
    info: MethodInfo
    bounds: tuple[CumulantBound, ...]

    def tune_parameters(self, delta: Fraction, focus: Focus) -> Tuning:
        psi, log_target = _build_minimum(self.bounds), float(compute_log_inverse(delta))
        # One rate suits an interval of ln V whose width scales as 1/√ln(1/δ), and the intervals split δ.
        scaled_width = focus.log_width * math.sqrt(log_target + 1)
        count = min(max(math.ceil(scaled_width / 2.2), 1), _MAX_FOCUS_RATE_COUNT)
        below, above = float(focus.low) * _OUTSIDE_FACTORS[:2], float(focus.high) * _OUTSIDE_FACTORS[2:]
        variances = np.concatenate((below, focus.compute_grid(count), above))
        focus_slice = slice(len(below), len(below) + count)
        weights = np.insert(_OUTSIDE_WEIGHTS, len(below), np.full(count, (1 - _OUTSIDE_WEIGHTS.sum()) / count))
        rates = _find_best_rates(psi, log_target + math.log1p(scaled_width / 4), variances)
        psi_values = np.array([float(psi(to_ball(rate))) for rate in rates])
        mixture = _FloatMixture(np.array(rates, dtype=float), psi_values, weights)
        if not np.isfinite(mixture.psi_values).all():
            raise NotApplicableError("`focus` is too far from the scale of the increments", "precision")
        grid = np.geomspace(float(focus.low), float(focus.high), count + 3)
        weights = _optimize_weights(mixture, focus_slice, log_target, grid)
        return {"rates": tuple(rates), "weights": tuple(round_down(weight * (1 - 1e-9), 3) for weight in weights)}

    def build_curve(self, delta: Fraction, parameters: _Parameters) -> Mixture:
        rates, weights = parameters.rates, parameters.weights
        if not 0 < len(rates) == len(weights) <= _MAX_RATE_COUNT or min(*rates, *weights) <= 0:
            raise VerificationError(f"`rates` and `weights` must be 1 to {_MAX_RATE_COUNT} positive pairs")
        if sum(weights) > 1 or max(rates) > MAX_PARAMETER:
            raise VerificationError("`weights` sum to more than 1, or one of `rates` exceeds 1e200")
        return _TunedMixture(self.info, delta, self.bounds, rates, weights)


TUNED_MIXTURE: BoundaryMethod = Method(
    INFO, lambda process: _MixtureFamily(process, INFO, select_cumulant_bounds(process)), frozenset(), _Parameters
)
SELF_NORMALISED: BoundaryMethod = Method(
    SELF_NORMALISED_INFO,
    lambda process: _MixtureFamily(process, SELF_NORMALISED_INFO, (build_symmetric_bound(process),)),
    frozenset({Trait.SELF_NORMALISED}),
    _Parameters,
)
