"""Random one-step specs, and two oracles for their facts: exact enumeration and z3."""

import functools
import itertools
import operator
from collections import Counter
from fractions import Fraction as F

import z3

from tailcert.expressions.tree import Number, VariableRef
from tests.validation.decision_process import list_couplings, list_distributions
from tests.validation.formulas import build_current_read, generate_formula

LONG_CONSTANTS = ("1 - (999/1000)^365", "(99/100)^400", "1 - (1 - q/1000)^300")
PROBABILITIES = ("q", "q", "q", "1 - q", "q^2", "1/2", "1/10", "0", "1", *LONG_CONSTANTS)
DOMAINS = (["0", "1/2"], ["1/4", "1/2"], ["0", "1/3", "1"], ["1/10", "1"])
# Each is a function of the draw X, its mean {p} and a predictable weight {w}.
ESTIMATORS = (
    "({w}) * (X - ({p}))",
    "({w}) * (X - ({p}))",
    "if(X == 1, ({w}) / ({p}), 0) - ({w})",
    "if(({p}) > 0, X / ({p}), 1) - 1",
    "if(({p}) > 0, X / ({p}), 0) - 1",
    "if(q == 0, 0, (X - ({p})) / q)",
    "q * if(q > 0, 1 / q, 0) * X - ({p})",
    "X / max({p}, 1/4) - 1",
    "(({p}) > 0 and X / ({p}) >= 1) - ({p})",
)
COMBINATIONS = ("{a}", "{a}", "{a} + {b}", "{a} - q * {b}", "({a}) * {b}", "({a}) * Y", "min({a}, {b})")
Z3_RESOURCE_LIMIT = 300_000
INFIX = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "neg": operator.neg,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


def generate_spec(rng):
    """Return a spec with a predictable q and two finite draws, which may be dependent."""
    points = rng.choice(DOMAINS)
    p, r = rng.choice(PROBABILITIES), rng.choice(PROBABILITIES[:-1])
    second, second_mean = rng.choice([
        ({"distribution": f"bernoulli({r})"}, r),
        ({"distribution": {-1: f"({r})/2", 0: f"1 - ({r})", 1: f"({r})/2"}}, "0"),
        ({"distribution": {-1: f"1 - ({r})", 0: "0", 2: r}}, f"3 * ({r}) - 1"),
        ({"values": [-1, 0, 2], "mean": r}, r),
    ])  # fmt: skip
    is_continuous = rng.random() < 0.3 and "300" not in p
    variables = {
        "q": {"predictable": True} | ({"range": [points[0], points[-1]]} if is_continuous else {"values": points}),
        "X": {"distribution": f"bernoulli({p})"},
        "Y": second | ({"independent": True} if rng.random() < 0.5 else {}),
    }
    estimator = rng.choice(ESTIMATORS).format(p=p, w=generate_formula(rng, [build_current_read("q")], 1)[0])
    formula = rng.choice(COMBINATIONS).format(a=estimator, b=f"(Y - ({second_mean}))")
    spec = {"variables": variables, "delta": "1/20", "side": rng.choice(["upper", "lower", "both"])}
    if rng.random() < 0.25:
        return spec | {
            "value": f"{generate_formula(rng, [build_current_read(name) for name in 'XYq'], 2)[0]} + {estimator}"
        }
    return spec | {"increments": {"formula": formula}, "horizon": 10}


def evaluate_tree(tree, values, is_symbolic=False):
    """Return a `Fraction` or a z3 term. z3 leaves x / 0 unconstrained, so it can refute what relies on it."""
    convert = (lambda number: z3.RealVal(str(number))) if is_symbolic else F

    def select(condition, then, otherwise):
        return z3.If(condition, then(), otherwise()) if is_symbolic else (then if condition else otherwise)()

    def to_number(condition):
        return select(condition, lambda: convert(1), lambda: convert(0))

    def evaluate_max(left, right):
        return select(left > right, lambda: left, lambda: right)

    if isinstance(tree, Number | VariableRef):
        return convert(tree.value) if isinstance(tree, Number) else values[tree.name]
    first, *others = (functools.partial(evaluate_tree, node, values, is_symbolic) for node in tree.operands)
    match tree.operator:
        case "if":
            return select(first() != 0, *others)
        case "and":
            return select(first() != 0, lambda: to_number(others[0]() != 0), lambda: convert(0))
        case "or":
            return select(first() != 0, lambda: convert(1), lambda: to_number(others[0]() != 0))
        case "not":
            return to_number(first() == 0)
        case "^":
            return first() ** int(tree.operands[1].value)
    operands = [evaluate() for evaluate in (first, *others)]
    match tree.operator:
        case "abs":
            return evaluate_max(operands[0], -operands[0])
        case "max":
            return functools.reduce(evaluate_max, operands)
        case "min":
            return -functools.reduce(evaluate_max, map(operator.neg, operands))
        case "clip":
            return -evaluate_max(-evaluate_max(*operands[:2]), -operands[2])
    result = INFIX[tree.operator](*operands)
    return to_number(result) if tree.operator[0] in "<>=!" else result


