"""The sentences of the declared assumptions, which are the validator's current ones."""

from tailcert.model.facts import AnyFacts


def describe_declared_assumptions(facts: AnyFacts) -> dict[str, str]:
    """Return the text of each declared assumption in `facts`, by key."""
    return {entry.key: entry.text for entry in facts.assumptions if entry.status == "declared"}
