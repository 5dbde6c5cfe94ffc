"""Frozen values that pass between stages."""
