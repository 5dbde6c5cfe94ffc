"""Time-uniform boundaries: thresholds on a sum that are functions of V."""

from fractions import Fraction

from tailcert.errors import NotApplicableError, Problem, Refusal, VerificationError
from tailcert.methods.boundaries.boundary import Boundary
from tailcert.methods.boundaries.curve import MAX_PARAMETER
from tailcert.methods.boundaries.registry import BASELINE_METHODS, BOUNDARY_METHODS
from tailcert.methods.boundaries.selection import NoBoundaryError, select_boundary
from tailcert.methods.boundaries.tabulation import get_table_step_variance, list_table_points, resolve_focus
from tailcert.methods.tail_bounds.verification import verify_delta_allocation
from tailcert.model.facts import Facts
from tailcert.model.guarantees.base import BoundaryRow
from tailcert.model.guarantees.boundary import BoundaryGuarantee
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.exact import format_number
from tailcert.questions.assumptions import list_sum_assumptions
from tailcert.questions.boundary.lower_bound import find_boundary_lower_bound, prove_boundary_lower_bound
from tailcert.questions.handler import QuestionHandler

METHODS = tuple(method.info for method in BOUNDARY_METHODS)


def solve_question(facts: Facts[SumProcess]) -> BoundaryGuarantee:
    """Select and tabulate the lowest boundary for `facts`."""
    question, process = facts.question, facts.setting
    if question.delta is None:
        message = "A growing boundary needs `delta` or `confidence`."
        raise Refusal(Problem("invalid", message, "Add, for example, `delta: 0.05`.", ("boundary",)))
    focus = resolve_focus(question, process)
    unit = get_table_step_variance(question, process, "variance") or Fraction(1)
    max_tabulated = max(question.report_at, default=0) * unit
    try:
        selection = select_boundary(process, question.delta, focus, question.method, max_tabulated=max_tabulated)
    except NoBoundaryError as error:
        raise _build_refusal(question.method, error) from None
    boundary = Boundary.from_proofs(process, selection.proofs)
    step_variance = get_table_step_variance(question, process, boundary.indexed_by)
    try:
        rows = [
            BoundaryRow(at=point, threshold=boundary.compute_threshold(point * (step_variance or 1)))
            for point in list_table_points(question, process, boundary.indexed_by)
        ]
    except NotApplicableError as error:
        message = f"{selection.method} cannot be tabulated: {error}."
        remedy = "Report at points nearer to the focus."
        raise Refusal(Problem("limit", message, remedy, ("report_at",))) from None
    solved = {candidate.method: candidate for candidate in selection.candidates if not candidate.refused}
    guarantee = BoundaryGuarantee(
        kind="boundary",
        side=process.side,
        delta=question.delta,
        horizon=question.horizon or "unlimited",
        method=selection.method,
        proofs=selection.proofs,
        ranked_by="threshold",
        boundary=tuple(rows),
        indexed_by="steps" if step_variance else boundary.indexed_by,
        candidates=selection.candidates,
        textbook=next((solved[method.name] for method in BASELINE_METHODS if method.name in solved), None),
    )
    return guarantee.model_copy(update={"floor": find_boundary_lower_bound(guarantee, boundary, focus)})


def _build_refusal(method_name: str, error: NoBoundaryError) -> Refusal:
    best = error.candidates[0]
    if method_name == "auto":
        reasons = "".join(f"\n    {candidate.method}: {candidate.refused}" for candidate in error.candidates)
        remedy = "Check that the increments can vary, or ask for `boundary: flat`."
        return Refusal(Problem("not-applicable", f"{error}:{reasons}", remedy, ("increments",)))
    remedy = "State the missing fact." if best.refused else f"Remove `method`: {best.method} applies."
    if BOUNDARY_METHODS.find_method(method_name) is None:
        remedy += " For a flat threshold, give a `horizon` or a `variance_budget`."
    return Refusal(Problem("not-applicable", f"{method_name} does not apply: {error}", remedy, ("method",)))


def verify_guarantee(facts: Facts[SumProcess], guarantee: BoundaryGuarantee) -> None:
    """Raise `VerificationError` unless `guarantee` follows from `facts`."""
    question, process = facts.question, facts.setting
    boundary = Boundary.from_proofs(process, guarantee.proofs)
    step_variance = get_table_step_variance(question, process, boundary.indexed_by)
    points = tuple(row.at for row in guarantee.boundary)
    verify_delta_allocation(guarantee)
    expected_fields = {
        "vacuous": False,
        "ranked_by": "threshold",
        "horizon": question.horizon or "unlimited",
        "indexed_by": "steps" if step_variance else boundary.indexed_by,
    }
    for key, expected in expected_fields.items():
        if (actual := getattr(guarantee, key)) != expected:
            raise VerificationError(f"`{key}` is {actual}, but the spec gives {expected}")
    if not points or min(points) < 0 or max(points) >= MAX_PARAMETER or question.report_at not in ((), points):
        raise VerificationError("`boundary` does not have the rows that `report_at` asks for")
    for row in guarantee.boundary:
        has_counts, variance = row.count is not None or row.give_up is not None, row.at * (step_variance or 1)
        if has_counts or row.threshold is None or not boundary.is_upper_bound(row.threshold, variance):
            raise VerificationError(f"the boundary is not below the tabulated threshold at {format_number(row.at)}")
    prove_boundary_lower_bound(process, guarantee, resolve_focus(question, process)[0])


HANDLER = QuestionHandler[BoundaryGuarantee](METHODS, solve_question, verify_guarantee, list_sum_assumptions)
