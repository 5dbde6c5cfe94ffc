"""Ranking the inequalities for a question, and building the guarantee of the best one."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

from tailcert.errors import NotApplicableError, Problem, Refusal
from tailcert.methods.ranking import Ranking, rank_methods
from tailcert.methods.registry import Registry, Trait
from tailcert.methods.tail_bounds.inequality import Inequality, SettingT
from tailcert.methods.tail_bounds.inversion import MAX_HORIZON, Solution, get_unknown, solve_unknown
from tailcert.methods.tail_bounds.sides import is_side_symmetric
from tailcert.methods.tail_bounds.union_bound import SideAssignment, apply_to_side, assign_sides
from tailcert.model.facts import Question
from tailcert.model.guarantees.margin import MarginGuarantee
from tailcert.model.guarantees.threshold import ThresholdGuarantee
from tailcert.model.sample import Sample
from tailcert.model.sum_process import Side, Step, SumProcess


def select_threshold(
    question: Question,
    process: SumProcess,
    inequalities: Iterable[Inequality[SumProcess]],
    baseline_names: Sequence[str] = (),
) -> ThresholdGuarantee:
    """Solve `question` for `process` with the best of `inequalities`, compared with `baseline_names`."""
    solution, fields = _select_solution(question, process, list(inequalities), baseline_names, "threshold")
    return ThresholdGuarantee(kind="threshold", threshold=solution.level, **fields)


def select_margin(
    question: Question, sample: Sample, inequalities: Iterable[Inequality[Sample]], baseline_names: Sequence[str] = ()
) -> MarginGuarantee:
    """Solve `question` for `sample` with the best of `inequalities`, compared with `baseline_names`."""
    solution, fields = _select_solution(question, sample, list(inequalities), baseline_names, "epsilon")
    return MarginGuarantee(kind="margin", epsilon=solution.level, holds_from=solution.holds_from, **fields)


def rank_inequalities(
    question: Question, setting: SettingT, inequalities: Sequence[Inequality[SettingT]]
) -> Ranking[Solution]:
    """Solve `question` for `setting` with each of `inequalities`, and with the best pair for two sides."""
    unknown = get_unknown(question)

    def solve_candidate(inequality: Inequality[SettingT], ranking: Ranking[Solution]) -> Solution:
        assignment = assign_sides(inequality, setting.side, equal_split=question.method in inequality.info.names)
        return solve_unknown(assignment, setting, question, ranking.get_best())

    ranking = rank_methods(
        inequalities, solve_candidate, lambda solution: compute_sort_key(solution.get_value(unknown), unknown, setting)
    )
    if question.method == "auto" and setting.side == "both" and not is_side_symmetric(setting):
        _add_best_pair(ranking, question, setting, inequalities)
    return ranking


def set_solved_horizon(setting: SettingT, horizon: int | str | None) -> SettingT:
    """Return `setting` with `horizon`, if the horizon was the unknown and is finite."""
    return setting.with_horizon(horizon) if isinstance(horizon, int) and setting.horizon is None else setting


def compute_sort_key(value: Fraction | None, unknown: str, setting: SumProcess | Sample) -> Fraction:
    """Return a key that sorts a better `value` of `unknown` first. `None` is an unlimited horizon."""
    if value is None:
        return Fraction(-MAX_HORIZON - 1)
    return -value if unknown == "horizon" and isinstance(setting, SumProcess) else value


def is_vacuous(setting: SumProcess | Sample, level: Fraction, delta: Fraction) -> bool:
    """Return whether the guarantee for `level` and `delta` holds for all data in the range of `setting`."""
    if delta >= 1:
        return True
    if isinstance(setting, Sample):
        width = setting.observation.range.width
        return width is not None and level >= width * (2 if setting.arms else 1)
    sides: tuple[Side, ...] = ("upper", "lower") if setting.side == "both" else (setting.side,)
    max_sums = [setting.orient_to_side(side).compute_max_total(_get_max_increment) for side in sides]
    return all(max_sum is not None and level >= max_sum for max_sum in max_sums)


def _get_max_increment(step: Step) -> Fraction | None:
    """A negative increment counts as zero, since the sum may have crossed before it."""
    return None if step.range.high is None else max(step.range.high, Fraction(0))


def _select_solution(
    question: Question,
    setting: SettingT,
    inequalities: Sequence[Inequality[SettingT]],
    baseline_names: Sequence[str],
    level_name: str,
) -> tuple[Solution, dict[str, Any]]:
    """Return the selected solution, and the fields of its guarantee that `Guarantee` declares."""
    requested = Registry(*inequalities).find_method(question.method)
    if requested is None and question.method != "auto":
        message = f"{question.method} does not apply: it answers another kind of question"
        raise _build_method_refusal(message, "Remove `method`, or see `tailcert methods`.")
    ranking = rank_inequalities(question, setting, inequalities)
    solution = ranking.solutions.get(requested.name) if requested else ranking.get_best()
    if solution is None:
        raise _build_refusal(ranking, requested.name if requested else None)
    unknown = get_unknown(question)
    candidates = ranking.list_candidates(lambda candidate: candidate.get_value(unknown))
    solved = {candidate.method: candidate for candidate in candidates if candidate.refused is None}
    delta = solution.delta if question.delta is None else max(solution.delta, question.delta)
    return solution, {
        "side": setting.side,
        "delta": delta,
        "horizon": solution.horizon or "unlimited",
        "method": solution.method,
        "proofs": solution.proofs,
        "ranked_by": level_name if unknown == "level" else unknown,
        "holds": delta == question.delta if unknown == "delta" and question.delta is not None else None,
        "vacuous": is_vacuous(set_solved_horizon(setting, solution.horizon), solution.level, delta),
        "candidates": candidates,
        "textbook": next((solved[name] for name in baseline_names if name in solved), None),
    }


def _add_best_pair(
    ranking: Ranking[Solution], question: Question, setting: SettingT, inequalities: Sequence[Inequality[SettingT]]
) -> None:
    """Asymmetric sides may each have a different best inequality."""
    candidates = [
        inequality
        for inequality in inequalities
        if not ({Trait.EXPENSIVE, Trait.TWO_SIDED} <= inequality.traits and inequality.name in ranking.solutions)
    ]
    initial = (
        ranking.get_best()
        or rank_inequalities(replace(question, side="upper"), setting.orient_to_side("upper"), candidates).get_best()
    )
    if initial is None:
        return
    solved_setting = set_solved_horizon(setting, initial.horizon)
    upper = _find_best_inequality(candidates, solved_setting, "upper", initial.level)
    lower = _find_best_inequality(candidates, solved_setting, "lower", initial.level)
    if upper and lower and (upper is not lower or upper.name not in ranking.solutions):
        pair = SideAssignment(((upper, "upper"), (lower, "lower")))
        ranking.add_candidate(pair.name, lambda: solve_unknown(pair, setting, question, ranking.get_best()))


def _find_best_inequality(
    inequalities: Sequence[Inequality[SettingT]], setting: SettingT, side: Side, level: Fraction
) -> Inequality[SettingT] | None:
    estimates = []
    for inequality in inequalities:
        with suppress(NotApplicableError):
            estimates.append((apply_to_side(inequality, setting, side).estimate_log_bound(float(level)), inequality))
    return min(estimates, key=lambda pair: pair[0])[1] if estimates else None


def _build_method_refusal(message: str, remedy: str) -> Refusal:
    return Refusal(Problem("not-applicable", message, remedy, ("method",)))


def _build_refusal(ranking: Ranking[Solution], requested_name: str | None) -> Refusal:
    if requested_name:
        best = ranking.get_best()
        remedy = f"Remove `method`: {best.method} applies." if best else "State the missing fact."
        return _build_method_refusal(f"{requested_name} does not apply: {ranking.rejections[requested_name]}", remedy)
    reasons = "".join(f"\n    {name}: {rejection}" for name, rejection in ranking.rejections.items())
    remedy = "State a range, a variance or a sub-Gaussian proxy; give a horizon or a budget; or ask for less."
    return Refusal(Problem("not-applicable", f"no method proves a guarantee for this spec:{reasons}", remedy))
