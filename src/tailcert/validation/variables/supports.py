"""The values that each variable can take, at any step."""

from collections.abc import Mapping
from fractions import Fraction

from tailcert.expressions.interval_arithmetic import (
    INF,
    NON_NEGATIVE,
    REAL_LINE,
    RationalInterval,
    build_interval,
    enclose_point,
)
from tailcert.expressions.traversal import ONE, ZERO, build_operation, is_history, list_leaves
from tailcert.expressions.tree import Node, Number, iter_nodes
from tailcert.spec.distribution import NamedDistribution, TableDistribution
from tailcert.spec.models import Variable
from tailcert.validation.analysis.ranges import Ranges
from tailcert.validation.assumption_log import AssumptionLog
from tailcert.validation.variables.domains import Domain, build_finite_domain, build_interval_domain
from tailcert.validation.variables.timing import list_variable_formulas

_MAX_LISTING_ROUNDS, _MAX_WIDENING_ROUNDS = 12, 24
_MAX_GROWING_VALUES = 32  # a longer list that is still growing is replaced by its hull


def build_stated_domain(variable: Variable) -> Domain:
    if variable.values:
        return build_finite_domain(variable.values)
    return build_interval_domain(build_interval(*variable.range or (None, None)))


def standardize_draw(distribution: NamedDistribution, standard_draw: Node) -> tuple[Node, tuple[Node, ...]] | None:
    """Return a continuous `distribution` with varying arguments as (rule, arguments of `standard_draw`)."""
    arguments = [argument.tree for argument in distribution.arguments]
    if not list_leaves(*arguments):
        return None
    match distribution.family, arguments:
        case "uniform", [low, high]:
            width = build_operation("-", high, low)
            return build_operation("+", low, build_operation("*", width, standard_draw)), (ZERO, ONE)
        case "normal", [mean, deviation]:
            return build_operation("+", mean, build_operation("*", deviation, standard_draw)), (ZERO, ONE)
        case "exponential", [rate]:
            return build_operation("/", standard_draw, rate), (ONE,)
    return None


def build_family_domain(family: str, arguments: list[RationalInterval]) -> Domain:
    first, last = arguments[0], arguments[-1]
    match family:
        case "bernoulli" | "binomial":
            maximum = max(first.high, Fraction(0)) // 1 if family == "binomial" and first.high < INF else 1
            if last.high <= 0:
                return build_finite_domain([Fraction(0)])
            if last.low >= 1 and (family == "bernoulli" or first.is_point):
                return build_finite_domain([Fraction(maximum)])
            is_unbounded = family == "binomial" and first.high == INF
            return build_interval_domain(
                RationalInterval(Fraction(0), INF if is_unbounded else Fraction(maximum)), is_integer=True
            )
        case "uniform":
            return build_interval_domain(RationalInterval(first.low, max(first.low, last.high)))
    return Domain(REAL_LINE if family == "normal" else NON_NEGATIVE, is_integer=family == "poisson")


def compute_implied_domain(name: str, variable: Variable, ranges: Ranges) -> Domain:
    """Return the support implied by the rule or distribution, ignoring `values` and `range`."""
    distribution = variable.distribution
    if name in ranges.rules:
        return ranges.compute_image(ranges.rules[name])
    if isinstance(distribution, NamedDistribution):
        return build_family_domain(
            distribution.family, [ranges.compute_range(argument.tree) for argument in distribution.arguments]
        )
    if isinstance(distribution, TableDistribution):
        return build_finite_domain(
            [value for value, probability in distribution.outcomes if probability.tree != ZERO] or [Fraction(0)]
        )
    if variable.symmetric and variable.mean is not None:
        center = ranges.compute_range(variable.mean.tree).multiply(enclose_point(2))
        return build_interval_domain(center.add(build_stated_domain(variable).bounds.negate()))
    return Domain()


def infer_domains(variables: Mapping[str, Variable], ranges: Ranges, log: AssumptionLog) -> None:
    """Fill `ranges.domains`, by induction over the steps: grow each set until no step can leave it.

    `variables` are in the order of events.
    """
    trees = [formula.tree for variable in variables.values() for _, formula in list_variable_formulas(variable)]
    constants = {node.value for tree in trees for node in iter_nodes(tree) if isinstance(node, Number)}
    reads_past = any(map(is_history, list_leaves(*trees)))
    round_count, has_changed = 0, True
    while has_changed and (round_count == 0 or reads_past):
        round_count, has_changed = round_count + 1, False
        for name, variable in variables.items():
            stated, previous = build_stated_domain(variable), ranges.domains.get(name)
            with log.report_errors_at(
                ("variables", name, next((key for key, _ in list_variable_formulas(variable)), name))
            ):
                domain = compute_implied_domain(name, variable, ranges).intersect(stated) or stated
            if previous is None:
                constants |= {end for end in domain.bounds if isinstance(end, Fraction)}
            elif previous.covers(domain):
                continue
            else:
                domain = previous.compute_hull(domain)
                if len(domain.values or ()) > _MAX_GROWING_VALUES:
                    domain = Domain(domain.bounds, is_integer=domain.is_integer).intersect(stated) or stated
                if round_count > (_MAX_LISTING_ROUNDS if domain.values else 3):
                    thresholds = constants if round_count < _MAX_WIDENING_ROUNDS else set()
                    domain = _widen_domain(previous, domain, thresholds).intersect(stated) or stated
            ranges.set_domain(name, domain)
            has_changed = True


def _widen_domain(previous: Domain, current: Domain, thresholds: set[Fraction]) -> Domain:
    """Move each end that changed since `previous` to the next of `thresholds`, to force termination."""
    low, high = current.bounds
    thresholds = thresholds | {-threshold for threshold in thresholds}
    if low < previous.bounds.low:
        low = max((threshold for threshold in thresholds if threshold <= low), default=-INF)
    if high > previous.bounds.high:
        high = min((threshold for threshold in thresholds if threshold >= high), default=INF)
    return Domain(RationalInterval(low, high), is_integer=current.is_integer)
