"""The digests of a plan and of a result."""

from tailcert.certificate.digest import dump_model, hash_json
from tailcert.certificate.record import PlanTimestamp
from tailcert.model.guarantees.base import Guarantee
from tailcert.model.outcome import Outcome
from tailcert.spec.canonical_form import canonicalize_spec
from tailcert.spec.models import Spec

# These explain the choice of method, and a release that knows more methods may change them.
_INFORMATIVE_FIELDS = {"candidates", "textbook", "floor", "hints"}


def compute_plan_digest(spec: Spec, guarantee: Guarantee) -> str:
    values = dump_model(guarantee, _INFORMATIVE_FIELDS)
    return hash_json({"format": 1, "spec": canonicalize_spec(spec), "guarantee": values})


def compute_result_digest(plan_digest: str, outcome: Outcome, timestamp: PlanTimestamp | None) -> str:
    values = {"outcome": dump_model(outcome), "timestamp": timestamp and dump_model(timestamp)}
    return hash_json({"format": 1, "plan": plan_digest, **values})
