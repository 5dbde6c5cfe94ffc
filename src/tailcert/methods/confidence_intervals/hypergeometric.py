"""The exact limit for the proportion of successes in a finite population."""

from fractions import Fraction

from tailcert.methods.confidence_intervals.procedure import (
    Design,
    IntervalProcedure,
    LowerLimit,
    UnitData,
    count_events,
    require,
    require_binary,
    require_one_look,
)
from tailcert.methods.registry import Method, Parameters, Trait
from tailcert.model.explanation import MethodInfo
from tailcert.numerics.balls import ProvedValue, is_at_most
from tailcert.numerics.search import find_first_true
from tailcert.numerics.tails import compute_hypergeometric_upper_tail


class _Hypergeometric(IntervalProcedure[Parameters]):
    def compute_lower_limit(self, data: UnitData, delta: Fraction) -> LowerLimit:
        counts = count_events(data)
        population = self.design.population or counts.n

        def compute_tail(successes: int) -> ProvedValue:
            return compute_hypergeometric_upper_tail(counts.events, counts.n, successes, population)

        max_count = population - (counts.n - counts.events)
        min_count = find_first_true(
            lambda successes: not is_at_most(compute_tail(successes), delta), counts.events, max_count
        )
        statistics = (compute_tail(min_count - 1),) if min_count > counts.events else ()
        return LowerLimit(Fraction(min_count, population), statistics)


def _build_procedure(design: Design) -> _Hypergeometric:
    require_binary(design)
    message = f"requires sampling without replacement, but the values are `{design.sampling}`"
    require(design.population is not None, message, "sampling")
    require_one_look(design)
    return _Hypergeometric(design, Parameters())


METHOD = Method(
    MethodInfo(
        "hypergeometric-interval",
        "Exact hypergeometric interval",
        "Binary items, sampled uniformly without replacement; fixed sample size.",
        "The bounds are the extreme population counts that the one-sided hypergeometric tests do not reject.",
        "Clopper and Pearson (1934), The use of confidence or fiducial limits illustrated in the case of the binomial",
        aliases=("hypergeometric",),
    ),
    _build_procedure,
    traits=frozenset({Trait.EXACT}),
)
