"""Bounds that depend on the position of the mean in the range, maximized over that position.

A mean between p and q leaves the error μ - X of an observation in [0, 1] a mean of zero and the range
[p - 1, q]. So one bound covers a whole cell of means, and loses only the cell's width relative to epsilon.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import ConfigDict

from tailcert.errors import NotApplicableError, VerificationError
from tailcert.methods.mean_bounds.error_sums import build_error_process, build_sum_derivation, require_sampling
from tailcert.methods.mean_bounds.requirements import get_range_width, get_sample_size, require_fixed_mean
from tailcert.methods.registry import Parameters, Trait
from tailcert.methods.tail_bounds.inequality import MeanInequality, SampleSize, TailBound
from tailcert.model.base import Rational, Tuning
from tailcert.model.explanation import Derivation, MethodInfo
from tailcert.model.sample import Sample
from tailcert.model.sum_process import Step, SumProcess
from tailcert.numerics.balls import bound_probability, estimate_log
from tailcert.numerics.interval import Interval
from tailcert.numerics.search import find_feasible_root

Cell = tuple[Fraction, Fraction]
_CellBounds = tuple[Cell, list[Parameters], list[Fraction]]
# Builds the bound for one side of a cell. The last argument is the cell width over the minimum cell width.
CellBoundBuilder = Callable[[Sample, SumProcess, Fraction], TailBound[Any]]

_INITIAL_CELL_COUNT = 8
_MAX_CELLS = 512
_MAX_HORIZON = 10**15
_INITIAL_MEAN = Fraction(243, 512)
_MAX_TABLE_ROWS = 4


def _get_min_width(size: int) -> Fraction:
    return Fraction(1, 512 if size <= 1000 else 256 if size <= 2000 else 128)


def _find_cell(mean: Fraction, size: int) -> Cell:
    low = mean // _get_min_width(size) * _get_min_width(size)
    return low, low + _get_min_width(size)


class _CellParameters(Parameters):
    """The upper end of each cell. Each other key lists one parameter, for every cell and side in turn."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, tuple[Rational, ...]]

    cells: tuple[Rational, ...]


