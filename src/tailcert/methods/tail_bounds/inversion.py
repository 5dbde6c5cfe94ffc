"""Solving an inequality for the level, for δ or for the horizon."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Literal

from tailcert.errors import NotApplicableError
from tailcert.methods.tail_bounds.inequality import MeanInequality, SettingT
from tailcert.methods.tail_bounds.levels import TIE_TOLERANCE, iter_candidate_levels
from tailcert.methods.tail_bounds.union_bound import SideAssignment, UnionBound
from tailcert.model.facts import Question
from tailcert.model.guarantees.base import Proof
from tailcert.model.sample import Sample
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.balls import estimate_log
from tailcert.numerics.search import find_last_feasible

MAX_HORIZON = 10**15
_MAX_RETRIES = 28
_UNDECIDED_MESSAGE = "ball arithmetic could not verify the solution"

Unknown = Literal["level", "delta", "horizon"]


@dataclass(frozen=True)
class Solution:
    """A proved statement. `delta` is the minimum that `proofs` attain."""

    method: str
    level: Fraction
    delta: Fraction
    horizon: int | None
    proofs: tuple[Proof, ...]
    holds_from: int | None = None

    def get_value(self, unknown: Unknown) -> Fraction | None:
        """Return the value of `unknown`. `None` is an unlimited horizon."""
        if unknown == "horizon":
            return None if self.horizon is None else Fraction(self.horizon)
        return self.level if unknown == "level" else self.delta


def get_unknown(question: Question) -> Unknown:
    """Return what `question` omits. A complete statement is checked by solving for δ."""
    if question.level is None:
        return "level"
    return "horizon" if question.horizon is None else "delta"


def solve_unknown(
    assignment: SideAssignment[SettingT], setting: SettingT, question: Question, initial: Solution | None
) -> Solution:
    """Solve `question` for `setting` with `assignment`. The search starts at `initial`."""
    level, delta = question.level, question.delta
    if delta is not None and level is None:
        initial_level = initial.level if initial else Fraction(1)
        return _solve_level(UnionBound(assignment, setting), setting.horizon, delta, initial_level)
    if level is None:
        raise NotApplicableError("requires two of `delta`, `horizon` and the level", "question")
    if delta is not None and question.horizon is None:
        return _solve_horizon(assignment, setting, level, delta, (initial and initial.horizon) or 1)
    return _prove_statement(UnionBound(assignment, setting), setting.horizon, level, delta)


def _prove_statement(
    union_bound: UnionBound[SettingT], horizon: int | None, level: Fraction, delta: Fraction | None
) -> Solution:
    proofs, min_delta = union_bound.build_proofs(level, delta)
    return Solution(union_bound.assignment.name, level, min_delta, horizon, proofs)


def _solve_level(
    union_bound: UnionBound[SettingT], horizon: int | None, delta: Fraction, initial: Fraction
) -> Solution:
    for level in iter_candidate_levels(union_bound, delta, initial):
        solution = _prove_statement(union_bound, horizon, level, delta)
        if solution.delta <= delta:
            return solution
    raise NotApplicableError(_UNDECIDED_MESSAGE, "precision")


def _solve_horizon(
    assignment: SideAssignment[SettingT], setting: SettingT, level: Fraction, delta: Fraction, initial_horizon: int
) -> Solution:
    def prove_at_horizon(horizon: int) -> Solution:
        return _prove_statement(UnionBound(assignment, setting.with_horizon(horizon)), horizon, level, delta)

    if isinstance(setting, SumProcess) and (
        unlimited_solution := _solve_unlimited_horizon(assignment, setting, level, delta)
    ):
        return unlimited_solution
    (inequality, side), *other_sides = assignment.parts
    if isinstance(inequality, MeanInequality) and inequality.solve_horizon and not other_sides:
        size = inequality.solve_horizon(setting.orient_to_side(side), level, delta)
        solution = prove_at_horizon(size.horizon)
        if solution.delta <= delta:
            return replace(solution, holds_from=size.holds_from)
        raise NotApplicableError(_UNDECIDED_MESSAGE, "precision")

    decreases_with_horizon = isinstance(setting, Sample)
    max_horizon = (setting.population if isinstance(setting, Sample) else None) or MAX_HORIZON
    log_delta = estimate_log(delta)
    # A float just under a level on a lattice would count reaching it as exceeding it.
    float_level = math.nextafter(float(level), math.inf)

    @cache
    def compute_excess(trial_horizon: float) -> float:
        union_bound = UnionBound(assignment, setting.with_horizon(round(trial_horizon)))
        log_bound = min(union_bound.estimate_log_bound(float_level), -1e-9)
        # The logarithm of the tail is proportional to the horizon for a mean, and to its inverse for a sum.
        return (1 - log_bound / log_delta if decreases_with_horizon else log_delta / log_bound - 1) - TIE_TOLERANCE

    infeasible_end, feasible_end = (1, max_horizon) if decreases_with_horizon else (max_horizon, 1)
    root = find_last_feasible(
        compute_excess,
        min(initial_horizon, max_horizon),
        feasible_end=feasible_end,
        infeasible_end=infeasible_end,
        integers=True,
    )
    if root is None:
        raise NotApplicableError(f"no `horizon` from 1 to {max_horizon:,} attains `delta`", "infeasible")
    horizon = round(root)
    for retry_index in range(_MAX_RETRIES):
        solution = prove_at_horizon(horizon)
        if solution.delta <= delta:
            return solution
        stride = max(1, 2**retry_index // 4)
        horizon += stride if decreases_with_horizon else -stride
        if not 1 <= horizon <= max_horizon:
            break
    raise NotApplicableError(_UNDECIDED_MESSAGE, "precision")


def _solve_unlimited_horizon(
    assignment: SideAssignment[SumProcess], process: SumProcess, level: Fraction, delta: Fraction
) -> Solution | None:
    """Return a solution for every horizon, which a variance budget or a stopping rule can allow."""
    if process.at_end or process.quantity != "increments":
        return None
    try:
        solution = _prove_statement(UnionBound(assignment, process), None, level, delta)
    except NotApplicableError:
        return None
    return solution if solution.delta <= delta else None
