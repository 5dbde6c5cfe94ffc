"""Solving, verifying and evaluating a constant limit on a sum."""
