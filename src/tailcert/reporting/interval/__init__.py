"""The wording and plots of a confidence interval."""
