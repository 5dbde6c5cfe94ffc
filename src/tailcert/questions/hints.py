"""Selecting the additional assumptions that would improve a guarantee."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tailcert.methods.tail_bounds.inequality import Inequality, SettingT
from tailcert.methods.tail_bounds.inversion import get_unknown
from tailcert.methods.tail_bounds.selection import compute_sort_key, rank_inequalities
from tailcert.model.facts import Question
from tailcert.model.guarantees.base import Guarantee, Hint

_MAX_HINTS = 2


def select_hints(
    question: Question, guarantee: Guarantee, trials: Iterable[tuple[str, SettingT, Sequence[Inequality[SettingT]]]]
) -> tuple[Hint, ...]:
    """Return the `trials` (assumption, setting, methods) that improve on `guarantee` for `question`."""
    best_value, unknown = guarantee.candidates[0].value, get_unknown(question)
    hints: list[Hint] = []
    for assumption, setting, methods in trials:
        solution = rank_inequalities(replace(question, method="auto"), setting, methods).get_best()
        value = solution.get_value(unknown) if solution else None
        best_sort_key = compute_sort_key(best_value, unknown, setting)
        if value is not None and compute_sort_key(value, unknown, setting) < best_sort_key:
            hints.append(Hint(assumption=assumption, value=value))
        if len(hints) == _MAX_HINTS:
            break
    return tuple(hints)
