"""Tests of a claim about a mean."""
