"""Sums of i.i.d. parametric increments: their tails at one look, and by reflection at every step."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from flint import arb

from tailcert.errors import NotApplicableError
from tailcert.methods.tail_bounds.recursions.exact_solver import Solver, TailEnclosure, check_limit
from tailcert.model.distributions import Distribution, ParametricDistribution
from tailcert.numerics.balls import ProvedValue, add_values, to_ball
from tailcert.numerics.lattice import compute_rational_gcd
from tailcert.numerics.tails import (
    compute_binomial_cdf,
    compute_binomial_upper_tail,
    compute_normal_tail,
    compute_poisson_cdf,
    compute_poisson_upper_tail,
)

_MAX_UNIFORM_STEPS = 300
# The maximum variance of a count: for Bernoulli steps, and for families that need more tail evaluations.
_MAX_BERNOULLI_VARIANCE, _MAX_COUNT_VARIANCE = 10**12, 10**10
_MAX_SERIES_TERMS = 20


@dataclass(frozen=True)
class ParametricSum:
    """The sum of `step_count` independent draws of a parametric distribution."""

    distribution: ParametricDistribution
    step_count: int

    @staticmethod
    def from_distribution(distribution: Distribution, step_count: int) -> "ParametricSum":
        if not isinstance(distribution, ParametricDistribution):
            if len(distribution.outcomes) != 2:
                message = f"requires a two-valued `distribution`, not {len(distribution.outcomes)} values"
                raise NotApplicableError(message, "distribution")
            (low, _), (high, probability) = distribution.outcomes
            distribution = ParametricDistribution("binomial", (Fraction(1), probability), high - low, low)
        total = ParametricSum(distribution, step_count)
        if distribution.family == "uniform":
            check_limit("the number of uniform steps (`horizon`)", step_count, _MAX_UNIFORM_STEPS)
        elif distribution.family != "normal":
            is_gamma = distribution.family == "exponential"
            variance = step_count if is_gamma else math.ceil(total.variance / distribution.scale**2)
            is_bernoulli = distribution.family == "binomial" and distribution.parameters[0] == 1
            limit = _MAX_BERNOULLI_VARIANCE if is_bernoulli else _MAX_COUNT_VARIANCE
            check_limit("the variance of the count", variance, limit)
        return total

    @property
    def variance(self) -> Fraction:
        first, last = self.distribution.parameters[0], self.distribution.parameters[-1]
        match self.distribution.family:
            case "binomial":
                step_variance = first * last * (1 - last)
            case "poisson":
                step_variance = first
            case "uniform":
                step_variance = (last - first) ** 2 / 12
            case "normal":
                step_variance = last**2
            case "exponential":
                step_variance = 1 / first**2
        return self.step_count * self.distribution.scale**2 * step_variance

    def negate(self) -> "ParametricSum":
        return ParametricSum(self.distribution.negate(), self.step_count)

    def standardize_level(self, level: Fraction) -> Fraction:
        """Return the sum of the unscaled draws at which S equals `level`."""
        return (level - self.step_count * self.distribution.shift) / self.distribution.scale

    def compute_tail(self, level: Fraction) -> ProvedValue:
        """Return P(S > `level`)."""
        n, threshold, is_upper = self.step_count, self.standardize_level(level), self.distribution.scale > 0
        first, last = self.distribution.parameters[0], self.distribution.parameters[-1]
        count = math.floor(threshold) + 1 if is_upper else math.ceil(threshold) - 1
        match self.distribution.family:
            case "binomial":
                compute_tail = compute_binomial_upper_tail if is_upper else compute_binomial_cdf
                return compute_tail(count, n * int(first), last)
            case "poisson":
                return (compute_poisson_upper_tail if is_upper else compute_poisson_cdf)(count, n * first)
            case "exponential" if threshold <= 0:
                return Fraction(is_upper)
            case "exponential" if is_upper:
                return compute_poisson_cdf(n - 1, threshold * first)
            case "exponential":
                return compute_poisson_upper_tail(n, threshold * first)
            case "uniform":
                distance = n * last - threshold if is_upper else threshold - n * first
                return _compute_irwin_hall_cdf(distance / (last - first), n)
            case "normal" if threshold == n * first:
                return Fraction(1, 2)
            case "normal":
                distance = (threshold - n * first) * (1 if is_upper else -1)
                return compute_normal_tail(to_ball(distance / last) / arb(n).sqrt())


def _compute_irwin_hall_cdf(total: Fraction, n: int) -> Fraction:
    """Return the probability that the sum of `n` uniform draws on [0, 1] is below `total`."""
    if total >= n:
        return Fraction(1)
    p, q = total.as_integer_ratio()
    terms = ((-1) ** k * math.comb(n, k) * (p - k * q) ** n for k in range(math.ceil(total)))
    return Fraction(sum(terms), q**n * math.factorial(n))


class FinalSumSolver(Solver):
    template = "exact-tail"

    def __init__(self, total: ParametricSum, *, two_sided: bool) -> None:
        self.total, self.two_sided, self.variance = total, two_sided, total.variance
        is_discrete = total.distribution.family in ("binomial", "poisson")
        offset = total.step_count * total.distribution.shift
        self.lattice = compute_rational_gcd((total.distribution.scale, offset)) if is_discrete else None

    def enclose_tail(self, level: Fraction) -> TailEnclosure:
        lower_tail = self.total.negate().compute_tail(level) if self.two_sided else Fraction(0)
        probability = add_values(self.total.compute_tail(level), lower_tail)
        return TailEnclosure(probability, probability)

    def get_template_context(self, level: Fraction) -> Mapping[str, object]:
        sums = [self.total, self.total.negate()] if self.two_sided else [self.total]
        sides = [
            (side.distribution.scale > 0, side.standardize_level(level), side.compute_tail(level)) for side in sums
        ]
        return {"distribution": self.total.distribution, "n": self.total.step_count, "sides": sides}


class ReflectionSolver(Solver):
    """The running maximum of mean-zero steps: exact for a simple symmetric walk, otherwise Lévy's bound."""

    template = "reflection"

    def __init__(self, total: ParametricSum, *, two_sided: bool) -> None:
        distribution = total.distribution
        first, last = distribution.parameters[0], distribution.parameters[-1]
        # The mean of one draw, and the maximum distance between the median and the mean of any sum of draws.
        match distribution.family:
            case "binomial":
                mean, median_offset = first * last, Fraction(last != Fraction(1, 2))
            case "poisson":
                mean, median_offset = first, Fraction(1)
            case "uniform":
                mean, median_offset = (first + last) / 2, Fraction(0)
            case "normal":
                mean, median_offset = first, Fraction(0)
            case "exponential":
                mean, median_offset = 1 / first, 1 / (3 * first)
        if drift := distribution.shift + distribution.scale * mean:
            raise NotApplicableError(f"`distribution` has nonzero mean {float(to_ball(drift)):g}", "drift")
        self.total, self.two_sided, self.variance = total, two_sided, total.variance
        self.median_offset = median_offset * abs(distribution.scale)
        self.final_sum = FinalSumSolver(total, two_sided=two_sided)
        self.is_symmetric = distribution.family == "binomial" and first == 2 * last == 1
        self.lattice = abs(distribution.scale) / 2 if self.is_symmetric else self.final_sum.lattice

    def enclose_tail(self, level: Fraction) -> TailEnclosure:
        if not self.is_symmetric or self.lattice is None:
            return TailEnclosure(Fraction(0), 2 * self.final_sum.enclose_tail(level - self.median_offset).high)
        barrier = (level // self.lattice + 1) * self.lattice
        if not self.two_sided:
            return TailEnclosure(*[self._compute_hit_probability(barrier)] * 2)
        if 3 * barrier < self.deviation:  # the probability is near 1, and the series converges slowly
            return TailEnclosure(self._compute_hit_probability(barrier), Fraction(1))
        # The series alternates and its terms decrease, so successive partial sums enclose the probability.
        high: ProvedValue = Fraction(0)
        low = high
        for index in range(_MAX_SERIES_TERMS):
            high = add_values(low, 2 * self._compute_hit_probability((4 * index + 1) * barrier))
            correction = self._compute_hit_probability((4 * index + 3) * barrier)
            low = add_values(high, -2 * correction)
            if correction == 0 or (isinstance(low, arb) and to_ball(correction) < low * 1e-15):
                break
        return TailEnclosure(low, high)

    def _compute_hit_probability(self, barrier: Fraction) -> ProvedValue:
        """Return P(S_n > `barrier`) + P(S_n >= `barrier`), the hitting probability of a symmetric walk."""
        half_step = abs(self.total.distribution.scale) / 2
        return add_values(self.total.compute_tail(barrier), self.total.compute_tail(barrier - half_step))

    def get_template_context(self, level: Fraction) -> Mapping[str, object]:
        barrier = (level // self.lattice + 1) * self.lattice if self.lattice else level
        return {
            "distribution": self.total.distribution,
            "n": self.total.step_count,
            "two_sided": self.two_sided,
            "is_symmetric": self.is_symmetric,
            "step_size": self.lattice,
            "barrier": barrier,
            "median_offset": self.median_offset,
            "one_sided_bound": self._compute_hit_probability(barrier)
            if self.is_symmetric
            else self.total.compute_tail(level - self.median_offset),
        }
