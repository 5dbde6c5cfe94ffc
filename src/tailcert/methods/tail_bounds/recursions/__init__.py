"""The recursions behind the exact and the flattened methods."""
