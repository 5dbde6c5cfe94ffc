"""Adversarial processes, which bound what any method can achieve."""
