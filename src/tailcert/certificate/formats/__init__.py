"""The stored formats. Each owns its digests and its normative wording."""
