"""Drawing a planned sample from a sampling frame, reproducibly."""
