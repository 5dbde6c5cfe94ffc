"""Solving, verifying and evaluating a hypothesis test."""
