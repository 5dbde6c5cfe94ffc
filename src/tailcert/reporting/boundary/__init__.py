"""The wording and plots of a time-uniform boundary."""
