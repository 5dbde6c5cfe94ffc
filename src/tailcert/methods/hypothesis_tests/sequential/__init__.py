"""Tests with interim looks."""
