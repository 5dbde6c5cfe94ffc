"""The derivation of a threshold or a margin from its tail bounds."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

from tailcert.methods.tail_bounds.inequality import Inequality, SettingT
from tailcert.methods.tail_bounds.verification import restore_tail_bounds
from tailcert.model.explanation import Derivation
from tailcert.model.guarantees.base import Guarantee
from tailcert.numerics.balls import bound_probability


def derive_tail_bounds(
    setting: SettingT,
    inequalities: Iterable[Inequality[SettingT]],
    guarantee: Guarantee,
    level: Fraction,
    *,
    level_symbol: str,
    variable_symbol: str,
) -> Iterator[Derivation]:
    """Yield the proof by `inequalities` that `guarantee` holds for `setting` at `level`."""
    proof_bounds = []
    for proof, tail, parameters in restore_tail_bounds(setting, inequalities, guarantee):
        if proof.side == "lower":
            yield Derivation("mirror", values={"variable_symbol": variable_symbol})
        yield from tail.build_derivations(level, parameters)
        proof_bounds.append((proof, bound_probability(tail.compute_bound(level, parameters))))
    values = {
        "level": level,
        "level_symbol": level_symbol,
        "delta": guarantee.delta,
        "proof_bounds": proof_bounds,
        "is_symmetric": len(proof_bounds) < len(guarantee.proofs),
        "has_two_proofs": len(guarantee.proofs) == 2,
    }
    yield Derivation("conclusion", values=values)
