"""Record the assumptions and the problems that validation finds."""

from collections.abc import Iterator
from contextlib import contextmanager

from tailcert.errors import ErrorCode, KeyPath, Problem, Refusal
from tailcert.expressions.arithmetic import IMPRECISE_MESSAGES, ImpreciseError, TooLargeError, UndefinedError
from tailcert.expressions.formatting import format_when_clause, typeset_minus_signs
from tailcert.expressions.interval_arithmetic import DisagreementError
from tailcert.model.facts import Assumption, Phrase
from tailcert.validation.analysis.extrema import PossiblyUndefinedError
from tailcert.validation.assumption_text import REASONS, format_phrase


class AssumptionLog:
    def __init__(self) -> None:
        self._assumptions: dict[str, Assumption] = {}
        self._phrases: dict[str, Phrase] = {}
        self.problems: list[Problem] = []

    @property
    def assumptions(self) -> tuple[Assumption, ...]:
        return tuple(self._assumptions.values())

    @property
    def declarations(self) -> tuple[tuple[str, Phrase], ...]:
        return tuple((entry.key, self._phrases[entry.key]) for entry in self.assumptions if entry.status == "declared")

    def add_declared(self, key: str, phrase: Phrase, reason: str = "") -> None:
        """Record `phrase` as the declared assumption `key`. `reason` defaults to that of its code."""
        self._phrases[key], reason = phrase, reason or REASONS.get(phrase.code, "")
        self._assumptions[key] = Assumption(
            key, typeset_minus_signs(format_phrase(phrase)), "declared", typeset_minus_signs(reason)
        )

    def add_proved(self, key: str, text: str, reason: str) -> None:
        self._assumptions[key] = Assumption(key, typeset_minus_signs(text), "proved", typeset_minus_signs(reason))

    def add_problem(self, code: ErrorCode, key: KeyPath, message: str, remedy: str) -> None:
        if (problem := Problem(code, message, remedy, key)) not in self.problems:
            self.problems.append(problem)

    def build_refusal(self, code: ErrorCode, key: KeyPath, message: str, remedy: str) -> Refusal:
        """Add a problem at `key` that ends validation, and return the refusal with all problems."""
        self.add_problem(code, key, message, remedy)
        return Refusal(*self.problems)

    def raise_problems(self) -> None:
        if self.problems:
            raise Refusal(*self.problems)

    @contextmanager
    def report_errors_at(self, key: KeyPath) -> Iterator[None]:
        """Raise `Refusal` at `key` if its formula may be undefined or is too large to analyse."""
        try:
            yield
        except UndefinedError as cause:
            point = cause.point if isinstance(cause, PossiblyUndefinedError) else None
            predicate = f"may involve {cause}" if point is None else f"involves {cause}{format_when_clause(point)}"
            remedy = "Narrow the ranges of its variables, or keep the operand from zero with `max` or `clip`."
            raise self.build_refusal(
                "unbounded", key, f"This formula {predicate}, so it has no bound.", remedy
            ) from None
        except DisagreementError as error:
            message = f"Two derivations of {error} of this formula disagree, so no fact about it is proved."
            remedy = "Report this spec as a bug in tailcert. An equivalent formula may avoid it."
            raise self.build_refusal("limit", key, message, remedy) from None
        except ImpreciseError:
            raise self.build_refusal("limit", key, *IMPRECISE_MESSAGES) from None
        except TooLargeError:
            message = "This formula, with its rules inlined, is too large to analyse exactly."
            remedy = "Use fewer variables, values and powers, or declare the facts about it and give no formula."
            raise self.build_refusal("limit", key, message, remedy) from None
