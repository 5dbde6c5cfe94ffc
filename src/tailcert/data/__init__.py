"""Data files, and their rows checked against a plan."""
