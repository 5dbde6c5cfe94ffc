"""Read private keys and X.509 certificates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyhanko.keys import load_certs_from_pemder_data, load_private_key_from_pemder_data
from pyhanko.sign.signers import SimpleSigner
from pyhanko_certvalidator.registry import SimpleCertificateStore

from tailcert.errors import Problem, Refusal
from tailcert.files import read_limited_bytes

_MAX_FILE_BYTES = 2**22


def read_certificates(paths: Sequence[Path]) -> list[Any]:
    certificates = []
    for path in paths:
        try:
            file_certificates = list(load_certs_from_pemder_data(read_limited_bytes(path, _MAX_FILE_BYTES)))
            # Parsing is lazy, so corruption is detected only when a field is read.
            is_usable = bool(file_certificates) and all(certificate.native for certificate in file_certificates)
        except (ValueError, TypeError):
            is_usable = False
        if not is_usable:
            raise Refusal(Problem("invalid", "The file contains no X.509 certificate in PEM or DER.", file=str(path)))
        certificates += file_certificates
    return certificates


def read_signer(key: Path, chain: Sequence[Path], passphrase: str | None) -> SimpleSigner:
    """Read a PKCS #12 file, or a PEM or DER key with its certificate first in `chain`."""
    content, certificates = read_limited_bytes(key, _MAX_FILE_BYTES), read_certificates(chain)
    password = passphrase.encode() if passphrase else None
    try:
        if certificates and key.suffix.lower() not in (".p12", ".pfx"):
            private_key = load_private_key_from_pemder_data(content, password)
            store = SimpleCertificateStore.from_certs(certificates)  # type: ignore[no-untyped-call]
            return SimpleSigner(certificates[0], private_key, store)
        signer: SimpleSigner = SimpleSigner.load_pkcs12_data(content, certificates, password)
    # pyHanko does not check that a PKCS #12 file contains both a key and a certificate.
    except (ValueError, TypeError, OSError, AttributeError):
        remedy = (
            "Give a PKCS #12 file, or a PEM key together with --cert."
            " The passphrase comes from TAILCERT_PASSPHRASE, or is asked for at a terminal."
        )
        message = "The key cannot be read: the passphrase or the file is wrong."
        raise Refusal(Problem("invalid", message, remedy, file=str(key))) from None
    return signer
