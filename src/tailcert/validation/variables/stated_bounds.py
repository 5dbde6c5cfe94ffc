"""Validate a bound that the spec states against its formula."""

from dataclasses import dataclass
from fractions import Fraction

from tailcert.errors import KeyPath
from tailcert.expressions.formatting import format_when_clause
from tailcert.expressions.traversal import Point, list_leaves
from tailcert.expressions.tree import Node
from tailcert.model.facts import Phrase
from tailcert.numerics.exact import format_number
from tailcert.validation.assumption_log import AssumptionLog
from tailcert.validation.assumption_text import format_phrase
from tailcert.validation.phrases import build_domain_phrase
from tailcert.validation.variables.domains import Domain
from tailcert.validation.variables.model import Model

_UNPROVED_REASON = "It is stated in the spec, and could be neither proved nor refuted from the variables."


def describe_domain(domain: Domain) -> str:
    return format_phrase(build_domain_phrase(domain))


def _describe_violation(value: Fraction, point: Point) -> str:
    return f"it is {format_number(value)}{format_when_clause(point)}"


@dataclass(frozen=True)
class BoundValidator:
    model: Model
    log: AssumptionLog

    def refute_bound(self, tree: Node, allowed: Domain, key: KeyPath, subject: str, remedy: str) -> bool:
        """Add a problem at `key` if `tree` can leave `allowed`, and return whether it can."""
        violation = None if self.model.is_constrained else self.model.ranges.find_violation(tree, allowed)
        if violation is not None:
            detail = _describe_violation(*violation)
            self.log.add_problem("bound-violated", key, f"{subject} {describe_domain(allowed)}, but {detail}.", remedy)
        return violation is not None

    def declare_bound(self, key: str, phrase: Phrase) -> None:
        self.model.is_constrained = True
        self.log.add_declared(key, phrase, _UNPROVED_REASON)

    def require_bound(self, tree: Node, allowed: Domain, key: KeyPath, subject: str, requirement: str) -> None:
        """Add a problem at `key` unless `tree` provably stays in `allowed`, as `requirement` says."""
        with self.log.report_errors_at(key):
            if allowed.covers(self.model.ranges.compute_image(tree)):
                return
            violation = self.model.ranges.find_violation(tree, allowed)
        detail = _describe_violation(*violation) if violation else "that could not be proved"
        self.log.add_problem(
            "bound-violated" if violation is None or violation[1] else "invalid",
            key,
            f"{subject} must {requirement}, but {detail}.",
            "Correct it, or narrow the `range` of the variables that it reads." if list_leaves(tree) else "Correct it.",
        )
