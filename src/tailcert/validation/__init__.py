"""From a spec to the facts that follow from it."""
