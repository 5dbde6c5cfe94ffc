"""An independent check of the facts against the spec's original formulas."""
