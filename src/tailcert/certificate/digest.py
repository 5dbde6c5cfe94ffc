"""SHA-256 over RFC 8785 JSON, with exact numbers as strings and defaults left out."""

import hashlib
from typing import Any

import rfc8785
from pydantic import BaseModel

from tailcert.certificate.record import Record


def dump_model(model: BaseModel, exclude: Any = None) -> dict[str, Any]:
    """Return the JSON value of `model` without defaults and without the fields in `exclude`."""
    return model.model_dump(mode="json", exclude=exclude, exclude_defaults=True)


def hash_json(value: Any) -> str:
    return hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def compute_checksum(record: Record) -> str:
    return hash_json(dump_model(record, {"checksum"}))


def update_record(record: Record, **changes: object) -> Record:
    """Return `record` with `changes` applied and its checksum recomputed."""
    record = record.model_copy(update=changes)
    return record.model_copy(update={"checksum": compute_checksum(record)})
