"""A process that satisfies a spec, with a proved lower bound on its probability of reaching a level."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction

from tailcert.methods.tail_bounds.recursions.decision_tree import DecisionSolver
from tailcert.methods.tail_bounds.recursions.exact_solver import Solver
from tailcert.numerics.balls import ProvedValue
from tailcert.numerics.lattice import compute_rational_gcd


class AdversarialProcess(ABC):
    @property
    @abstractmethod
    def template(self) -> str:
        """The name of its proof in `derivations/lower-bounds/`."""

    @property
    def lattice_spacing(self) -> Fraction | None:
        """The spacing of the levels at which the probability jumps, if a search should locate the jump."""
        return None

    @property
    def significant_digits(self) -> int:
        """The precision to which the lower bound is searched."""
        return 10 if self.lattice_spacing else 7

    @abstractmethod
    def bound_crossing_probability(self, level: Fraction) -> ProvedValue:
        """Return a lower bound on the probability that S, or |S| if two-sided, reaches `level` > 0."""

    @abstractmethod
    def format_description(self) -> str:
        """Return the phrase from `descriptions` that the record stores."""

    def get_template_context(self, level: Fraction) -> Mapping[str, object]:
        return {"process": self}


NamedBuilder = tuple[str, Callable[[], AdversarialProcess]]


@dataclass(frozen=True)
class TargetBound:
    """The upper bound to approach. It only guides choices that are valid for any value."""

    level: Fraction
    delta: Fraction
    is_exact: bool  # an exact method applies, so expensive solvers are allowed


@dataclass(frozen=True)
class ExactProcess(AdversarialProcess):
    """A process whose crossing probability `solver` computes."""

    solver: Solver
    description: str

    @property
    def template(self) -> str:
        return self.solver.template

    @property
    def lattice_spacing(self) -> Fraction | None:
        return self.solver.lattice

    def bound_crossing_probability(self, level: Fraction) -> ProvedValue:
        # No sum lies strictly between these two levels.
        gap = 0 if self.lattice_spacing is None else compute_rational_gcd((level, self.lattice_spacing))
        return self.solver.enclose_tail(level - gap).low

    def format_description(self) -> str:
        return self.description

    def get_template_context(self, level: Fraction) -> Mapping[str, object]:
        context = self.solver.get_model_context() if isinstance(self.solver, DecisionSolver) else {}
        return {"process": self, "is_rational": False, **context}
