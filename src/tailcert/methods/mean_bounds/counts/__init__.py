"""Margins for observations that take two values."""
