"""A mixture of fixed bets on the scores of two arms, over both the centre of the scores and the stake."""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from tailcert.errors import NotApplicableError
from tailcert.methods.confidence_intervals.arms import ArmDesign
from tailcert.methods.confidence_intervals.chords import spread_to_bin_ends, sum_logarithms
from tailcert.methods.confidence_intervals.mixture_grid import GridParameters, get_focus, tune_grid
from tailcert.methods.confidence_intervals.procedure import (
    Design,
    IntervalProcedure,
    LowerLimit,
    UnitData,
    compute_log_threshold,
    count_distinct_values,
    get_arm_data,
    require,
    require_one_look,
)
from tailcert.methods.registry import Method, Trait
from tailcert.model.explanation import MethodInfo
from tailcert.numerics.search import find_feasible_root

# Stored plans rely on these constants. Other values need another method name.
# Each entry is a centre with the standard deviations of the outcome that its bets are tuned to.
_BINARY_BETS = {0.5: (0.5,), 0.25: (0.43,), 0.06: (0.24,), 0.0: (0.1, 0.03)}
_BOUNDED_BETS = {
    0.5: (0.35, 0.2, 0.07),
    0.4: (0.3, 0.07),
    0.3: (0.3, 0.07),
    0.2: (0.25, 0.07),
    0.1: (0.2, 0.06),
    0.0: (0.15, 0.05, 0.02),
}
_BASELINE_DISPERSIONS = (0.6, 0.15, 0.03)
_MIN_DEVIATION = 0.001
_MIN_OFFSET = 0.02  # relative to the distance from the least score to 1/2

_Bet = tuple[float, float, float]  # centre, standard deviation, weight


def _get_arm_design(design: Design) -> ArmDesign:
    if design.arms is None:
        raise NotApplicableError("requires `compare` with `measure: difference`", "sampling")
    return design.arms


def _list_bets(arms: ArmDesign) -> list[_Bet]:
    """A stated baseline gets three quarters of the weight."""
    table = _BINARY_BETS if arms.has_binary_outcome else _BOUNDED_BETS
    pairs = sorted(
        {(side, deviation) for centre in table for side in (centre, 1 - centre) for deviation in table[centre]}
    )
    if arms.baseline is None:
        return [(*pair, 1 / len(pairs)) for pair in pairs]
    centre, dispersions = float(arms.baseline), (1.0,) if arms.has_binary_outcome else _BASELINE_DISPERSIONS
    deviations = [max(math.sqrt(scale * centre * (1 - centre)), _MIN_DEVIATION) for scale in dispersions]
    baseline_bets = [(centre, deviation, 0.75 / len(deviations)) for deviation in deviations]
    return baseline_bets + [(*pair, 0.25 / len(pairs)) for pair in pairs]


class _ScoreMixture(IntervalProcedure[GridParameters]):
    def compute_lower_limit(self, data: UnitData, delta: Fraction) -> LowerLimit:
        arms, arm_design = get_arm_data(data), _get_arm_design(self.design)
        log_threshold = compute_log_threshold(delta)
        n, propensity, bets = len(arms.outcomes), float(arm_design.min_arm_propensity), _list_bets(arm_design)
        sizes = self.parameters.list_rows() or [(n, 1.0)]
        components = []
        for centre in dict.fromkeys(bet[0] for bet in bets):
            scores, min_score = arms.compute_shifted_scores(centre)
            values, counts = spread_to_bin_ends(*count_distinct_values(scores))
            for _, deviation, weight in (bet for bet in bets if bet[0] == centre):
                for size, size_weight in sizes:
                    scale = deviation * math.sqrt(size * propensity / (8 * log_threshold * (1 - propensity)))
                    offset = max(scale - (0.5 - min_score), _MIN_OFFSET * (0.5 - min_score))
                    gain = float(sum_logarithms(1 + values / offset, counts))
                    components.append((gain + math.log(weight * size_weight), min_score, offset))
        gains, min_scores, offsets = np.array(components).T

        def compute_log_wealth(mean: float) -> float:
            costs = n * np.log1p(np.maximum(mean - min_scores, 0) / offsets)
            rounding = 1e-14 * (100 + costs + np.abs(gains))
            return float(np.logaddexp.reduce(gains - costs - rounding))

        if compute_log_wealth(0.0) < log_threshold:
            return LowerLimit(Fraction(0))
        mean = find_feasible_root(lambda mean: log_threshold - compute_log_wealth(mean), 0.0, 1.0)
        return LowerLimit(Fraction(mean), (compute_log_wealth(mean), log_threshold))

    def verify_parameters(self) -> None:
        message = "requires `steps` in its tuning if and only if the size is adaptive"
        require(bool(self.parameters.steps) != self.design.one_look, message, "horizon")

    def get_template_context(self) -> Mapping[str, object]:
        bets = _list_bets(_get_arm_design(self.design))
        return {"grid_rows": self.parameters.list_rows(), "bets": bets, "min_offset": _MIN_OFFSET}


def _build_procedure(design: Design) -> _ScoreMixture:
    _get_arm_design(design)
    require_one_look(design, allow_adaptive_size=True)
    return _ScoreMixture(design, GridParameters() if design.one_look else tune_grid(*get_focus(design), None))


METHOD = Method(
    MethodInfo(
        "score-mixture",
        "Mixture martingale interval for a difference",
        "Two arms with bounded outcomes. The allocation may be adaptive and the effect may vary; a single analysis.",
        "A candidate average effect is rejected if a mixture of test martingales, on inverse probability"
        " weighted scores with constant centres, is at least 1/δ.",
        "Robbins (1970), Statistical methods related to the law of the iterated logarithm;"
        " Hoeffding (1963), Probability inequalities for sums of bounded random variables",
    ),
    _build_procedure,
    traits=frozenset({Trait.CONSTANT_CENTRES}),
    parameter_type=GridParameters,
)
