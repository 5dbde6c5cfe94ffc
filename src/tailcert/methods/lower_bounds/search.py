"""Finding and verifying a lower bound on the result that any method could prove."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from tailcert.errors import NotApplicableError, VerificationError
from tailcert.methods.lower_bounds.admissible import list_admissible_processes
from tailcert.methods.lower_bounds.descriptions import describe_scope, format_for_display
from tailcert.methods.lower_bounds.process import AdversarialProcess, TargetBound
from tailcert.methods.registry import Trait
from tailcert.methods.tail_bounds.inversion import MAX_HORIZON
from tailcert.methods.tail_bounds.recursions.exact_solver import bracket_level
from tailcert.methods.tail_bounds.registry import INEQUALITIES
from tailcert.methods.tail_bounds.sides import is_side_symmetric
from tailcert.model.explanation import Derivation
from tailcert.model.guarantees.base import LowerBound
from tailcert.model.guarantees.threshold import ThresholdGuarantee
from tailcert.model.sum_process import Side, SumProcess
from tailcert.numerics.balls import estimate_log, get_lower_bound
from tailcert.numerics.exact import format_number, round_down
from tailcert.numerics.search import expand_bracket, find_feasible_root

# Reaching a level this much above a threshold implies strictly exceeding the threshold.
_RELATIVE_EXCESS = Fraction(1, 10**40)
_MIN_LEVEL = Fraction(1, 10**150)
_EXACT_SOLVER_NAMES = {method.name for method in INEQUALITIES if {Trait.EXACT, Trait.EXPENSIVE} <= method.traits}


@dataclass(frozen=True)
class _Candidate:
    """An adversarial process for `side`, built on demand."""

    method: str
    side: Side
    build_process: Callable[[], AdversarialProcess]

    def build_lower_bound(
        self, value: Fraction | int, adversary: AdversarialProcess, stop_variance: Fraction | None = None
    ) -> LowerBound:
        description = adversary.format_description() + describe_scope(self.side == "lower", stop_variance)
        return LowerBound(value=Fraction(value), process=description, method=self.method)


def _list_candidates(process: SumProcess, guarantee: ThresholdGuarantee) -> Iterator[_Candidate]:
    solved = (entry.method for entry in guarantee.candidates if entry.value is not None)
    is_exact = not _EXACT_SOLVER_NAMES.isdisjoint(solved)
    target = TargetBound(guarantee.threshold, guarantee.delta, is_exact)
    sides: list[Side] = [process.side]
    if process.side == "both" and all(block.step.is_unconstrained for block in process.blocks):
        sides += ["upper"] if is_side_symmetric(process) else ["upper", "lower"]
    for side in sides:
        for name, build_process in list_admissible_processes(process.orient_to_side(side), target):
            yield _Candidate(f"{name} ({side})", side, build_process)


def _compute_level_above(threshold: Fraction) -> Fraction:
    return threshold * (1 + _RELATIVE_EXCESS) or _MIN_LEVEL


def _bound_exceedance(adversary: AdversarialProcess, threshold: Fraction) -> Fraction:
    """Return a lower bound on the probability that `adversary` strictly exceeds `threshold`."""
    probability = adversary.bound_crossing_probability(_compute_level_above(threshold))
    return max(get_lower_bound(probability), Fraction(0))


def find_lower_bound(
    process: SumProcess, guarantee: ThresholdGuarantee, stop_variance: Fraction | None = None
) -> LowerBound | None:
    """Return the best lower bound for `guarantee` on `process`, which a boundary stops at `stop_variance`."""
    if guarantee.ranked_by == "horizon":
        return _find_horizon_lower_bound(process, guarantee)
    best: LowerBound | None = None
    upper_bound = guarantee.threshold if guarantee.ranked_by == "threshold" else guarantee.delta
    for candidate in _list_candidates(process, guarantee):
        best_value = best.value if best else Fraction(0)
        if best_value >= upper_bound * (1 - Fraction(1, 10**6)):
            break
        with suppress(NotApplicableError):
            adversary = candidate.build_process()
            if guarantee.ranked_by == "threshold":
                value = _find_highest_level(adversary, guarantee.delta, best_value, guarantee.threshold)
            else:
                value = round_down(_bound_exceedance(adversary, guarantee.threshold))
            if value > best_value:
                best = candidate.build_lower_bound(value, adversary, stop_variance)
    return best


def _find_highest_level(
    adversary: AdversarialProcess, delta: Fraction, best_value: Fraction, threshold: Fraction
) -> Fraction:
    """Return the highest level that `adversary` reaches with probability above `delta`, else 0."""

    @cache
    def compute_probability(level: Fraction) -> Fraction:
        return get_lower_bound(adversary.bound_crossing_probability(level)) if level else Fraction(1)

    if compute_probability(threshold) > delta:
        return threshold
    if compute_probability(best_value * Fraction(10_001, 10_000) or threshold / 100) <= delta:
        return Fraction(0)
    spacing, digits = adversary.lattice_spacing, adversary.significant_digits
    level, _ = bracket_level(compute_probability, delta, float(threshold), spacing, digits)
    return round_down(level) if level and compute_probability(round_down(level)) > delta else Fraction(0)


def _find_horizon_lower_bound(process: SumProcess, guarantee: ThresholdGuarantee) -> LowerBound | None:
    """A process that fails within n steps does so within any longer horizon, unless `looks` is `end`."""
    start = guarantee.horizon
    if not isinstance(start, int) or (process.at_end and not process.blocks[0].step.is_unconstrained):
        return None

    def compute_probability(candidate: _Candidate) -> Fraction:
        with suppress(NotApplicableError):
            return _bound_exceedance(candidate.build_process(), guarantee.threshold)
        return Fraction(0)

    candidates = list(_list_candidates(process.with_horizon(start + 1), guarantee))
    if not candidates:
        return None
    method, log_delta = max(candidates, key=compute_probability).method, estimate_log(guarantee.delta)
    stride = max(1, start // 10**4)

    @cache
    def compute_residual(stride_count: float) -> float:
        step_count = start + 1 + round(stride_count) * stride
        candidate = _find_candidate(process.with_horizon(step_count), guarantee, method)
        probability = compute_probability(candidate) if candidate else Fraction(0)
        gap = abs(log_delta / min(estimate_log(probability), -1e-9) - 1) + 1e-18
        return -gap if probability > guarantee.delta else gap

    limit, min_strides = min(1000 * start, MAX_HORIZON) // stride, math.ceil(start / stride / 200)
    low, high = expand_bracket(compute_residual, 0, 0, lambda n: max(4 * n, min_strides), limit)
    if high > limit:
        return None
    stride_count = round(find_feasible_root(compute_residual, high, low, integers=True)) if high else 0
    step_count = start + 1 + stride * stride_count
    candidate = _find_candidate(process.with_horizon(step_count), guarantee, method)
    return candidate.build_lower_bound(step_count - 1, candidate.build_process()) if candidate else None


def _find_candidate(process: SumProcess, guarantee: ThresholdGuarantee, method: str) -> _Candidate | None:
    candidates = _list_candidates(process, guarantee)
    return next((candidate for candidate in candidates if candidate.method == method), None)


def derive_lower_bound(
    process: SumProcess, guarantee: ThresholdGuarantee, stop_variance: Fraction | None = None
) -> tuple[Derivation, ...]:
    """Verify `guarantee.floor`, for `process` stopped at `stop_variance`, and return its proof."""
    if (lower_bound := guarantee.floor) is None:
        return ()
    value, context = lower_bound.value, {"sum_process": process, "guarantee": guarantee}
    if value <= 0:
        raise VerificationError(f"`floor.value` is {format_number(value)}, but must be positive")
    if guarantee.ranked_by == "horizon":
        if value.denominator != 1 or value > MAX_HORIZON or len(process.blocks) > 1:
            raise VerificationError(f"`floor.value` is {format_number(value)}, which is not a valid horizon")
        if process.at_end and not process.blocks[0].step.is_unconstrained:
            raise VerificationError("`floor` cannot bound the horizon when `looks` is `end`")
        process = process.with_horizon(int(value) + 1)
    if (candidate := _find_candidate(process, guarantee, lower_bound.method)) is None:
        raise VerificationError(f"`floor.method` is {lower_bound.method!r}, which the spec does not allow")
    adversary = candidate.build_process()
    if candidate.build_lower_bound(value, adversary, stop_variance) != lower_bound:
        raise VerificationError("`floor.process` is not a process that the spec is known to allow")
    level = value if guarantee.ranked_by == "threshold" else _compute_level_above(guarantee.threshold)
    probability = get_lower_bound(adversary.bound_crossing_probability(level))
    if probability < value if guarantee.ranked_by == "delta" else probability <= guarantee.delta:
        raise VerificationError("the crossing probability of `floor.process` is too small for `floor.value`")
    values = {
        **context,
        "x": level,
        "probability": probability,
        "description": format_for_display(lower_bound.process),
        "is_one_sided": candidate.side != "both",
        "is_negated": candidate.side == "lower",
        **adversary.get_template_context(level),
    }
    return (Derivation(f"lower-bounds/{adversary.template}", values=values),)


def verify_lower_bound(process: SumProcess, guarantee: ThresholdGuarantee) -> None:
    """Raise `VerificationError` unless `guarantee.floor` is absent or holds for `process`."""
    derive_lower_bound(process, guarantee)
