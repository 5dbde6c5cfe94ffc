"""One radius for several means at once: those of groups, and of the members of a finite class."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from tailcert.errors import NotApplicableError
from tailcert.methods.mean_bounds.requirements import has_infinite_class
from tailcert.methods.registry import Parameters, Trait
from tailcert.methods.tail_bounds.inequality import HorizonSolver, MeanInequality, SampleSize, TailBound
from tailcert.model.explanation import Derivation
from tailcert.model.sample import Sample
from tailcert.numerics.balls import ProvedValue, bound_probability, is_at_most

# Limits on the distinct population sizes that are evaluated, and that are scanned for `holds_from`.
_MAX_POPULATIONS, _MAX_SCANNED_POPULATIONS = 12, 3
_LARGE_SAMPLE_SIZE = 5000


def count_groups(sample: Sample) -> int:
    return len(sample.groups) or 1


def count_hypotheses(sample: Sample) -> int:
    return (sample.hypotheses and sample.hypotheses.count) or 1


def count_means(sample: Sample) -> int:
    """Return the number of means of `sample`, among which δ is split equally."""
    return count_groups(sample) * count_hypotheses(sample)


def split_sample(sample: Sample) -> list[Sample]:
    """Return the distinct single-mean samples of `sample`, by descending population."""
    single = replace(sample, groups=(), hypotheses=sample.hypotheses if has_infinite_class(sample) else None)
    populations = sorted({group.population for group in sample.groups if group.population}, reverse=True)
    return [replace(single, population=population) for population in populations] or [single]


def build_union_derivation(sample: Sample, member_bound: Fraction) -> Derivation:
    values = {
        "groups": count_groups(sample),
        "hypotheses": count_hypotheses(sample),
        "count": count_means(sample),
        "has_unequal_populations": len(split_sample(sample)) > 1,
        "bound": count_means(sample) * member_bound,
    }
    return Derivation("margins/union", values=values)


@dataclass(frozen=True)
class _MultipleMeanBound(TailBound[Parameters]):
    sample: Sample
    tails: list[TailBound[Parameters]]

    def optimize_parameters(self, level: Fraction) -> Parameters:
        return self.tails[0].optimize_parameters(level)

    def compute_bound(self, level: Fraction, parameters: Parameters) -> ProvedValue:
        return count_means(self.sample) * max(self._compute_bounds(level, parameters))

    def estimate_log_bound(self, level: float) -> float:
        return math.log(count_means(self.sample)) + max(tail.estimate_log_bound(level) for tail in self.tails)

    def compute_min_level(self, delta: Fraction) -> Fraction | None:
        """The level for the largest population nearly always suffices for the others."""
        member_delta = delta / count_means(self.sample)
        level = self.tails[0].compute_min_level(member_delta)
        for tail in self.tails[1:]:
            if level is not None and not _is_feasible(tail, level, member_delta):
                level = tail.compute_min_level(member_delta)
        return level

    def build_derivations(self, level: Fraction, parameters: Parameters) -> tuple[Derivation, ...]:
        bounds = self._compute_bounds(level, parameters)
        weakest = self.tails[bounds.index(max(bounds))]
        return (*weakest.build_derivations(level, parameters), build_union_derivation(self.sample, max(bounds)))

    def _compute_bounds(self, level: Fraction, parameters: Parameters) -> list[Fraction]:
        return [bound_probability(tail.compute_bound(level, parameters)) for tail in self.tails]


def apply_union_bound(inequality: MeanInequality) -> MeanInequality:
    """Extend `inequality` from one mean to all the means of a sample, by a union bound."""

    def list_members(sample: Sample) -> list[Sample]:
        """A closed form is monotone in the population. Exact tails are not, so each is evaluated."""
        members = split_sample(sample) if Trait.EXPENSIVE in inequality.traits else split_sample(sample)[:1]
        limit = _MAX_POPULATIONS if (sample.horizon or 0) <= _LARGE_SAMPLE_SIZE else _MAX_SCANNED_POPULATIONS
        if len(members) > limit:
            raise NotApplicableError(f"`population` has {len(members)} sizes, above the limit {limit}", "work-limit")
        return members

    def build_bound(sample: Sample) -> TailBound[Any]:
        tails = [inequality.build_implementation(member) for member in list_members(sample)]
        return tails[0] if count_means(sample) == 1 else _MultipleMeanBound(sample, tails)

    def extend_solver(solve_horizon: HorizonSolver) -> HorizonSolver:
        def solve_for_members(sample: Sample, level: Fraction, delta: Fraction) -> SampleSize:
            members = list_members(sample)
            scanned = members if len(members) <= _MAX_SCANNED_POPULATIONS else members[:1]
            sizes = [solve_horizon(member, level, delta / count_means(sample)) for member in scanned]
            if len(members) == 1:
                return sizes[0]
            horizon = max(size.horizon for size in sizes)
            while not _is_feasible(build_bound(sample.with_horizon(horizon)), level, delta):
                horizon += 1
            start = max(size.holds_from or 0 for size in sizes) if scanned is members else None
            return SampleSize(horizon, start or None)

        return solve_for_members

    return replace(
        inequality,
        build_implementation=build_bound,
        solve_horizon=inequality.solve_horizon and extend_solver(inequality.solve_horizon),
    )


def _is_feasible(tail: TailBound[Any], level: Fraction, delta: Fraction) -> bool:
    return is_at_most(tail.compute_bound(level, tail.optimize_parameters(level)), delta)
