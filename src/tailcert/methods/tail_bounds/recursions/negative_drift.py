"""A random walk with negative drift and any horizon: exact early steps, and Ville's bound afterwards."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property

from flint import arb

from tailcert.methods.tail_bounds.cumulants import build_cumulant
from tailcert.methods.tail_bounds.recursions.exact_solver import Solver, TailEnclosure
from tailcert.methods.tail_bounds.recursions.forward import MAX_STEPS, ForwardSolver
from tailcert.model.distributions import FiniteDistribution
from tailcert.numerics.balls import to_ball
from tailcert.numerics.exact import round_to_rational
from tailcert.numerics.lattice import compute_rational_gcd
from tailcert.numerics.search import find_minimum

# Late crossings have probability about exp(-exponent): the target exponent, and the minimum useful one.
_TARGET_EXPONENT, _MIN_EXPONENT = 40, 8


class NegativeDriftSolver(Solver):
    """`distribution` has a negative mean and a positive value. The initial steps are computed exactly."""

    template = ForwardSolver.template

    def __init__(self, distribution: FiniteDistribution) -> None:
        self.distribution, cgf = distribution, build_cumulant(distribution)
        max_value, probability = distribution.outcomes[-1]
        # Above `max_rate`, the maximum value alone makes the moment generating function exceed 1.
        max_rate = -to_ball(probability).log() / to_ball(max_value)
        log_ratio = find_minimum(lambda trial: float(cgf(max_rate * math.exp(trial))), -30, 0, 1e-4)
        self.rate = round_to_rational(float(max_rate) * math.exp(log_ratio), 3)
        self.moment = cgf(to_ball(self.rate)).exp()
        decay = -float(self.moment.log())
        self.step_count = 10**15
        if decay * MAX_STEPS > _MIN_EXPONENT:
            self.step_count = min(math.ceil(_TARGET_EXPONENT / decay), MAX_STEPS)
        self.lattice = compute_rational_gcd(value for value, _ in distribution.outcomes)
        self.deviation = float(1 / self.rate)

    @cached_property
    def _early_solver(self) -> ForwardSolver:
        return ForwardSolver([(self.distribution, self.step_count)], two_sided=False, at_end=False)

    def _bound_late_crossing(self, level: Fraction) -> arb:
        return self.moment**self.step_count * to_ball(-self.rate * level).exp() if self.moment < 1 else arb(1)

    def enclose_tail(self, level: Fraction) -> TailEnclosure:
        early = self._early_solver.enclose_tail(level)
        return TailEnclosure(early.low, to_ball(early.high) + self._bound_late_crossing(level))

    def get_template_context(self, level: Fraction) -> Mapping[str, object]:
        context = {"rate": self.rate, "moment": self.moment, "late_bound": self._bound_late_crossing(level)}
        return {**self._early_solver.get_template_context(level), **context}
