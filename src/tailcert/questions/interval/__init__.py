"""Solving, verifying and evaluating a confidence interval."""
