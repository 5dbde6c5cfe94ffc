"""The worst rate for independent 0/1 observations.

Only the rates j/n + radius can be worst. Along them each tail is a log-convex factor times a log-concave one,
so two neighbouring values bound all that lie beyond them, and a few dozen evaluations suffice.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
from flint import arb
from scipy.special import betainc

from tailcert.errors import NotApplicableError
from tailcert.methods.mean_bounds.counts.worst_case import CountModel, WorstCase
from tailcert.methods.mean_bounds.counts.zubkov_serov import bound_count_tail
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.balls import add_values, bound_probability, to_ball

_MAX_SIZE = 10**9
_MAX_SCREENED_SIZES = 40_000
_COUNT_ERROR = 1e-6  # exceeds the floating-point error of a count
# The bound is valid whenever the search stops. Only a tie among many rates reaches this limit.
_MAX_RATES = 200
_RateFunction = Callable[[FloatArray], FloatArray]


class Binomial(CountModel):
    def find_worst_case(self, size: int, radius: Fraction, target: Fraction | None = None) -> WorstCase:
        return self.find_worst_between(size, radius, Fraction(0), Fraction(1), target)

    def find_worst_between(
        self, size: int, radius: Fraction, low: Fraction, high: Fraction, target: Fraction | None
    ) -> WorstCase:
        """Maximize over the rates j/n + radius in [`low`, `high`)."""
        if size > _MAX_SIZE:
            raise NotApplicableError(f"`horizon` is {size:,}, above the limit {_MAX_SIZE:,}", "work-limit")
        first, last = max(math.ceil(size * (low - radius)), 0), math.ceil(size * (high - radius)) - 1
        if first > last:
            return WorstCase()
        return _RateSearch(self, size, radius, first, last).find_maximum(target)

    def get_scan_budget(self, size: int) -> int:
        return 1000 if size < 3000 else 450 if size < 10**5 else 0

    def filter_sizes(self, sizes: Sequence[int], radius: Fraction, delta: Fraction) -> Iterable[int]:
        start = float(1 + radius) / 2
        return self.screen_sizes(sizes, radius, delta, lambda n: compute_next_rate(start - 1 / n, n, radius))

    def screen_sizes(
        self, sizes: Sequence[int], radius: Fraction, delta: Fraction, get_rates: _RateFunction
    ) -> list[int]:
        """Return the `sizes` that a floating-point check at one rate does not exclude."""
        if len(sizes) > _MAX_SCREENED_SIZES:
            raise NotApplicableError(
                f"`epsilon` leaves {len(sizes):,} sizes, above {_MAX_SCREENED_SIZES:,}", "work-limit"
            )
        trials, tails = np.array(sizes, dtype=float), np.zeros(len(sizes))
        rates = get_rates(trials)
        for rate in (rates, 1 - rates)[: 1 + self.is_two_sided]:
            counts = np.floor(trials * (rate - float(radius)) - _COUNT_ERROR)
            tails += np.where(counts < 0, 0, betainc(trials - counts, np.maximum(counts + 1, 1), 1 - rate))
        return [sizes[index] for index in np.flatnonzero(~(tails > float(delta) * (1 + 1e-7))).tolist()]


def compute_next_rate(start: float | FloatArray, trials: FloatArray, radius: Fraction) -> FloatArray:
    """Return a rate just above the first j/n + `radius` that is at least `start`."""
    counts = np.ceil(trials * (start - float(radius)) - _COUNT_ERROR) + 10 * _COUNT_ERROR
    return np.clip(counts / trials + float(radius), 0, 1)


@dataclass
class _RateSearch:
    """Position j is the rate just above j/n + radius. Counts up to j and from j + `count_offset` fail."""

    model: Binomial
    size: int
    radius: Fraction
    first: int
    last: int
    best: WorstCase = field(default_factory=WorstCase)
    log_concave: dict[int, list[arb]] = field(default_factory=dict)  # the log of that factor, for each tail
    bound_cache: dict[tuple[int, int, int], Fraction] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.count_offset = math.floor(2 * self.size * self.radius) + 1
        self.last_two_tailed = self.size - self.count_offset if self.model.is_two_sided else -1

    def find_maximum(self, target: Fraction | None) -> WorstCase:
        if target is not None and (normal_bound := self._compute_normal_bound()) <= target:
            return WorstCase(normal_bound)
        self._visit_position(max(min(math.floor(self.size * (1 - self.radius) / 2), self.last), self.first))
        while target is None or self.best.attained <= target:
            bound, position = max(self._bound_runs(), default=(Fraction(0), 0))
            if bound <= max(self.best.bound, target or 0) or len(self.log_concave) >= _MAX_RATES:
                return replace(self.best, bound=max(bound, self.best.bound))
            self._visit_position(position)
        return replace(self.best, bound=Fraction(1))

    def _compute_normal_bound(self) -> Fraction:
        above = bound_count_tail(self.size, Fraction(self.count_offset, self.size) - self.radius)
        below = bound_count_tail(self.size, self.radius)
        return bound_probability(add_values(below, above if self.model.is_two_sided else Fraction(0)))

    def _list_counts(self, position: int) -> list[int]:
        """Return the last count of each tail, as a lower tail of the ones or of the zeros."""
        return [position, self.last_two_tailed - position][: 1 + (position <= self.last_two_tailed)]

    def _compute_log_convex(self, count: int) -> arb:
        parts = (count, self.size - 1 - count)
        return sum((part * arb(max(part, 1)).log() - arb(part + 1).lgamma() for part in parts), arb(0))

    def _visit_position(self, position: int) -> None:
        rate = Fraction(position, self.size) + self.radius
        worst_case, *tails = self.model.evaluate_rate(self.size, rate, position, position + self.count_offset)
        self.best = self.best.select_worse(worst_case)
        self.log_concave[position] = [
            to_ball(tail).log() - self._compute_log_convex(count)
            for tail, count in zip(tails, self._list_counts(position), strict=False)
        ]

    def _bound_runs(self) -> Iterator[tuple[Fraction, int]]:
        """For each run of unvisited positions: a bound on it, and the position to visit next."""
        visited = sorted(self.log_concave)
        neighbours = pairwise([self.first - 1, *visited, self.last + 1])
        for index, (before, after) in enumerate(neighbours):
            if after - before < 2:
                continue
            if before < self.last_two_tailed < after:
                yield Fraction(1), self.last_two_tailed
                continue
            options = [(Fraction(1), after - 1 if before < self.first else before + 1)]
            if index >= 2:
                options.append(self._extrapolate_chord(visited[index - 2], before, after - 1))
            if index + 1 < len(visited) and not after <= self.last_two_tailed < visited[index + 1]:
                options.append(self._extrapolate_chord(visited[index + 1], after, before + 1))
            yield min(options[1:] or options)

    def _extrapolate_chord(self, previous: int, anchor: int, end: int) -> tuple[Fraction, int]:
        """Extrapolate the chord of the concave factors. The bound is convex, so maximal at an endpoint."""
        if (previous, anchor, end) not in self.bound_cache:
            ratio = arb(end - anchor) / (anchor - previous)
            logs = zip(self._list_counts(end), self.log_concave[anchor], self.log_concave[previous], strict=False)
            terms = (self._compute_log_convex(k) + value + ratio * (value - earlier) for k, value, earlier in logs)
            bound = sum((term.exp() for term in terms), arb(0))
            self.bound_cache[previous, anchor, end] = bound_probability(bound)
        length = abs(end - anchor)
        step = max(1, min(length // 2, math.isqrt(length * abs(anchor - previous))))
        return self.bound_cache[previous, anchor, end], anchor + (step if end > anchor else -step)
