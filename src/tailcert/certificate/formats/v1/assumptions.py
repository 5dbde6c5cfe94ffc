"""The sentences of the declared assumptions."""

import re

from tailcert.model.facts import AnyFacts, Phrase

_MINUS = re.compile(r"(?<![\d…]e)-(?![A-Za-z]{3})|(?<![a-z]{3})-(?=[A-Za-z])")
_TEMPLATES = {
    # Parts of sentences.
    "unbounded": "can be any number",
    "at-most": "is at most {high}",
    "at-least": "is at least {low}",
    "equal": "is {low}",
    "between": "lies between {low} and {high}",
    "listed": "is {values}",
    "many-listed": "is one of {count} listed values from {low} to {high}",
    "outcome": "{value} with chance {probability}",
    "table": "{outcomes}",
    "long-table": "drawn from the spec's table of {count} values",
    "given-past": "Given the past",
    "given-predictable": "Given the past and the predictable variables",
    "all-steps": "Each increment",
    "step-range": "Each increment of steps {first} to {last}",
    "observations": "observations",
    "units": "units",
    "clusters": "cluster averages",
    "counted": "counted {items}",
    "grouped": "{items} of each group",
    "mean": "mean",
    "effect": "mean effect",
    # Variables.
    "rule": "{name} follows its rule: {formula}.",
    "timing": "{name} is settled before the draws of its step.",
    "range": "{name} {domain}.",
    "named-distribution": "{condition}, {name} has the law {distribution}.",
    "table-distribution": "{condition}, {name} is {distribution}.",
    "draw-independence": "{condition}, {name} is independent of the other draws of its step.",
    "draw-mean": "{condition}, {name} has mean {formula}.",
    "draw-variance": "{condition}, {name} has variance at most {formula}.",
    "draw-symmetric": "{condition}, {name} is symmetric about its mean.",
    "draw-sub-gaussian": "{condition}, {name} is sub-Gaussian with variance proxy {proxy}.",
    "increment-past": "For an increment, the past includes {names} at the same step.",
    "observation-past": "For an observation, the past includes {names} at the same step.",
    "value-past": "The mean of the value is its mean given {names}.",
    "rounding": "Roots, powers, exponentials and logarithms count to {digits} significant digits.",
    # Sums.
    "increment-drift": "{steps} has mean zero, given the past.",
    "increment-range": "{steps} {domain}.",
    "increment-variance": "{steps} has variance at most {formula}, given the past.",
    "increment-symmetric": "{steps} is symmetric about zero, given the past.",
    "increment-sub-gaussian": "{steps} is sub-Gaussian with variance proxy {proxy}, given the past.",
    "budget": "The guarantee lasts while the true conditional variances add up to at most {budget}.",
    "input-independence": "The inputs are independent.",
    "sensitivity": "Whatever the inputs, changing one changes the function by at most {bound}.",
    "listed-sensitivity": "Whatever the inputs, changing one changes the function by at most its listed sensitivity.",
    # Samples.
    "iid": "The {items} are independent, and all have the same law.",
    "independent-of-past": "{sampling} No variable of an earlier step tells anything about them.",
    "without-replacement": "The {items} are drawn at random, without replacement, from a population of {population}.",
    "grouped-without-replacement": "The {items} are drawn at random, without replacement, from its stated population.",
    "same-mean": "The {items} may depend on each other, but given the past each has the same {target}.",
    "drifting": "The {items} may drift. The target is the average of their {target}s, each given its past.",
    "size": "The number of rows does not depend on the outcomes.",
    "clustered-size": "The number of rows, and that of clusters, does not depend on the outcomes.",
    "groups": "The groups were listed in advance, and their sizes do not depend on the outcomes."
    " What is stated about the variables holds within each group.",
    "randomisation": "{name} is drawn at random, independently of what the unit's outcome would be in either arm.",
    "clustered-randomisation": "{randomisation} A unit is a cluster: its rows share one draw, which has no"
    " bearing on whether it is counted.",
    "hypotheses": "The stated class was fixed before the sample, and the assumptions hold for each member's loss.",
    "class-count": "The number of models in the class is at most {count}.",
    "class-vc": "The losses of the class have VC dimension at most {dimension}.",
    "class-rademacher": "At the horizon, the losses of the class have an expected Rademacher complexity of"
    " at most {complexity}.",
    "class-margin": "The models are linear classifiers with two labels. Every possible input has a Euclidean"
    " norm of at most {radius}, and the weights one of at most {norm}. These limits and the margin {margin}"
    " were fixed before training.",
    "class-linear": "The models are linear classifiers with two labels, in dimension {dimension} with an"
    " intercept. The loss tells a right label from a wrong one.",
}


def describe_declared_assumptions(facts: AnyFacts) -> dict[str, str]:
    """Return the text of each declared assumption in `facts`, by key."""
    return {key: _MINUS.sub("−", _format_phrase(phrase)) for key, phrase in facts.declarations}


def _format_phrase(phrase: Phrase | str) -> str:
    """Return the text of `phrase`. Several `names` are joined with "and", and other lists with "or"."""
    if isinstance(phrase, str):
        return phrase
    fields = {}
    for field, value in phrase.values.items():
        *others, last = map(_format_phrase, value if isinstance(value, tuple) else [value])
        fields[field] = f"{', '.join(others)} {'and' if field == 'names' else 'or'} {last}" if others else last
    return _TEMPLATES[phrase.code].format_map(fields)
