"""Format 2, in which certificates are issued. Its wording is that of the reporting package."""

from tailcert.certificate.formats.v2.assumptions import describe_declared_assumptions
from tailcert.certificate.formats.v2.departures import are_departures_listed
from tailcert.certificate.formats.v2.digests import compute_plan_digest, compute_result_digest
from tailcert.reporting.registry import build_wording

__all__ = [
    "are_departures_listed",
    "build_wording",
    "compute_plan_digest",
    "compute_result_digest",
    "describe_declared_assumptions",
]
