"""Beta-binomial mixture, for increments whose cumulant is bounded by that of a two-point distribution."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from flint import arb

from tailcert.methods.boundaries.arithmetic import Arithmetic, Real
from tailcert.methods.boundaries.conjugate import ConjugateMixture, define_conjugate_method
from tailcert.methods.boundaries.cumulant_bounds import compute_min_variance_increment
from tailcert.methods.boundaries.curve import HOWARD_2021
from tailcert.methods.tail_bounds.requirements import compute_max_increment
from tailcert.model.explanation import MethodInfo
from tailcert.model.sum_process import SumProcess

INFO = MethodInfo(
    name="beta-binomial-mixture",
    display_name="Beta-binomial mixture",
    hypotheses="Increments at most b; each increment of V is zero or at least ab, as for a range [-a, b].",
    statement="Uniformly in time, a beta mixture of Bernoulli likelihood ratios is less than 1/δ",
    citation=HOWARD_2021,
)


@dataclass(frozen=True)
class _BetaBinomial(ConjugateMixture):
    max_decrement: Fraction
    max_increment: Fraction

    @property
    def variance_unit(self) -> Fraction:
        return self.max_decrement * self.max_increment

    def compute_log_mixture(self, total: Fraction, variance: Fraction) -> arb:
        diverges = total * self.max_decrement >= variance + self.prior
        return arb("inf") if diverges else super().compute_log_mixture(total, variance)

    def compute_log_integral(self, arithmetic: Arithmetic, total: Real, variance: Real) -> Real:
        width = self.max_decrement + self.max_increment
        p, q = arithmetic.to_real(self.max_decrement / width), arithmetic.to_real(self.max_increment / width)
        trials, surplus = variance / arithmetic.to_real(self.variance_unit), total / arithmetic.to_real(width)
        successes, failures = trials * p + surplus, trials * q - surplus
        log_gamma = arithmetic.log_gamma
        complete = log_gamma(successes) + log_gamma(failures) - log_gamma(trials)
        incomplete = complete + arithmetic.log(arithmetic.beta_cdf(failures, successes, q))
        return incomplete - successes * arithmetic.log(p) - failures * arithmetic.log(q)

    def get_template_context(self) -> Mapping[str, object]:
        return {"prior": self.prior, "a": self.max_decrement, "b": self.max_increment}


def _build_mixture(process: SumProcess, delta: Fraction, prior: Fraction) -> ConjugateMixture:
    max_increment = compute_max_increment(process)
    max_decrement = compute_min_variance_increment(process) / max_increment
    return _BetaBinomial(INFO, delta, prior, max_decrement, max_increment)


BETA_BINOMIAL = define_conjugate_method(INFO, _build_mixture)
