"""Combining the one-sided proofs of a guarantee."""

from collections.abc import Iterable, Sequence

from tailcert.errors import VerificationError
from tailcert.model.guarantees.base import Proof
from tailcert.model.sample import Sample
from tailcert.model.sum_process import SumProcess


def join_method_names(names: Iterable[str]) -> str:
    return " + ".join(dict.fromkeys(names))


def is_side_symmetric(setting: SumProcess | Sample) -> bool:
    return setting.orient_to_side("upper") == setting.orient_to_side("lower")


def list_distinct_proofs(setting: SumProcess | Sample, proofs: Sequence[Proof]) -> Sequence[Proof]:
    """Return `proofs`, which must cover `setting.side`, without a lower side that repeats the upper."""
    sides = [proof.side for proof in proofs]
    if sides != [setting.side] and (sides, setting.side) != (["upper", "lower"], "both"):
        raise VerificationError(f"`proofs` cover {', '.join(sides) or 'no side'}, but `side` is {setting.side}")
    is_repeated = len(proofs) == 2 and proofs[1].model_copy(update={"side": "upper"}) == proofs[0]
    return proofs[:1] if is_repeated and is_side_symmetric(setting) else proofs
