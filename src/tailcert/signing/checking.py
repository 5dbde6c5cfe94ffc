"""Validate a PDF's signatures and timestamps offline, against the roots that the user supplies."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from typing import Any

from pyhanko.pdf_utils.misc import PdfError
from pyhanko.pdf_utils.reader import PdfFileReader
from pyhanko.sign.diff_analysis import ModificationLevel
from pyhanko.sign.validation import (
    DocumentSecurityStore,
    SignatureCoverageLevel,
    validate_pdf_signature,
    validate_pdf_timestamp,
)
from pyhanko.sign.validation.settings import KeyUsageConstraints
from pyhanko_certvalidator import ValidationContext

from tailcert.certificate.record import PlanTimestamp
from tailcert.errors import VerificationError
from tailcert.signing.event_loop import run_in_thread
from tailcert.signing.trust import TrustRoots, permits_signing, permits_timestamping, read_trust_roots

# pyHanko logs a traceback for each untrusted chain, which is an expected result here.
for _library in ("pyhanko", "pyhanko_certvalidator"):
    logging.getLogger(_library).addHandler(logging.NullHandler())

_SIGNER_KEY_USAGE = KeyUsageConstraints(key_usage={"digital_signature", "non_repudiation"})
_VOLATILE_INFO_KEYS = ("/ModDate", "/Producer")  # signing software updates these


@dataclass(frozen=True)
class SignatureReport:
    summary: str
    timestamp: PlanTimestamp | None  # the earliest


@run_in_thread
def check_signatures(content: bytes, trust: Sequence[Path]) -> SignatureReport:
    """Raise `VerificationError` if a signature or timestamp is invalid or, if `trust` is not empty, untrusted."""
    roots = read_trust_roots(trust)
    try:
        reader = PdfFileReader(BytesIO(content))
        if not reader.embedded_signatures:
            raise VerificationError("the PDF contains no signature")
        # PAdES B-LT stores intermediate certificates in the document security store.
        intermediates = list(DocumentSecurityStore.read_dss(reader).load_certs()) if "/DSS" in reader.root else []
        summaries: list[str] = []
        earliest_timestamp, has_later_signer = None, False
        # A timestamp covers all earlier revisions, so it also dates their signatures.
        for signature in reversed(reader.embedded_signatures):
            report = _check_signature(signature, roots, intermediates, earliest_timestamp)
            _check_later_revisions(signature, has_later_signer=has_later_signer)
            has_later_signer |= signature.sig_object_type != "/DocTimeStamp"
            summaries.insert(0, report.summary)
            timestamps = filter(None, (report.timestamp, earliest_timestamp))
            earliest_timestamp = min(timestamps, key=lambda timestamp: timestamp.time, default=None)
    except (PdfError, ValueError, TypeError, LookupError, AttributeError, NotImplementedError, zlib.error):
        raise VerificationError("a signature is malformed") from None
    return SignatureReport("; ".join(summaries), earliest_timestamp)


def _check_signature(
    signature: Any, roots: TrustRoots, intermediates: list[Any], later_timestamp: PlanTimestamp | None
) -> SignatureReport:
    def validate_at(validation_time: datetime | None) -> tuple[Any, Any]:
        # An explicit list of roots, even an empty one, excludes the system's trust store.
        signer_context, timestamp_context = (
            ValidationContext(
                trust_roots=role_roots, other_certs=intermediates, allow_fetching=False, moment=validation_time
            )
            for role_roots in (roots.signer_roots, roots.timestamp_roots)
        )
        if signature.sig_object_type == "/DocTimeStamp":
            return None, validate_pdf_timestamp(signature, timestamp_context)
        status = validate_pdf_signature(
            signature, signer_context, timestamp_context, key_usage_settings=_SIGNER_KEY_USAGE
        )
        return status, status.timestamp_validity

    requires_trust = bool(roots.signer_roots)
    signer_status, timestamp_status = validate_at(
        datetime.fromisoformat(later_timestamp.time) if later_timestamp else None
    )
    if timestamp_status and requires_trust:
        # Validating at the attested time lets a signature outlast its certificates.
        signer_status, timestamp_status = validate_at(timestamp_status.timestamp)
    descriptions = []
    for status, action, role, permits_role in (
        (signer_status, "signed", "signer", permits_signing),
        (timestamp_status, "timestamped", "timestamp", permits_timestamping),
    ):
        if status is None:
            continue
        if not (status.intact and status.valid):
            raise VerificationError(f"the content differs from the content that was {action}")
        descriptions.append(description := f"{action} by {_get_subject_name(status)}")
        if requires_trust and not status.trusted:
            raise VerificationError(
                f"the file was {description}, whose certificate has no valid chain to a {role} root, was"
                " outside its validity period or has the wrong key usage. With several --trust files, the"
                " last contains the timestamp roots and the others the signer roots"
            )
        if requires_trust and not permits_role(status.signing_cert, list(status.validation_path)):
            raise VerificationError(f"the file was {description}, whose extended key usage excludes the {role} role")
    summary = " and ".join(descriptions)
    if timestamp_status is None:
        return SignatureReport(summary, None)
    time = f"{timestamp_status.timestamp.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    timestamp = PlanTimestamp(time=time, authority=_get_subject_name(timestamp_status), trusted=requires_trust)
    return SignatureReport(f"{summary} at {time}", timestamp)


def _check_later_revisions(signature: Any, *, has_later_signer: bool) -> None:
    """Allow only validation data, timestamps and further signatures after the validated `signature`."""
    if signature.coverage == SignatureCoverageLevel.ENTIRE_FILE:
        return
    # A new visible field requires a later signer, because anyone can obtain a timestamp.
    allowed_levels = {ModificationLevel.LTA_UPDATES}
    if has_later_signer:
        allowed_levels.add(ModificationLevel.FORM_FILLING)
    reader = signature.reader
    if not (
        signature.coverage == SignatureCoverageLevel.ENTIRE_REVISION
        and getattr(signature.diff_result, "modification_level", None) in allowed_levels
        and signature.summarise_integrity_info()["docmdp_ok"]
        and _read_document_info(reader.get_historical_resolver(signature.signed_revision))
        == _read_document_info(reader)
    ):
        raise VerificationError("the file was modified after it was signed or timestamped")


def _read_document_info(revision: Any) -> dict[str, Any]:
    trailer = revision.trailer_view
    info = trailer["/Info"] if "/Info" in trailer else {}
    return {key: info[key] for key in info if key not in _VOLATILE_INFO_KEYS}


def _get_subject_name(status: Any) -> str:
    return "".join(filter(str.isprintable, status.signing_cert.subject.human_friendly))
