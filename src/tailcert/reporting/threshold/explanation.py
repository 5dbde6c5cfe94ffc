"""The derivation and the plot of a threshold."""

from tailcert.methods.lower_bounds.search import derive_lower_bound
from tailcert.methods.tail_bounds.registry import INEQUALITIES
from tailcert.methods.tail_bounds.selection import set_solved_horizon
from tailcert.model.explanation import Derivation, Explanation
from tailcert.model.facts import Facts
from tailcert.model.guarantees.threshold import ThresholdGuarantee
from tailcert.model.sum_process import SumProcess
from tailcert.questions.threshold.handler import get_lower_bound_process
from tailcert.reporting.tail_bounds import derive_tail_bounds
from tailcert.reporting.threshold.plots import plot_threshold
from tailcert.reporting.variance_process import describe_variance_process


def explain_guarantee(facts: Facts[SumProcess], guarantee: ThresholdGuarantee) -> Explanation:
    """Return the derivation and the plot of `guarantee` for `facts`."""
    process = set_solved_horizon(facts.setting, guarantee.horizon)
    definitions = () if process.variance_budget is None else (describe_variance_process(process),)
    derivations = (
        Derivation("notation", values={"variance_definitions": definitions}),
        *derive_tail_bounds(
            process, INEQUALITIES, guarantee, guarantee.threshold, level_symbol="x", variable_symbol="D"
        ),
        *derive_lower_bound(get_lower_bound_process(facts), guarantee),
    )
    return Explanation(derivations, (plot_threshold(process, guarantee),))
