"""The same special functions in floats and in balls, so that a curve's formula is written once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from flint import arb

from tailcert.numerics.balls import to_ball

# An array of floats, or a ball.
Real = Any


@dataclass(frozen=True)
class Arithmetic:
    to_real: Callable[[Any], Real]
    log: Callable[[Real], Real]
    log_gamma: Callable[[Real], Real]
    normal_cdf: Callable[[Real], Real]
    upper_gamma: Callable[[Real, Real], Real]  # (shape, point), regularised
    beta_cdf: Callable[[Real, Real, Real], Real]  # (shape, shape, point), regularised


def _compute_beta_cdf(alpha: arb, beta: arb, point: arb) -> arb:
    # With a large first shape and a point near 1, the library takes a second and may lose every digit.
    if alpha > beta:
        return 1 - (1 - point).beta_lower(beta, alpha, regularized=True)
    return point.beta_lower(alpha, beta, regularized=True)


BALL_ARITHMETIC = Arithmetic(
    to_real=to_ball,
    log=arb.log,
    log_gamma=arb.lgamma,
    normal_cdf=lambda point: (-point / arb(2).sqrt()).erfc() / 2,
    upper_gamma=lambda shape, point: point.gamma_upper(shape, regularized=1),
    beta_cdf=_compute_beta_cdf,
)


@cache
def load_float_arithmetic() -> Arithmetic:
    # The import takes a quarter of a second, so it is deferred until a growing boundary needs it.
    from scipy import special

    return Arithmetic(float, np.log, special.gammaln, special.ndtr, special.gammaincc, special.betainc)
