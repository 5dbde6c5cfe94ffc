"""Which roots and certificates may authenticate a signer, and which a timestamp authority."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tailcert.signing.keys import read_certificates

_ANY_PURPOSE = "2.5.29.37.0"
_TIME_STAMPING = "1.3.6.1.5.5.7.3.8"
_SIGNING_PURPOSES = {
    _ANY_PURPOSE,
    "1.3.6.1.5.5.7.3.2",  # clientAuth, the only purpose on many personal certificates
    "1.3.6.1.5.5.7.3.3",  # codeSigning
    "1.3.6.1.5.5.7.3.4",  # emailProtection
    "1.3.6.1.5.5.7.3.36",  # documentSigning
    "1.2.840.113583.1.1.5",  # Adobe authentic documents
    "1.3.6.1.4.1.311.10.3.12",  # Microsoft document signing
}


@dataclass(frozen=True)
class TrustRoots:
    signer_roots: list[Any]
    timestamp_roots: list[Any]


def read_trust_roots(paths: Sequence[Path]) -> TrustRoots:
    """Read timestamp roots from the last file and signer roots from the others. One file supplies both.

    A root rarely states its purpose, and inferring it from the PDF would let a forger choose it.
    """
    return TrustRoots(read_certificates(paths[:-1] or paths), read_certificates(paths[-1:]))


def permits_signing(certificate: Any, chain: Sequence[Any]) -> bool:
    """Return whether the extended key usages of `certificate` and its `chain` allow document signing."""
    return _TIME_STAMPING not in _get_purposes(certificate) and all(
        _get_purposes(member) & _SIGNING_PURPOSES for member in (certificate, *chain)
    )


def permits_timestamping(certificate: Any, chain: Sequence[Any]) -> bool:
    """Return whether `certificate` asserts timeStamping and no member of its `chain` excludes it."""
    return _TIME_STAMPING in _get_purposes(certificate) and all(
        _get_purposes(member) & {_TIME_STAMPING, _ANY_PURPOSE} for member in chain
    )


def _get_purposes(certificate: Any) -> set[str]:
    extension = certificate.extended_key_usage_value
    return {_ANY_PURPOSE} if extension is None else {purpose.dotted for purpose in extension}