def list_violations(step, mean, variance, variance_increment, outcomes):
    """Return the condition under which each numeric fact is false. An outcome is (value, is_possible)."""
    upper_bounds = [
        ("drift", mean, step.drift.high),
        ("drift", step.drift.low, mean),
        ("variance", variance, step.variance),
        ("variance process", variance, variance_increment),
        ("variance process", variance_increment, step.variance_process.max_amount),
    ]
    violations = [(fact, x > y) for fact, x, y in upper_bounds if x is not None and y is not None]
    for value, is_possible in outcomes:
        ends = [(value, step.range.high), (step.range.low, value)]
        violations += [("range", is_possible & (x > y)) for x, y in ends if x is not None and y is not None]
    return violations


def get_formula(spec):
    return (spec.value or spec.increments[0].formula).tree


def enumerate_false_facts(document, spec, step):
    """Return the facts that fail for some q and some extreme joint distribution."""
    variables, false_facts = document["variables"], set()
    low, *_, high = points = [F(q) for q in variables["q"].get("values") or variables["q"]["range"]]
    for q in points + ([(low + 2 * high) / 3] if "range" in variables["q"] else []):
        for marginals in itertools.product(*(list_distributions(variables[name], (), {"q": q}) for name in "XY")):
            for joint in list_couplings(*marginals, "independent" in variables["Y"]):
                table = Counter()
                try:
                    for (x, y), probability in filter(operator.itemgetter(1), joint):
                        table[evaluate_tree(get_formula(spec), {"q": q, "X": x, "Y": y})] += probability
                    variance_increment = step.variance_process.tree and evaluate_tree(
                        step.variance_process.tree, {"q": q}
                    )
                except ZeroDivisionError:
                    return {"domain"}
                mean = sum(value * probability for value, probability in table.items())
                variance = sum((value - mean) ** 2 * probability for value, probability in table.items())
                offset = mean if spec.value else 0
                distribution = tuple(sorted((value - offset, probability) for value, probability in table.items()))
                checks = list_violations(
                    step, mean - offset, variance, variance_increment, [(x, True) for x, _ in distribution]
                )
                checks += [
                    ("width", step.width is not None and distribution[-1][0] - distribution[0][0] > step.width),
                    ("symmetry", step.symmetric and distribution != tuple((-x, p) for x, p in reversed(distribution))),
                    (
                        "variance process",
                        variance_increment and variance_increment < step.variance_process.min_positive_amount,
                    ),
                    (
                        "menu",
                        step.candidate_distributions
                        and distribution
                        not in [action.distribution.outcomes for action in step.candidate_distributions],
                    ),
                    (
                        "law",
                        step.distribution
                        and distribution != step.distribution.outcomes
                        and not (step.has_indicator and distribution == ((0, 1),)),
                    ),
                ]
                false_facts |= {fact for fact, is_violated in checks if is_violated}
    return false_facts


def solve_false_facts(spec, step):
    """Return the facts that z3 refutes over every q and every joint distribution, or None if undecided."""
    solver, q, variables = z3.Solver(), z3.Real("q"), spec.variables
    solver.set("rlimit", Z3_RESOURCE_LIMIT)
    domain = variables["q"]
    solver.add(
        z3.Or([q == x for x in domain.values]) if domain.values else z3.And(domain.range[0] <= q, q <= domain.range[1])
    )

    def encode(tree, **draws):
        return evaluate_tree(tree, {"q": q} | {name: z3.RealVal(str(x)) for name, x in draws.items()}, True)

    def encode_marginal(variable):
        if variable.values:
            masses = {value: z3.FreshReal() for value in variable.values}
            solver.add(sum(masses.values()) == 1, *(mass >= 0 for mass in masses.values()))
            solver.add(sum(mass * value for value, mass in masses.items()) == encode(variable.mean.tree))
            return masses
        if hasattr(variable.distribution, "outcomes"):
            return {value: encode(formula.tree) for value, formula in variable.distribution.outcomes}
        probability = encode(variable.distribution.arguments[0].tree)
        return {0: 1 - probability, 1: probability}

    first, second = encode_marginal(variables["X"]), encode_marginal(variables["Y"])
    joint = {(x, y): first[x] * second[y] for x in first for y in second}
    if not variables["Y"].independent:
        joint = {outcome: z3.FreshReal() for outcome in joint}
        solver.add(*(mass >= 0 for mass in joint.values()))
        solver.add(*(sum(joint[x, y] for y in second) == first[x] for x in first))
        solver.add(*(sum(joint[x, y] for x in first) == second[y] for y in second))
    atoms = [(encode(get_formula(spec), X=x, Y=y), mass) for (x, y), mass in joint.items()]
    mean = sum(value * mass for value, mass in atoms)
    variance = sum(value * value * mass for value, mass in atoms) - mean * mean
    offset = mean if spec.value else 0
    outcomes = [(value - offset, mass > 0) for value, mass in atoms]
    variance_increment = encode(step.variance_process.tree) if step.variance_process.tree else None
    violations = list_violations(step, mean - offset, variance, variance_increment, outcomes)
    solver.add(z3.Or([condition for _, condition in violations]))
    if (result := solver.check()) != z3.sat:
        return set() if result == z3.unsat else None
    return {fact for fact, condition in violations if z3.is_true(solver.model().eval(condition, True))}
