"""Normalisation of column headings."""

import re
import unicodedata


def normalize_heading(heading: str) -> str:
    """Return `heading` case-folded and without spaces, `_` and `-`."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", heading).casefold())
