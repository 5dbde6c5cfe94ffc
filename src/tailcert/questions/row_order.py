"""Whether a recorded guarantee depends on row order, and what its method assumes about the data."""

from tailcert.expressions.traversal import is_history, list_leaves
from tailcert.model.facts import AnyFacts, Assumption
from tailcert.model.guarantees.base import Guarantee
from tailcert.questions.assumptions import ROW_ORDER
from tailcert.questions.registry import get_handler
from tailcert.spec.models import Spec
from tailcert.validation.variables.timing import list_spec_formulas


def list_method_assumptions(spec: Spec, facts: AnyFacts, guarantee: Guarantee) -> tuple[Assumption, ...]:
    """Return the declared assumptions that `guarantee` needs for `spec` besides `facts.assumptions`."""
    assumptions = get_handler(guarantee).list_assumptions(facts, guarantee)
    if facts.question.looks != "end" or reads_history(spec):
        return tuple(dict.fromkeys((ROW_ORDER, *assumptions)))
    return assumptions


def is_order_dependent(spec: Spec, facts: AnyFacts, guarantee: Guarantee) -> bool:
    """Return whether permuting the rows of `spec`, up to the horizon, can change the outcome."""
    return ROW_ORDER in list_method_assumptions(spec, facts, guarantee)


def reads_history(spec: Spec) -> bool:
    """Return whether a formula of `spec` reads `k` or an earlier row."""
    return any(map(is_history, list_leaves(*(formula.tree for _, formula in list_spec_formulas(spec)))))
