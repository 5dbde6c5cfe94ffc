"""Load the record and the printed document from a PDF, HTML or JSON file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tailcert.certificate.record import CURRENT_FORMAT, Record
from tailcert.errors import Problem, Refusal
from tailcert.files import read_limited_bytes
from tailcert.verification.document import Document
from tailcert.verification.html_document import read_html

MAX_CERTIFICATE_BYTES = 32 * 2**20
CERTIFICATE_SUFFIXES = (".pdf", ".html", ".htm", ".json")


@dataclass(frozen=True)
class CertificateFile:
    content: bytes
    record: Record
    document: Document | None = None


def load_certificate(path: Path) -> CertificateFile:
    content = read_limited_bytes(path, MAX_CERTIFICATE_BYTES)
    try:
        if content.startswith(b"%PDF-"):
            from tailcert.verification.pdf_document import read_pdf

            document = read_pdf(content)
            return CertificateFile(content, _parse_record(document.record), document)
        text = content.decode("utf-8-sig")
        if text.lstrip().startswith("{"):
            return CertificateFile(content, _parse_record(text))
        document = read_html(text)
        return CertificateFile(content, _parse_record(document.record), document)
    except Refusal as refusal:
        raise Refusal(*(problem.with_default_file(str(path)) for problem in refusal.problems)) from None
    except (ValueError, RecursionError) as error:
        message = f"This is not a tailcert certificate, or it is damaged: {_describe_error(error)}."
        remedy = "Give a PDF, HTML or JSON file just as `tailcert render` or `tailcert evaluate` wrote it."
        raise Refusal(Problem("invalid", message, remedy, file=str(path))) from None


def _parse_record(text: str) -> Record:
    fields = json.loads(text, object_pairs_hook=_reject_duplicate_keys)
    version = fields.get("format") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > CURRENT_FORMAT:
        message = f"The certificate has format {version}, and this release reads formats up to {CURRENT_FORMAT}."
        raise Refusal(Problem("invalid", message, "Install a newer release of tailcert."))
    return Record.model_validate_json(text, strict=True)


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # A reader would believe the first of two values, and a parser the second.
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("its record repeats a key")
    return fields


def _describe_error(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"in its record, {'.'.join(map(str, first['loc']))[:80]!r}: {first['msg']}"
    if isinstance(error, UnicodeError):
        return "it is neither a PDF nor UTF-8 text"
    if isinstance(error, json.JSONDecodeError | RecursionError):
        return "its record is not well-formed JSON"
    return str(error)
