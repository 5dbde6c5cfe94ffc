"""The manifest: a cache of the files that tailcert wrote to an output directory."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tailcert.batch.job import CertificateSummary
from tailcert.batch.options import Format
from tailcert.errors import Refusal
from tailcert.files import write_atomically

_MANIFEST_NAME = ".tailcert-manifest"


@dataclass
class ManifestEntry:
    """The certificate files of one spec."""

    spec: str  # relative to the output directory
    fingerprint: str = ""  # hash of the spec's bytes and the style
    summary: CertificateSummary = field(default_factory=lambda: CertificateSummary("failed"))
    hashes: dict[Format, str] = field(default_factory=dict)
    stale_hashes: dict[Format, str] = field(default_factory=dict)

    def matches_fingerprint(self, fingerprint: str) -> bool:
        return self.fingerprint == fingerprint != ""


def read_manifest(output_directory: Path) -> dict[str, ManifestEntry]:
    """Return the entries by file stem, or no entries if the manifest is missing or invalid."""
    try:
        content = (output_directory / _MANIFEST_NAME).read_bytes()
        return TypeAdapter(dict[str, ManifestEntry]).validate_json(content)
    except (OSError, ValidationError):
        return {}


def write_manifest(output_directory: Path, entries: Mapping[str, ManifestEntry]) -> None:
    path = output_directory / _MANIFEST_NAME
    fields = {stem: asdict(entry) for stem, entry in entries.items() if entry.hashes or entry.stale_hashes}
    if fields or path.exists():
        with suppress(Refusal):  # a cache write error must not mask the error that ended the run
            write_atomically(path, json.dumps(fields, sort_keys=True).encode())
