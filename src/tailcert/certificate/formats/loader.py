"""The interface of a format, and the only importer of each one."""

from collections.abc import Iterable
from importlib import import_module
from typing import Protocol, cast

from tailcert.certificate.record import FormatVersion, PlanTimestamp
from tailcert.model.decision_rule import DecisionRule
from tailcert.model.facts import AnyFacts
from tailcert.model.guarantees.base import Guarantee
from tailcert.model.outcome import Outcome
from tailcert.reporting.boundary_table import BoundaryTable
from tailcert.reporting.wording import Figure, Statement
from tailcert.spec.models import Spec
from tailcert.spec.source import Source


class NormativeWording(Protocol):
    def describe_kind(self) -> str: ...

    def describe_statement(self) -> Statement: ...

    def describe_variables(self) -> list[str]: ...

    def list_key_figures(self) -> Iterable[Figure]: ...

    def describe_rule(self, rule: DecisionRule, /) -> Iterable[str]: ...

    def build_tables(self) -> tuple[BoundaryTable, ...]: ...


class CertificateFormat(Protocol):
    """The digests and the normative wording. The matching layout is in `templates/formats/`."""

    def compute_plan_digest(self, spec: Spec, guarantee: Guarantee) -> str: ...

    def compute_result_digest(self, plan_digest: str, outcome: Outcome, timestamp: PlanTimestamp | None) -> str: ...

    def are_departures_listed(self, recorded: Outcome, recomputed: Outcome) -> bool: ...

    def build_wording(
        self, source: Source, facts: AnyFacts, guarantee: Guarantee, outcome: Outcome | None
    ) -> NormativeWording: ...
    def describe_declared_assumptions(self, facts: AnyFacts) -> dict[str, str]: ...


def load_format(version: FormatVersion) -> CertificateFormat:
    return cast(CertificateFormat, import_module(f"tailcert.certificate.formats.v{version}"))
