"""The wording and plots of a margin of error."""
