"""Detect unquoted text that a YAML comment truncates."""

import re

from tailcert.errors import KeyPath
from tailcert.spec.field_errors import FieldError, quote_text

_TEXT_KEYS = {"title", "description", "unit", "column", "cluster", "order_by"}
# An intended comment has a space after `#`, or is set off by several spaces.
# These match `Control #7`, `Control #A`, `Invoice #` and `Control # 7`.
_TEXT_CONTINUATION = re.compile(r"[ \t]+#\d|[ \t]#(?:[^\s#]|\s*$| \d)")


def find_truncation_warning(path: KeyPath, text: str, line_remainder: str) -> FieldError | None:
    """Return a warning if `line_remainder`, which follows the unquoted `text` at `path`, seems to continue it."""
    is_text = path and (path[0] in ("document", "groups") or (path[-1] in _TEXT_KEYS and path[0] != "parameters"))
    is_block_key_comment = not text and line_remainder.strip() == "#"
    if not is_text or is_block_key_comment or not _TEXT_CONTINUATION.match(line_remainder):
        return None
    message = (
        f"YAML reads {quote_text(line_remainder.strip())} as a comment, "
        f"so `{'.'.join(map(str, path))}` is {quote_text(text) if text else 'empty'}."
    )
    return FieldError("syntax", message, "Put the whole text in quotes, or two spaces before a comment's `# `.")
