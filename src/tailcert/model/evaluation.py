"""The result of applying a guarantee to data."""

from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

from tailcert.model.outcome import Outcome

FindingsT = TypeVar("FindingsT")


@dataclass(frozen=True, eq=False)
class Evaluation(Generic[FindingsT]):
    outcome: Outcome  # without the sentences of `departures`, which the certificate adds
    findings: FindingsT  # the values from which `reporting` explains `outcome`; None without the data

    def update_outcome(self, **fields: object) -> Self:
        return replace(self, outcome=self.outcome.model_copy(update=fields))
