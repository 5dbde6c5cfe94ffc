"""The wording and plots of a constant limit on a sum."""
