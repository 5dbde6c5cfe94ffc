"""A certificate as a LaTeX lemma and proof."""
