"""The derivation, plot and remarks of a boundary guarantee."""

from tailcert.methods.boundaries.boundary import Boundary
from tailcert.methods.boundaries.tabulation import get_table_step_variance, resolve_focus
from tailcert.model.explanation import Derivation, Explanation
from tailcert.model.facts import Facts
from tailcert.model.guarantees.boundary import BoundaryGuarantee
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.exact import format_number
from tailcert.questions.boundary.lower_bound import prove_boundary_lower_bound
from tailcert.reporting.boundary.plots import plot_boundary
from tailcert.reporting.variance_process import describe_variance_process


def explain_guarantee(facts: Facts[SumProcess], guarantee: BoundaryGuarantee) -> Explanation:
    """Return the explanation of `guarantee`, which was solved from `facts`."""
    process = facts.setting
    boundary = Boundary.from_proofs(process, guarantee.proofs)
    step_variance = get_table_step_variance(facts.question, process, boundary.indexed_by)
    low, high = resolve_focus(facts.question, process)
    example = guarantee.boundary[len(guarantee.boundary) // 2]
    is_symmetric = len(boundary.curves) < len(guarantee.proofs)
    values = {"guarantee": guarantee, "step_variance": step_variance, "is_symmetric": is_symmetric}
    symbol, definitions = "V", [describe_variance_process(process)]
    if boundary.indexed_by == "squares":
        squares = "The boundary is a function of Q, the sum of the squared increments."
        symbol, definitions = "Q", [squares] if process.variance_budget is None else [squares, *definitions]
    derivations = (
        Derivation("notation", values={"variance_definitions": definitions}),
        *boundary.derive_threshold(example.at * (step_variance or 1), example.threshold),
        Derivation("boundary-conclusion", values=values),
        *prove_boundary_lower_bound(process, guarantee, low),
    )
    remark = (
        f"The boundary is tuned for {symbol} from {format_number(low)} to {format_number(high)}. It is valid"
        " outside that range too, but less tight. It must be fixed before the data are observed."
    )
    return Explanation(derivations, (plot_boundary(facts, guarantee, boundary),), remarks=(remark,))
