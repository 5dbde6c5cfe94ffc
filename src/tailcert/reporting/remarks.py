"""The limitations and remarks that several kinds of guarantee share."""

from collections.abc import Iterator

from tailcert.model.guarantees.hypothesis_test import HypothesisTestGuarantee
from tailcert.model.guarantees.margin import MarginGuarantee

GAFFKE_CAUTION = "Gaffke's bound relies on a proof that is not yet peer reviewed; see the derivation."
DRIFT_CAUTION = "The target is the average of the conditional means so far, not the current or a future mean."


def list_sample_size_remarks(guarantee: HypothesisTestGuarantee | MarginGuarantee) -> Iterator[str]:
    if isinstance(guarantee.horizon, int) and (guarantee.holds_from or 0) > guarantee.horizon:
        yield (
            f"Because counts are discrete, a sample slightly larger than {guarantee.horizon:,} may not meet the"
            f" requirement. Every sample size from {guarantee.holds_from:,} does."
        )
