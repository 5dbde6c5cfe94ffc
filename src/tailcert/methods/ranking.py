"""Solving a question with every method, and ranking the solutions.

Taking the best costs no δ, because each solution is computed from the spec alone.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import Generic, TypeVar

from tailcert.errors import NotApplicableError
from tailcert.methods.registry import Method, Trait
from tailcert.model.guarantees.base import Candidate

InputT = TypeVar("InputT")
ImplementationT = TypeVar("ImplementationT")
SolutionT = TypeVar("SolutionT")


@dataclass
class Ranking(Generic[SolutionT]):
    """The solution or the rejection of each method, by name. A smaller `sort_key` is better."""

    sort_key: Callable[[SolutionT], Fraction]
    preference: list[str]  # breaks ties; a name that is not listed comes last
    solutions: dict[str, SolutionT] = field(default_factory=dict)
    rejections: dict[str, NotApplicableError] = field(default_factory=dict)

    def add_candidate(self, name: str, solve: Callable[[], SolutionT]) -> None:
        """Record the result of `solve` under `name`, unless `name` already has one that is as good."""
        try:
            solution = solve()
        except NotApplicableError as rejection:
            if name not in self.solutions:
                self.rejections.setdefault(name, rejection)
            return
        if name not in self.solutions or self.sort_key(solution) < self.sort_key(self.solutions[name]):
            self.solutions[name] = solution
            self.rejections.pop(name, None)

    def sort_names(self) -> list[str]:
        """Return the names of the methods that have a solution, best first."""
        indices = {name: index for index, name in enumerate(self.preference)}
        return sorted(
            self.solutions, key=lambda name: (self.sort_key(self.solutions[name]), indices.get(name, len(indices)))
        )

    def get_best(self) -> SolutionT | None:
        return next((self.solutions[name] for name in self.sort_names()), None)

    def list_candidates(self, get_value: Callable[[SolutionT], Fraction | None]) -> tuple[Candidate, ...]:
        """Return the solved candidates with their `get_value`, best first, and then the rejected ones."""
        return (
            *(Candidate(method=name, value=get_value(self.solutions[name])) for name in self.sort_names()),
            *(
                Candidate(method=name, refused=str(rejection), code=rejection.code)
                for name, rejection in self.rejections.items()
            ),
        )


def rank_methods(
    methods: Iterable[Method[InputT, ImplementationT]],
    solve_candidate: Callable[[Method[InputT, ImplementationT], Ranking[SolutionT]], SolutionT],
    sort_key: Callable[[SolutionT], Fraction],
    is_complete: Callable[[Ranking[SolutionT]], bool] = lambda _: False,
) -> Ranking[SolutionT]:
    """Rank `methods` by `sort_key`, and skip the rest of them once the ranking `is_complete`.

    `solve_candidate` also receives the ranking so far, to prune its search.
    """
    methods = list(methods)
    ranking = Ranking(sort_key, [method.name for method in methods])
    for method in sorted(methods, key=lambda method: Trait.EXPENSIVE in method.traits):
        ranking.add_candidate(method.name, partial(solve_candidate, method, ranking))
        if is_complete(ranking):
            break
    return ranking
