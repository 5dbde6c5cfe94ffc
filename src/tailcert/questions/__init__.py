"""One handler for each kind of question: solve, verify and evaluate."""
