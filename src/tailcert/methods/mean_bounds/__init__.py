"""Margins of error for a mean, fixed before the data."""
