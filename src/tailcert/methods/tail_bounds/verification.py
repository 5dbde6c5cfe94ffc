"""Verifying a selected tail bound from its recorded parameters, without a search."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

from tailcert.errors import VerificationError
from tailcert.methods.registry import Parameters
from tailcert.methods.tail_bounds.inequality import Inequality, SettingT, TailBound
from tailcert.methods.tail_bounds.selection import is_vacuous, set_solved_horizon
from tailcert.methods.tail_bounds.sides import join_method_names, list_distinct_proofs
from tailcert.methods.tail_bounds.union_bound import apply_to_side
from tailcert.model.guarantees.base import Guarantee, Proof
from tailcert.numerics.balls import is_at_most
from tailcert.numerics.exact import format_number


def verify_delta_allocation(guarantee: Guarantee) -> None:
    """Verify that the proofs of `guarantee` use its method and at most its δ."""
    if guarantee.method != join_method_names(proof.method for proof in guarantee.proofs):
        raise VerificationError(f"`proofs` do not use the recorded `method`, {guarantee.method}")
    if min(sum(proof.delta for proof in guarantee.proofs), 1) > guarantee.delta:
        raise VerificationError(f"`proofs` use more than `delta`, {format_number(guarantee.delta)}")


def verify_tail_bounds(
    setting: SettingT, inequalities: Iterable[Inequality[SettingT]], guarantee: Guarantee, level: Fraction
) -> None:
    """Verify with `inequalities` that `guarantee` holds for `setting` at `level`."""
    if level < 0:
        raise VerificationError(f"`threshold` or `epsilon` is negative: {format_number(level)}")
    setting = set_solved_horizon(setting, guarantee.horizon)
    verify_delta_allocation(guarantee)
    if guarantee.vacuous != is_vacuous(setting, level, guarantee.delta):
        raise VerificationError(f"`vacuous` is wrongly recorded as {guarantee.vacuous}")
    for proof, tail, parameters in restore_tail_bounds(setting, inequalities, guarantee):
        if proof.delta < 0 or not (proof.delta >= 1 or is_at_most(tail.compute_bound(level, parameters), proof.delta)):
            raise VerificationError(
                f"{proof.method} does not bound the probability of exceeding {format_number(level)}"
                f" by {format_number(proof.delta)}"
            )


def restore_tail_bounds(
    setting: SettingT, inequalities: Iterable[Inequality[SettingT]], guarantee: Guarantee
) -> Iterator[tuple[Proof, TailBound[Any], Parameters]]:
    """Yield each distinct proof of `guarantee`, with its bound for `setting` and its parameters."""
    inequalities_by_name = {inequality.name: inequality for inequality in inequalities}
    for proof in list_distinct_proofs(setting, guarantee.proofs):
        inequality = inequalities_by_name.get(proof.method)
        if inequality is None:
            raise VerificationError(f"there is no method {proof.method!r} for this kind of guarantee")
        tail = apply_to_side(inequality, setting, proof.side)
        yield proof, tail, inequality.parameter_type.parse_tuning(proof.tuning, proof.method)
