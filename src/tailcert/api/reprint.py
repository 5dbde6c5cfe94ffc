"""Prepare a stored certificate to be typeset again with the same digest."""

from contextlib import suppress
from dataclasses import replace

from tailcert.certificate.digest import update_record
from tailcert.certificate.issue import Certificate
from tailcert.errors import VerificationError
from tailcert.model.guarantees.base import Guarantee
from tailcert.questions.registry import verify_recorded_guarantee
from tailcert.verification.outcomes import verify_outcome


def prepare_reprint(certificate: Certificate) -> Certificate:
    """Return the verified `certificate` without its house style, and with only what this build can explain."""
    record, outcome, evaluation = certificate.record, certificate.outcome, None
    build = record.build
    if outcome and outcome.data_sha256:
        build = None  # the informative part lacks the data's findings, so `verify` must not compare it
    elif outcome:
        evaluation = verify_outcome(certificate, outcome, None)
    record = update_record(record, house_style=False, build=build, guarantee=_drop_unverified_lower_bound(certificate))
    return replace(certificate, record=record, evaluation=evaluation)


def _drop_unverified_lower_bound(certificate: Certificate) -> Guarantee:
    """`verify` skips the lower bound of another build, but the new derivation would assert it."""
    guarantee = certificate.guarantee
    if guarantee.floor is None or certificate.record.is_from_this_build:
        return guarantee
    with suppress(VerificationError, ArithmeticError, ValueError):
        verify_recorded_guarantee(certificate.facts, guarantee)
        return guarantee
    return guarantee.drop_lower_bound()
