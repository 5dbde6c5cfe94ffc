"""The wording and plots of a hypothesis test."""
