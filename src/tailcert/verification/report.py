"""The findings of `verify`."""

from dataclasses import dataclass
from typing import Literal

from tailcert.certificate.issue import Certificate
from tailcert.certificate.record import PlanTimestamp

Status = Literal["verified", "incomplete", "failed"]


@dataclass(frozen=True)
class Check:
    obligation: str
    status: Literal["passed", "failed", "not-checked"]
    detail: str = ""


@dataclass(frozen=True)
class Verification:
    """The checks in order, up to the first that failed. `certificate` is set only if none did."""

    file: str
    status: Status
    checks: tuple[Check, ...]
    certificate: Certificate | None = None
    claim: str = ""
    not_checked: tuple[str, ...] = ()
    timestamp: PlanTimestamp | None = None

    @property
    def verified(self) -> bool:
        return self.status == "verified"


class NotCheckedError(Exception):
    """A check needs evidence that was not given. The message names it."""


class IncompleteError(NotCheckedError):
    """As `NotCheckedError`, for something that a reader would act on."""
