"""Format 1. Its digests and wording are frozen: stored certificates are compared with them."""

from tailcert.certificate.formats.v1.assumptions import describe_declared_assumptions
from tailcert.certificate.formats.v1.departures import are_departures_listed
from tailcert.certificate.formats.v1.digests import compute_plan_digest, compute_result_digest
from tailcert.certificate.formats.v1.wording import build_wording

__all__ = [
    "are_departures_listed",
    "build_wording",
    "compute_plan_digest",
    "compute_result_digest",
    "describe_declared_assumptions",
]
