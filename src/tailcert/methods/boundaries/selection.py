"""Selecting one curve by its geometric mean over the focus.

The selection depends only on the spec, so it costs no δ. The pointwise minimum of two curves is invalid.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations

import numpy as np

from tailcert.errors import NotApplicableError
from tailcert.methods.boundaries.curve import BoundaryMethod, Focus, restore_curve
from tailcert.methods.boundaries.registry import BOUNDARY_METHODS
from tailcert.methods.ranking import Ranking, rank_methods
from tailcert.methods.registry import Registry, Trait
from tailcert.methods.tail_bounds.sides import is_side_symmetric, join_method_names
from tailcert.model.guarantees.base import Candidate, Proof
from tailcert.model.sum_process import Side, SumProcess
from tailcert.numerics.arrays import FloatArray
from tailcert.numerics.exact import round_to_rational

# The fractions of δ that are tried for the higher of two asymmetric sides.
_DELTA_FRACTIONS = (Fraction(3, 5), Fraction(3, 4), Fraction(9, 10), Fraction(99, 100))
_RANKING_POINT_COUNT = 96
_RANKING_DIGITS = 6


@dataclass(frozen=True)
class BoundarySelection:
    method: str
    proofs: tuple[Proof, ...]
    candidates: tuple[Candidate, ...]  # a value is the geometric mean of that boundary over the focus


class NoBoundaryError(NotApplicableError):
    """No method applies, or the requested one does not. `candidates` has the result of each method."""

    def __init__(self, rejection: NotApplicableError, candidates: Sequence[Candidate]) -> None:
        super().__init__(str(rejection), rejection.code)
        self.candidates = candidates


@dataclass(frozen=True)
class _SideSolution:
    method: BoundaryMethod
    proof: Proof
    thresholds: FloatArray  # on the ranking grid


_Solution = tuple[_SideSolution, ...]


def _compute_geometric_mean(solution: _Solution) -> Fraction:
    thresholds = np.max([side.thresholds for side in solution], axis=0)
    return round_to_rational(float(np.exp(np.log(np.maximum(thresholds, 1e-300)).mean())), _RANKING_DIGITS)


def select_boundary(
    process: SumProcess,
    delta: Fraction,
    focus: tuple[Fraction, Fraction],
    method_name: str = "auto",
    methods: Iterable[BoundaryMethod] = BOUNDARY_METHODS,
    max_tabulated: Fraction = Fraction(0),
) -> BoundarySelection:
    """Return `method_name`, or the lowest of `methods` over `focus`, for `process` at `delta`.

    The curve holds for all time and is computable up to V = `max_tabulated`. Raises `NoBoundaryError`.
    """
    solver, registry = _BoundarySolver(process, delta, Focus(*focus, max_tabulated)), Registry(*methods)
    ranking = rank_methods(registry, lambda method, _: solver.solve_method(method), _compute_geometric_mean)
    if method_name == "auto":
        solver.add_best_pair(ranking)
        name = next(iter(ranking.sort_names()), "")
        rejection = NotApplicableError("no method gives a growing boundary", "infeasible")
    else:
        name = method.name if (method := registry.find_method(method_name)) else ""
        rejection = NotApplicableError(f"`{method_name}` does not give a growing boundary", "question")
    candidates = ranking.list_candidates(_compute_geometric_mean)
    if name not in ranking.solutions:
        raise NoBoundaryError(ranking.rejections.get(name, rejection), candidates)
    return BoundarySelection(name, tuple(side.proof for side in ranking.solutions[name]), candidates)


class _BoundarySolver:
    def __init__(self, process: SumProcess, delta: Fraction, focus: Focus) -> None:
        self.process, self.delta, self.focus = process, delta, focus
        # V is zero or at least one step's amount. A threshold of zero in between must not decide the ranking.
        min_variance = min(block.step.variance_process.min_positive_amount for block in process.blocks)
        low = min(max(focus.low, min_variance), focus.high)
        self._grid = Focus(low, focus.high).compute_grid(_RANKING_POINT_COUNT)
        self._asymmetric_sides: list[_SideSolution] = []

    def solve_method(self, method: BoundaryMethod) -> _Solution:
        """Tune `method` for each side. Two sides split δ equally."""
        if self.process.side != "both" or Trait.TWO_SIDED in method.traits:
            return (self._solve_side(method, self.process.side, self.delta),)
        if is_side_symmetric(self.process):
            upper = self._solve_side(method, "upper", self.delta / 2)
            return upper, replace(upper, proof=upper.proof.model_copy(update={"side": "lower"}))
        solutions, rejections = [], []
        for side in ("upper", "lower"):
            try:
                solutions.append(self._solve_side(method, side, self.delta / 2))
            except NotApplicableError as rejection:
                rejections.append(NotApplicableError(f"for the {side} side: {rejection}", rejection.code))
        if Trait.SELF_NORMALISED not in method.traits:
            self._asymmetric_sides += solutions
        if rejections:
            raise rejections[0]
        return tuple(solutions)

    def add_best_pair(self, ranking: Ranking[_Solution]) -> None:
        """Add to `ranking` the best method for each asymmetric side, with more of δ for the higher side."""
        compute_score = _compute_geometric_mean

        def add_pair(pair: _Solution) -> None:
            pair = tuple(sorted(pair, key=lambda side: side.proof.side == "lower"))
            ranking.add_candidate(join_method_names(side.proof.method for side in pair), lambda: pair)

        pairs = [pair for pair in combinations(self._asymmetric_sides, 2) if pair[0].proof.side != pair[1].proof.side]
        if not pairs:
            return
        best = min(pairs, key=lambda pair: (compute_score(pair), compute_score(pair[:1]) * compute_score(pair[1:])))
        add_pair(best)
        lower, higher = sorted(best, key=lambda side: compute_score((side,)))
        with suppress(NotApplicableError):
            for fraction in _DELTA_FRACTIONS:
                pair = (
                    self._solve_side(lower.method, lower.proof.side, self.delta * (1 - fraction)),
                    self._solve_side(higher.method, higher.proof.side, self.delta * fraction),
                )
                if compute_score(pair) >= compute_score(best):
                    break
                add_pair(best := pair)

    def _solve_side(self, method: BoundaryMethod, side: Side, delta: Fraction) -> _SideSolution:
        process = self.process.orient_to_side(side)
        tuning = method.build_implementation(process).tune_parameters(delta, self.focus)
        with np.errstate(divide="ignore"):  # `delta` can underflow a float
            thresholds = restore_curve(method, process, delta, tuning).estimate_thresholds(self._grid)
        if not np.isfinite(thresholds).all():
            raise NotApplicableError("the thresholds over `focus` are outside the range of floats", "precision")
        return _SideSolution(method, Proof(method=method.name, side=side, delta=delta, tuning=tuning), thresholds)
