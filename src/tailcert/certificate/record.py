"""The stored form of a certificate."""

from typing import Any, Final, Literal

from pydantic import Field

from tailcert.model.base import StoredModel
from tailcert.model.facts import Assumption
from tailcert.model.guarantees import AnyGuarantee
from tailcert.model.outcome import Outcome
from tailcert.resources import compute_build_id
from tailcert.version import ISSUER

FormatVersion = Literal[1, 2]
CURRENT_FORMAT: Final = 2


class PlanTimestamp(StoredModel):
    """When a timestamp authority saw the plan's PDF."""

    time: str
    authority: str
    trusted: bool


class Record(StoredModel):
    """A plan or, with an `outcome`, a result."""

    format: FormatVersion
    issued_by: str = Field(
        pattern=r"^tailcert [0-9][0-9a-z.+]{0,40}$", description="The release of tailcert that wrote the record."
    )
    build: str | None = Field(
        default=None, description="A hash of the code and templates that wrote the informative part."
    )
    name: str = Field(description="The spec file's name, without folder or suffix.")
    digest: str = Field(description="SHA-256 of the spec's meaning, the frozen method and any outcome.")
    checksum: str = Field(description="SHA-256 of every other field, so that no edit passes unnoticed.")
    house_style: bool = Field(default=False, description="The pages come from the user's own templates.")
    plan_format: FormatVersion = Field(default=1, description="For a result, the format of its plan.")
    plan_digest: str | None = Field(default=None, description="For a result, the digest of its plan.")
    plan_timestamp: PlanTimestamp | None = None
    statement: str = Field(description="The sentence at the head of page one.")
    guarantee: AnyGuarantee
    assumptions: tuple[Assumption, ...]
    outcome: Outcome | None = None
    spec: str = Field(description="The spec's text.")

    @property
    def is_from_this_build(self) -> bool:
        return (self.issued_by, self.build) == (ISSUER, compute_build_id())

    def to_json(self) -> str:
        return self.model_dump_json(indent=2, exclude_defaults=True) + "\n"


def build_record_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Record.model_json_schema()}
