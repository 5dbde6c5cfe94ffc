"""Identify an existing output file from its content, without the manifest."""

import json
import logging
import re
from io import BytesIO

from tailcert.batch.options import Format

_GENERATOR_MARKERS = (
    b'id="tailcert-record"',
    b'"issued_by": "tailcert',
    b'pdf:Producer="tailcert"',
    b"\n- Issued by tailcert ",
    b'content="tailcert',
)
_HTML_RECORD = re.compile(rb'<script[^<>]* id="tailcert-record"[^<>]*>(.*?)</script>', re.DOTALL)
_MARKDOWN_DIGEST = re.compile(rb"^- Digest: `([0-9a-f]{64})`", re.MULTILINE)

# pypdf logs a warning for a corrupt file, which read_digest reports through its return value.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def is_signed_pdf(content: bytes) -> bool:
    return content.startswith(b"%PDF-") and b"/ByteRange" in content


def is_generated_file(content: bytes) -> bool:
    """Return whether `content` is unsigned output of tailcert."""
    return any(marker in content for marker in _GENERATOR_MARKERS) and not is_signed_pdf(content)


def read_digest(content: bytes, file_format: Format) -> str | None:
    """Return the digest that a certificate file states, or None if it has no unique readable digest."""
    try:
        if file_format == "md":
            (encoded_digest,) = set(_MARKDOWN_DIGEST.findall(content))
            return str(encoded_digest.decode())
        if file_format == "html":
            (content,) = _HTML_RECORD.findall(content)
        elif file_format == "pdf":
            from pypdf import PdfReader

            (content,) = PdfReader(BytesIO(content)).attachments["record.json"]
        digest: str = json.loads(content)["digest"]
        return digest if re.fullmatch("[0-9a-f]{64}", digest) else None
    except Exception:  # pypdf raises arbitrary exception types for a corrupt file
        return None
