"""Solving, verifying and evaluating a margin of error."""
