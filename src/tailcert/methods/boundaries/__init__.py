"""Time-uniform boundaries."""
