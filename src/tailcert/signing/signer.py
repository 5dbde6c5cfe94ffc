"""Add a signature, a timestamp or both. The input file is a prefix of the output."""

from datetime import UTC, datetime
from io import BytesIO
from typing import Any

from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
from pyhanko.sign.fields import SigSeedSubFilter, enumerate_sig_fields
from pyhanko.sign.general import SigningError
from pyhanko.sign.signers import PdfSignatureMetadata, PdfTimeStamper, SimpleSigner, sign_pdf

from tailcert.errors import Problem, Refusal, VerificationError
from tailcert.signing.checking import check_signatures
from tailcert.signing.event_loop import run_in_thread
from tailcert.signing.timestamp_client import TimestampClient


@run_in_thread
def add_signature(content: bytes, signer: SimpleSigner | None, timestamp_url: str | None) -> bytes:
    """Return the PDF `content` signed by `signer` and timestamped by `timestamp_url`; either may be None."""
    client = None if timestamp_url is None else TimestampClient(timestamp_url)
    writer, output = IncrementalPdfFileWriter(BytesIO(content)), BytesIO()
    try:
        if signer:
            _check_validity_period(signer.signing_cert)
            # pyHanko selects the digest algorithm from the key: Ed25519 requires SHA-512.
            metadata = PdfSignatureMetadata(_choose_field_name(writer), subfilter=SigSeedSubFilter.PADES)
            sign_pdf(writer, metadata, signer, timestamper=client, output=output)
        elif client:
            PdfTimeStamper(client).timestamp_pdf(writer, "sha256", output=output)
        else:
            raise Refusal(Problem("invalid", "There is nothing to add.", "Give --key, --timestamp or both."))
        check_signatures(output.getvalue(), ())
    except (OSError, ValueError, TypeError, KeyError) as error:
        if isinstance(error, SigningError) or not client:
            raise Refusal(Problem("invalid", f"Signing failed: {error}")) from None
        message = f"The timestamp authority returned no valid response: {error}"
        remedy = "Check the --timestamp URL and the variables https_proxy, http_proxy and SSL_CERT_FILE."
        raise Refusal(Problem("invalid", message, remedy)) from None
    except VerificationError as error:
        remedy = "Check that the key belongs to the certificate."
        raise Refusal(Problem("invalid", f"The signed file does not verify: {error}.", remedy)) from None
    return output.getvalue()


def _check_validity_period(certificate: Any) -> None:
    now = datetime.now(UTC)
    if now > certificate.not_valid_after:
        reason = f"expired at {certificate.not_valid_after:%Y-%m-%d %H:%M} UTC"
    elif now < certificate.not_valid_before:
        reason = f"is not valid before {certificate.not_valid_before:%Y-%m-%d %H:%M} UTC"
    else:
        return
    remedy = "Use a currently valid certificate, and check the system clock."
    raise Refusal(Problem("invalid", f"The signer's certificate {reason}.", remedy))


def _choose_field_name(writer: IncrementalPdfFileWriter) -> str:
    used_names = {name for name, _, _ in enumerate_sig_fields(writer)}
    candidates = (f"Signature{number}" for number in range(1, len(used_names) + 2))
    return next(name for name in candidates if name not in used_names)
