"""The timing, domain and distribution of each of a spec's variables."""
