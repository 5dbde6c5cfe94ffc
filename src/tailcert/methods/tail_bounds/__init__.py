"""Bounds on the probability that a sum exceeds a threshold."""
