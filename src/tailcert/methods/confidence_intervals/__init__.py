"""Confidence intervals and sequences, selected before the data."""
