"""Ranges, moments and distributions of formulas."""
