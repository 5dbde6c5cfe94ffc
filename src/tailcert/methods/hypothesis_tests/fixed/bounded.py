"""Critical values for the mean of bounded observations."""

import math
from fractions import Fraction

from tailcert.errors import NotApplicableError
from tailcert.methods.hypothesis_tests.fixed.critical_value import TailBoundPlan
from tailcert.methods.hypothesis_tests.fixed.hinge import (
    compute_hinge_bound,
    compute_hinge_critical_value,
    find_best_hinge,
)
from tailcert.methods.hypothesis_tests.hypothesis import Hypothesis
from tailcert.methods.hypothesis_tests.plan import get_sample_size, require_bounded
from tailcert.model.explanation import MethodInfo
from tailcert.numerics.balls import ProvedValue, estimate_log, get_lower_bound, is_at_most, to_ball
from tailcert.numerics.counts import CountDistribution
from tailcert.numerics.search import find_feasible_root

_HOEFFDING_CITATION = "Hoeffding (1963), Probability inequalities for sums of bounded random variables"


class BoundedPlan(TailBoundPlan):
    @classmethod
    def check_assumptions(cls, hypothesis: Hypothesis) -> None:
        require_bounded(hypothesis)
        super().check_assumptions(hypothesis)
        if hypothesis.events:
            raise NotApplicableError("does not apply to the events of `compare`", "sampling")


class Bentkus(BoundedPlan):
    info = MethodInfo(
        name="bentkus",
        display_name="Bentkus's inequality",
        hypotheses="Bounded observations with a constant mean, drawn with or without replacement; finite horizon.",
        statement="Reject H₀ if the sum is at most s, where E(h − B)₊ / (h − s) ≤ α and B is the null count",
        citation="Bentkus (2004), On Hoeffding's inequalities",
    )
    template = "bentkus"
    compute_critical_value = staticmethod(compute_hinge_critical_value)
    compute_tail_bound = staticmethod(compute_hinge_bound)

    @classmethod
    def check_assumptions(cls, hypothesis: Hypothesis) -> None:
        super().check_assumptions(hypothesis)
        if hypothesis.is_drifting:
            raise NotApplicableError("requires a constant mean, but `sampling` is `drifting`", "drift")

    def get_template_context(self) -> dict[str, object]:
        if self.total is None:
            return {}
        n = get_sample_size(self.horizon)
        hinges = ((null, find_best_hinge(null, n, self.total)) for null in self.hypothesis.nulls)
        return {"hinges": [(null, h, to_ball(null.compute_shortfall(h, n))) for null, h in hinges]}


class ExponentialPlan(BoundedPlan):
    template = "exponential"

    @classmethod
    def check_assumptions(cls, hypothesis: Hypothesis) -> None:
        super().check_assumptions(hypothesis)
        if hypothesis.populations[0] and hypothesis.looks != "end":
            raise NotApplicableError("requires `looks: end` when `population` is set", "looks")

    @classmethod
    def compute_max_value(cls, hypothesis: Hypothesis, n: int) -> Fraction:
        return cls.compute_critical_value(CountDistribution(hypothesis.null_mean), n, hypothesis.alpha)

    def compute_error(self) -> ProvedValue:
        if self.total is None:
            return self.hypothesis.alpha
        null = CountDistribution(self.hypothesis.null_mean)
        return self.compute_tail_bound(null, get_sample_size(self.horizon), self.total)


class HoeffdingKL(ExponentialPlan):
    info = MethodInfo(
        name="hoeffding-kl",
        display_name="Chernoff–Hoeffding bound",
        hypotheses="Bounded observations, a finite maximum sample size, and conditional means that may vary.",
        statement="Reject H₀ if the sum is at most s, where exp(−n kl(s / n, θ₀)) ≤ α for the null mean θ₀",
        citation=_HOEFFDING_CITATION,
    )

    @staticmethod
    def compute_tail_bound(distribution: CountDistribution, n: int, total: Fraction) -> ProvedValue:
        if total >= n * distribution.rate:
            return Fraction(1)
        if total == 0 or distribution.rate == 1:
            return distribution.compute_lower_tail(0, n)
        ones_term = to_ball(total) * to_ball(total / n / distribution.rate).log()
        zeros_term = to_ball(n - total) * to_ball((1 - total / n) / (1 - distribution.rate)).log()
        return (-ones_term - zeros_term).exp()

    @staticmethod
    def compute_critical_value(distribution: CountDistribution, n: int, alpha: Fraction) -> Fraction:
        if not is_at_most(zero_probability := distribution.compute_lower_tail(0, n), alpha):
            return Fraction(min(float(to_ball(alpha) / to_ball(zero_probability)) - 1, -1e-9))
        log_alpha = estimate_log(alpha) - 1e-11

        def compute_excess(total: float) -> float:
            return estimate_log(HoeffdingKL.compute_tail_bound(distribution, n, Fraction(total))) - log_alpha

        upper_end = math.nextafter(float(n * distribution.rate), math.inf)
        return Fraction(find_feasible_root(compute_excess, 0.0, upper_end, 1e-14) if compute_excess(0.0) <= 0 else 0)


class Hoeffding(ExponentialPlan):
    info = MethodInfo(
        name="hoeffding",
        display_name="Hoeffding's inequality",
        hypotheses="Bounded observations, a finite maximum sample size, and conditional means that may vary.",
        statement="Reject H₀ if the mean, scaled to [0, 1], is at most the null mean minus √(ln(1/α) / (2n))",
        citation=_HOEFFDING_CITATION,
        aliases=("azuma",),
    )

    @staticmethod
    def compute_tail_bound(distribution: CountDistribution, n: int, total: Fraction) -> ProvedValue:
        return to_ball(-2 * max(n * distribution.rate - total, Fraction(0)) ** 2 / n).exp()

    @staticmethod
    def compute_critical_value(distribution: CountDistribution, n: int, alpha: Fraction) -> Fraction:
        deviation = (-n * to_ball(alpha).log() / 2).sqrt()
        return get_lower_bound(to_ball(n * distribution.rate) - deviation - 1e-30)
