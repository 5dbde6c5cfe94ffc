"""Row checks against the plan, and the observations that result."""
