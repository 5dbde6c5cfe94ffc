"""Independent 0/1 observations whose rate is fixed, or is kept near 0 or 1 by a limit on the variance."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tailcert.methods.mean_bounds.counts.binomial import Binomial, compute_next_rate
from tailcert.methods.mean_bounds.counts.worst_case import WorstCase
from tailcert.methods.mean_bounds.counts.zubkov_serov import bound_count_tail
from tailcert.numerics.balls import ProvedValue, get_upper_bound, to_ball
from tailcert.numerics.exact import round_down, round_up


@dataclass(frozen=True)
class LimitedRates(Binomial):
    """The rate lies in `rate_intervals`: a single point, or two intervals symmetric about 1/2."""

    rate_intervals: tuple[tuple[Fraction, Fraction], ...]

    @classmethod
    def from_variance(cls, is_two_sided: bool, variance: Fraction) -> "LimitedRates":
        root = get_upper_bound(2 * to_ball(variance) / (1 + to_ball(1 - 4 * variance).sqrt()))
        rounded = round_down(root)
        endpoint = rounded if rounded * (1 - rounded) >= variance else min(round_up(root), Fraction(1, 2))
        return cls(is_two_sided, ((Fraction(0), endpoint), (1 - endpoint, Fraction(1))))

    @property
    def central_rate(self) -> Fraction:
        """An allowed rate with the maximum variance."""
        return self.rate_intervals[-1][0]

    def find_worst_case(self, size: int, radius: Fraction, target: Fraction | None = None) -> WorstCase:
        worst_case = WorstCase()
        for low, high in reversed(self.rate_intervals):
            worst_case = worst_case.select_worse(self.find_worst_between(size, radius, low, high, target))
            for rate in sorted({low, high}):
                counts = math.ceil(size * (rate - radius)) - 1, math.floor(size * (rate + radius)) + 1
                worst_case = worst_case.select_worse(self.evaluate_rate(size, rate, *counts)[0])
        return worst_case

    def get_denominator(self, size: int) -> int | None:
        return math.lcm(size, self.central_rate.denominator) if len(self.rate_intervals) == 1 else None

    def filter_sizes(self, sizes: Sequence[int], radius: Fraction, delta: Fraction) -> Iterable[int]:
        sizes = self.screen_sizes(sizes, radius, delta, lambda n: np.full_like(n, self.central_rate))
        if len(self.rate_intervals) > 1:
            low = float(1 - self.central_rate)
            sizes = self.screen_sizes(sizes, radius, delta, lambda n: compute_next_rate(1 - low, n, radius))
            sizes = self.screen_sizes(sizes, radius, delta, lambda n: compute_next_rate(low - 1 / n, n, radius))
        return sizes

    def compute_monotone_bound(self, size: int, radius: Fraction) -> ProvedValue:
        nearest_half = min(self.central_rate + radius, 1 - self.central_rate + radius, Fraction(1, 2))
        return (1 + self.is_two_sided) * bound_count_tail(size, radius, nearest_half * (1 - nearest_half))