@dataclass(frozen=True)
class _CellwiseBound(TailBound[_CellParameters]):
    """With two sides, a cell also represents its reflection, so the cells end at 1/2."""

    method: MethodInfo
    traits: frozenset[Trait]
    cell_parameter_type: type[Parameters]
    sample: Sample
    bound_builder: CellBoundBuilder
    bound_cache: dict[Cell, list[TailBound[Any]]] = field(default_factory=dict)
    partition_cache: dict[float, list[Cell]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return get_sample_size(self.sample)

    @property
    def max_mean(self) -> Fraction:
        return Fraction(1, 2) if self.sample.side == "both" else Fraction(1)

    def get_bounds(self, cell: Cell) -> list[TailBound[Any]]:
        if cell not in self.bound_cache:
            low, high = cell
            width, coarseness = get_range_width(self.sample), (high - low) / _get_min_width(self.size)
            errors = Interval((low - 1) * width, high * width)
            intervals = (errors, errors.negate()) if self.sample.side == "both" else (errors,)
            processes = (
                build_error_process(self.sample, Step(interval)).orient_to_side("upper") for interval in intervals
            )
            self.bound_cache[cell] = [self.bound_builder(self.sample, process, coarseness) for process in processes]
        return self.bound_cache[cell]

    def estimate_cell(self, cell: Cell, level: float) -> float:
        logs = [tail.estimate_log_bound(self.size * level) for tail in self.get_bounds(cell)]
        return min(float(np.logaddexp.reduce(logs)), 0.0)

    def get_partition(self, level: float) -> list[Cell]:
        """Return the cells for `level`. Any partition is valid, so the cache key has eight digits."""
        level = float(f"{level:.8g}")
        if level not in self.partition_cache:
            self.partition_cache[level] = self._refine_partition(level)
        return self.partition_cache[level]

    def _refine_partition(self, level: float) -> list[Cell]:
        """Bisect the worst cell until it has the minimum width. That cell comes first."""

        def build_entry(low: Fraction, width: Fraction) -> tuple[float, Fraction, Fraction]:
            return -self.estimate_cell((low, low + width), level), width, low

        step = Fraction(1, _INITIAL_CELL_COUNT)
        heap = sorted(build_entry(index * step, step) for index in range(int(self.max_mean / step)))
        while heap[0][0] < math.inf and heap[0][1] > _get_min_width(self.size):
            _, width, low = heapq.heappop(heap)
            heapq.heappush(heap, build_entry(low, width / 2))
            heapq.heappush(heap, build_entry(low + width / 2, width / 2))
        return [(low, low + width) for _, width, low in heap]

    def estimate_log_bound(self, level: float) -> float:
        return self.estimate_cell(self.get_partition(level)[0], level)

    def compute_min_level(self, delta: Fraction) -> Fraction:
        """Solve for one cell, then for the worst cell at that answer, until no cell is worse."""
        target, width = estimate_log(delta), float(get_range_width(self.sample))
        level, cell = 0.0, _find_cell(_INITIAL_MEAN, self.size)
        feasible = min(width, 1.1 * width * math.sqrt((1 - target) / (2 * self.size)))
        while self.estimate_cell(cell, level) > target:
            compute_excess = cache(partial(_compute_excess, partial(self.estimate_cell, cell), target))
            if compute_excess(feasible) > 0 and compute_excess(feasible := width) > 0:
                raise NotApplicableError(f"proves no `epsilon` below the range width {width:g}", "infeasible")
            level = find_feasible_root(compute_excess, feasible, level, 1e-11) * (1 + 1e-10)
            cell = self.get_partition(level)[0]
        return Fraction(level)

    def optimize_parameters(self, level: Fraction) -> _CellParameters:
        cells = sorted(self.get_partition(float(level)))
        tails = (tail for cell in cells for tail in self.get_bounds(cell))
        tunings = [tail.optimize_parameters(self.size * level).dump_tuning() for tail in tails]
        names = sorted({name for tuning in tunings for name in tuning})
        columns = {name: tuple(tuning.get(name, 0) for tuning in tunings) for name in names}
        return _CellParameters(cells=tuple(high for _, high in cells), **columns)

    def compute_bound(self, level: Fraction, parameters: _CellParameters) -> Fraction:
        return max(sum(bounds, Fraction(0)) for _, _, bounds in self._bound_cells(level, parameters))

    def build_derivations(self, level: Fraction, parameters: _CellParameters) -> tuple[Derivation, ...]:
        rows = sorted(self._bound_cells(level, parameters), key=lambda row: -sum(row[2]))
        (cell, tunings, bounds), is_two_sided = rows[0], self.sample.side == "both"
        values = {
            "w": get_range_width(self.sample),
            "is_two_sided": is_two_sided,
            "count": len(rows),
            "cell": cell,
            "rows": [(*ends, *side_values) for ends, _, side_values in rows[:_MAX_TABLE_ROWS]],
            "bound": sum(bounds),
        }
        return (
            build_sum_derivation(self.traits, self.sample, level),
            Derivation("margins/cells", values=values),
            *self.get_bounds(cell)[0].build_derivations(self.size * level, tunings[0]),
        )

    def _bound_cells(self, level: Fraction, parameters: _CellParameters) -> list[_CellBounds]:
        cells = list(pairwise((Fraction(0), *parameters.cells)))
        if not 0 < len(cells) <= _MAX_CELLS or cells[-1][1] != self.max_mean or any(p >= q for p, q in cells):
            raise VerificationError(f"tuning `cells` is not a partition of [0, {self.max_mean}]")
        sides = len(self.get_bounds(cells[0]))
        columns = parameters.__pydantic_extra__
        if any(len(values) != sides * len(cells) for values in columns.values()):
            raise VerificationError(f"each tuning list requires {sides * len(cells)} values to match `cells`")
        rows = []
        for index, cell in enumerate(cells):
            stored: Iterator[Tuning] = (
                {name: values[sides * index + side] for name, values in columns.items()} for side in range(sides)
            )
            tunings = [self.cell_parameter_type.parse_tuning(tuning, self.method.name) for tuning in stored]
            pairs = zip(self.get_bounds(cell), tunings, strict=True)
            bounds = [bound_probability(tail.compute_bound(self.size * level, tuning)) for tail, tuning in pairs]
            rows.append((cell, tunings, bounds))
        return rows


# The proof of a solved horizon starts from the cells that the search has just built.
_get_cellwise_bound = lru_cache(maxsize=8)(_CellwiseBound)


def _compute_excess(estimate_cell: Callable[[float], float], target: float, point: float) -> float:
    """Positive where the bound is too large. Roots of logarithms make a Gaussian tail linear in the level."""
    return math.sqrt(-target) - math.sqrt(-estimate_cell(point))


def _find_min_size(tail: _CellwiseBound, level: Fraction, delta: Fraction) -> SampleSize:
    """Solve for one cell, then for the worst cell at that size, until no cell is worse."""
    target = estimate_log(delta) * (1 + 1e-10)

    def resize_bound(size: int) -> _CellwiseBound:
        sample = tail.sample.with_horizon(size)
        return _get_cellwise_bound(tail.method, tail.traits, tail.cell_parameter_type, sample, tail.bound_builder)

    def compute_excess(mean: Fraction, trial: float) -> float:
        size = round(trial)
        estimate = partial(resize_bound(size).estimate_cell, _find_cell(mean, size))
        return _compute_excess(estimate, target, float(level))

    radius = max(level / get_range_width(tail.sample), Fraction(1, _MAX_HORIZON))
    hoeffding_size = math.ceil(Fraction(1 - target) / (2 * radius**2))
    feasible = min(hoeffding_size * 11 // 10 + 1, tail.sample.population or _MAX_HORIZON)
    size, mean = 0, _INITIAL_MEAN
    while size == 0 or compute_excess(mean, size) > 0:
        if compute_excess(mean, feasible) > 0:
            raise NotApplicableError(f"no `horizon` from 1 to {feasible:,} is sufficient", "infeasible")
        size = size or (feasible // 2 if feasible > 1 and compute_excess(mean, feasible // 2) > 0 else 1)
        if compute_excess(mean, size) > 0:
            excess = partial(compute_excess, mean)
            size = round(find_feasible_root(excess, feasible, size, 1e-4, integers=feasible < 10**5))
        mean = resize_bound(size).get_partition(float(level))[0][0]
    return SampleSize(size)


def maximize_over_mean(
    method: MethodInfo, traits: frozenset[Trait], cell_parameter_type: type[Parameters], bound_builder: CellBoundBuilder
) -> MeanInequality:
    """Return `method` for an unknown mean: the maximum over cells of the bounds from `bound_builder`."""

    def build_bound(sample: Sample) -> _CellwiseBound:
        require_fixed_mean(sample)
        require_sampling(traits, sample)
        get_range_width(sample)
        return _get_cellwise_bound(method, traits, cell_parameter_type, sample, bound_builder)

    def solve_horizon(sample: Sample, level: Fraction, delta: Fraction) -> SampleSize:
        return _find_min_size(build_bound(sample), level, delta)

    all_traits = traits | {Trait.TWO_SIDED, Trait.EXPENSIVE}
    return MeanInequality(method, build_bound, all_traits, _CellParameters, solve_horizon=solve_horizon)
