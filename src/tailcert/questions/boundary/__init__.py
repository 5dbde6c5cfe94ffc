"""Solving, verifying and evaluating a time-uniform boundary."""
