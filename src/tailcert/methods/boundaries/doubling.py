"""The baseline boundary: Freedman's closed form on variance budgets that double."""

from fractions import Fraction

from pydantic import Field

from tailcert.methods.boundaries.curve import BoundaryFamily, BoundaryMethod, Curve, Focus, PositiveParameter
from tailcert.methods.boundaries.step_curve import StepCurve
from tailcert.methods.registry import Method, Parameters
from tailcert.methods.tail_bounds.inequalities.freedman_closed_form import FREEDMAN_CLOSED_FORM
from tailcert.model.base import Tuning
from tailcert.model.explanation import MethodInfo

INFO = MethodInfo(
    name="freedman-doubling",
    display_name="Freedman's inequality with doubling epochs",
    hypotheses="Increments at most b.",
    statement="Uniformly in time, S ≤ √(2vL) + 2bL/3 at the least v = 2ʲv₀ ≥ V, with L = ln((j + 1)(j + 2)/δ)",
    citation=FREEDMAN_CLOSED_FORM.info.citation,
)


class _Parameters(Parameters):
    first_budget: PositiveParameter = Field(alias="first-budget")


class _DoublingFamily(BoundaryFamily[_Parameters]):
    def tune_parameters(self, delta: Fraction, focus: Focus) -> Tuning:
        return {"first-budget": focus.low}

    def build_curve(self, delta: Fraction, parameters: _Parameters) -> Curve:
        return StepCurve(INFO, self.process, (), parameters.first_budget, delta, FREEDMAN_CLOSED_FORM)


DOUBLING: BoundaryMethod = Method(INFO, _DoublingFamily, parameter_type=_Parameters)
