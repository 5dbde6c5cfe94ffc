"""Risk bounds for the empirical risk minimizer of a finite class."""

from dataclasses import dataclass
from fractions import Fraction

from tailcert.methods.mean_bounds.requirements import has_one_look
from tailcert.methods.mean_bounds.union import count_groups, count_hypotheses, count_means
from tailcert.methods.tail_bounds.closed_form import compute_log_inverse, round_ball_up
from tailcert.model.explanation import Derivation
from tailcert.model.guarantees.margin import MarginGuarantee
from tailcert.model.sample import Sample
from tailcert.numerics.balls import to_ball


@dataclass(frozen=True)
class SelectionRisk:
    """The bounds on the excess risk, and on the risk in the realisable case."""

    n: int
    w: Fraction
    delta: Fraction
    count: int
    comparison_count: int
    uniform_bound: Fraction | None
    pairwise_bound: Fraction
    realisable_risk: Fraction

    @property
    def excess_risk(self) -> Fraction:
        return min(bound for bound in (self.pairwise_bound, self.uniform_bound) if bound is not None)


def build_selection_risk(sample: Sample, guarantee: MarginGuarantee) -> SelectionRisk | None:
    count, size, width = count_hypotheses(sample), guarantee.horizon, sample.observation.range.width
    delta, epsilon = guarantee.delta, guarantee.epsilon
    if count == 1 or not isinstance(size, int) or epsilon is None or not width or not 0 < delta < 1:
        return None
    if sample.arms or sample.sampling != "iid" or not has_one_look(sample):
        return None
    uniform_bound = 2 * epsilon if sample.side == "both" else None
    means, comparisons = count_means(sample), count_groups(sample) * (count - 1)
    pairwise_bound = round_ball_up(to_ball(width) * (2 * compute_log_inverse(delta / comparisons) / size).sqrt())
    realisable = round_ball_up(-to_ball(width) * (-compute_log_inverse(delta / means) / size).expm1())
    return SelectionRisk(size, width, delta, means, comparisons, uniform_bound, pairwise_bound, realisable)


def build_selection_derivations(sample: Sample, guarantee: MarginGuarantee) -> tuple[Derivation, ...]:
    selection = build_selection_risk(sample, guarantee)
    return (Derivation("margins/selection", values={"selection": selection}),) if selection else ()
