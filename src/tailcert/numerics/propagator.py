"""The forward recursion for a sum of iid lattice increments between two absorbing barriers.

Mass near a barrier advances in short blocks of steps. Other mass takes one convolution per long block.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from flint import arb

from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.balls import get_upper_bound, to_ball
from tailcert.numerics.lattice import LatticeDistribution
from tailcert.numerics.search import find_minimum

Outcomes = Sequence[tuple[Fraction, Fraction]]  # (value, probability), by increasing value

_MAX_STEP_SPAN, _MAX_BLOCK_SPAN = 32, 128  # in lattice points, for blocks that use a transition matrix
_LENGTH_RATIO = 8  # between successive block lengths
# In multiplications of a convolution: the cost of one in a single step, and the fixed cost of a block.
_SINGLE_STEP_COST, _BLOCK_OVERHEAD = 8, 10**5


def build_finite_cumulant(outcomes: Outcomes) -> Callable[[arb], arb]:
    """Return the cumulant generating function of `outcomes`."""
    terms = [(to_ball(value), to_ball(probability)) for value, probability in outcomes]
    return lambda rate: sum((mass * (rate * value).exp() for value, mass in terms), arb(0)).log()


class Barriers(NamedTuple):
    """The lowest and highest unabsorbed indices after 0, 1, 2, ... steps. An empty list means no barrier."""

    lows: list[int]
    highs: list[int]

    def get_range(self, step: int) -> tuple[float, float]:
        return self.lows[step] if self.lows else -math.inf, self.highs[step] if self.highs else math.inf


class LatticePropagator:
    """Each step adds the least value in `outcomes`, plus `unit` times the increase of the lattice index."""

    def __init__(self, outcomes: Outcomes, unit: Fraction = Fraction(1)) -> None:
        self._outcomes, self._unit = outcomes, unit
        self._jumps = [((value - outcomes[0][0]) // unit, float(mass)) for value, mass in outcomes]
        self.span = self._jumps[-1][0]
        self.get_increment = lru_cache(maxsize=512)(self._compute_increment)
        self._get_transition = cache(self._compute_transition)
        self._get_excursion = cache(self._bound_excursion)

    def select_block_lengths(self, step_count: int, max_shortest: int) -> list[int]:
        """Return increasing lengths for `step_count` steps. The first, L <= `max_shortest`, costs O(L⁴)."""
        span = max(self.span, 1)
        limit = min(_MAX_BLOCK_SPAN // span, max_shortest, (4000 * step_count / span**2) ** 0.2)
        lengths = [1 << int(limit).bit_length() - 1 if limit >= 1 and span <= _MAX_STEP_SPAN else 1]
        while 4 * (length := max(_LENGTH_RATIO * lengths[-1], _LENGTH_RATIO**2)) <= step_count:
            lengths.append(length)
        return lengths

    def estimate_work(
        self, step_count: int, lengths: list[int], point_count: int, barrier_count: int, threshold: float
    ) -> int:
        """Estimate the multiplications in `propagate_distribution` for a support of `point_count` indices."""
        step_cost, part_count = 0.0, 1
        for length in reversed(lengths[1:]):
            width = sum(self._get_excursion(length, sign, threshold) for sign in (1, -1))
            step_cost += part_count * _BLOCK_OVERHEAD / length + point_count * min(width / length, self.span)
            point_count, part_count = min(point_count, barrier_count * 2 * width // 3), barrier_count
        point_cost = self.span if lengths[0] > 1 else _SINGLE_STEP_COST * len(self._jumps)
        step_cost += part_count * _BLOCK_OVERHEAD / lengths[0]
        return math.ceil(step_count * (step_cost + point_count * point_cost))

    def propagate_distribution(
        self, state: LatticeDistribution, barriers: Barriers, steps: range, lengths: list[int], threshold: float
    ) -> None:
        """Advance `state` in place over `steps` in blocks of `lengths`, truncating tails at `threshold`."""
        *shorter, length = lengths
        for start in steps[::length]:
            if not len(state.masses):
                return
            stop = min(start + length, steps.stop)
            if not shorter:
                self._advance_short_block(state, barriers, start, stop)
            elif stop - start < length:
                self.propagate_distribution(state, barriers, range(start, stop), shorter, threshold)
            else:
                self._advance_long_block(state, barriers, range(start, stop), shorter, threshold)
            state.truncate_tails(threshold)

    def _advance_long_block(
        self, state: LatticeDistribution, barriers: Barriers, steps: range, lengths: list[int], threshold: float
    ) -> None:
        low, high = barriers.get_range(steps.start)
        down, up = (self._get_excursion(len(steps), sign, threshold) for sign in (-1, 1))
        interior = LatticeDistribution(state.masses, state.first_index)
        below, above = interior.restrict_support(low + down, high - up)
        if len(interior.masses) < _MAX_BLOCK_SPAN:
            self.propagate_distribution(state, barriers, steps, lengths, threshold)
            return
        edges = (below, state.first_index), (above, interior.first_index + len(interior.masses))
        parts = [LatticeDistribution(masses, first_index) for masses, first_index in edges if len(masses)]
        for part in parts:
            self.propagate_distribution(part, barriers, steps, lengths, threshold)
        interior = interior.convolve(self.get_increment(len(steps), threshold))
        interior.truncation_error += 2 * threshold  # paths that cross a barrier and return within the block
        interior.absorbed_mass += interior.remove_outside(*barriers.get_range(steps.stop))
        state.merge_parts([*parts, interior])

    def _bound_excursion(self, length: int, sign: int, threshold: float) -> int:
        """Return a distance that `length` steps ever exceed with probability <= `threshold` (Ville)."""
        cumulant, unit = build_finite_cumulant(self._outcomes), to_ball(sign * self._unit)

        def bound_distance(log_rate: float) -> arb:
            rate = arb(math.exp(log_rate) / max(self.span, 1))
            return (length * cumulant(rate / unit).max(arb(0)) - arb(threshold).log()) / rate

        best_log_rate = find_minimum(lambda log_rate: float(bound_distance(log_rate)), -8, 8, 0.01)
        return math.ceil(get_upper_bound(bound_distance(best_log_rate)))

    def _compute_increment(self, length: int, threshold: float) -> LatticeDistribution:
        """Return the distribution of `length` steps without barriers. It is cached: do not mutate it."""
        if length == 1:
            return LatticeDistribution(self._apply_step(np.ones(1)), rounding_count=1)
        half = length // 2
        increment = self.get_increment(half, threshold).convolve(self.get_increment(length - half, threshold))
        increment.truncate_tails(threshold)
        return increment

    def _advance_short_block(self, state: LatticeDistribution, barriers: Barriers, start: int, stop: int) -> None:
        """Absorb after every step from `start` to `stop`. No index may be able to reach both barriers."""
        if stop - start == 1:
            state.masses = self._apply_step(state.masses)
            state.absorbed_mass += state.remove_outside(*barriers.get_range(stop))
            return
        first, span = state.first_index, self.span * (stop - start)
        interior, result = state.masses.copy(), np.zeros(len(state.masses) + span)
        for barrier, is_upper in ((barriers.highs, True), (barriers.lows, False)):
            if not (limits := barrier[start + 1 : stop + 1]):
                continue
            # Only the indices in [edge, edge + span) can cross this barrier; a cached matrix advances them.
            edge = limits[-1] - span + is_upper
            low, high = max(edge - first, 0), min(edge - first + span, len(interior))
            if low < high:
                matrix, absorption = self._get_transition(tuple([limit - edge for limit in limits]), is_upper)
                rows = slice(low + first - edge, high + first - edge)
                result[low : high + span] += interior[low:high] @ matrix[rows, rows.start : rows.stop + span]
                state.absorbed_mass += float(interior[low:high] @ absorption[rows])
                interior[low:high] = 0
        increment = self.get_increment(stop - start, 0.0)
        convolution = np.convolve(interior, increment.masses)
        result[increment.first_index :][: len(convolution)] += convolution
        state.masses = result

    def _apply_step(self, masses: FloatArray) -> FloatArray:
        """Convolve the last axis of `masses` with one step."""
        width = masses.shape[-1]
        result = np.zeros((*masses.shape[:-1], width + self.span))
        for jump, probability in self._jumps:
            result[..., jump : jump + width] += probability * masses
        return result

    def _compute_transition(self, limits: tuple[int, ...], is_upper: bool) -> tuple[FloatArray, FloatArray]:
        """Return a block's transition matrix and absorption probabilities next to a barrier at `limits`."""
        matrix = np.eye(max(self.span * len(limits), 1))
        absorption = np.zeros(len(matrix))
        for limit in limits:
            matrix = self._apply_step(matrix)
            absorbed = matrix[:, max(limit + 1, 0) :] if is_upper else matrix[:, : max(limit, 0)]
            absorption += absorbed.sum(axis=1)
            absorbed[:] = 0
        return matrix, absorption


@lru_cache(maxsize=16)
def get_bernoulli_propagator(rate: Fraction) -> LatticePropagator:
    """Return the propagator whose lattice index counts successes of probability `rate`."""
    return LatticePropagator(((Fraction(0), 1 - rate), (Fraction(1), rate)))
