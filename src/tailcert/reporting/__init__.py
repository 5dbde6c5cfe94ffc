"""For each kind of question: sentences, key figures, plots and derivation inputs."""
