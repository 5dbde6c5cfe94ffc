"""Tests with a fixed sample size."""
