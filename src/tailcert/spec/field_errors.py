"""Errors in a single value, before its source position is known."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from tailcert.errors import ErrorCode, KeyPath

_LOOKALIKES = re.compile("[\uff01-\uff5e。、【】“”‘’]")
_ASCII_FORMS = dict(zip("。、【】“”‘’", ".,[]\"\"''", strict=True))
_COMMA_IN_NUMBER = re.compile(r"(?<![0-9])[0-9]+(,[0-9]+)+(\.[0-9]+)?")


class FieldError(ValueError):
    """`offset` indexes the value's text, and `subpath` is the key path of an item within the value."""

    def __init__(
        self, code: ErrorCode, message: str, remedy: str, offset: int | None = None, subpath: KeyPath = ()
    ) -> None:
        super().__init__(message)
        self.code: ErrorCode = code
        self.message = message
        self.remedy = remedy
        self.offset = offset
        self.subpath = subpath


class DependentFieldError(ValueError):
    """A value cannot be parsed because of an error that is reported elsewhere."""


def quote_text(text: object) -> str:
    """Return `text` on one line, truncated and quoted for a message."""
    line = " ".join(str(text).split())
    return f"`{line if len(line) <= 60 else line[:57] + '...'}`"


def suggest_name(word: str, known_names: Iterable[str], fallback: str) -> str:
    """Return a suggestion of the name in `known_names` closest to `word`, or else `fallback`."""
    names_by_casefold = {name.casefold(): name for name in known_names}
    nearest = difflib.get_close_matches(word[:60].casefold(), names_by_casefold, n=1, cutoff=0.65)
    return f"Did you mean {quote_text(names_by_casefold[nearest[0]])}?" if nearest else fallback


def find_lookalike_error(text: str) -> FieldError | None:
    """Return an error for the first full-width character or typographic quote in `text`, if any."""
    match = _LOOKALIKES.search(text)
    if match is None:
        return None
    char = match[0]
    plain = _ASCII_FORMS.get(char) or unicodedata.normalize("NFKC", char)
    message = f"`{char}` is a full-width or typographic character (U+{ord(char):04X}), not `{plain}`."
    remedy = f"Type `{plain}`{' and a space' if plain in ':,' else ''} with the keyboard in English mode."
    return FieldError("syntax", message, remedy, match.start())


def find_comma_error(text: str, in_list: bool = False) -> FieldError | None:
    """Return an error for the first comma between digits in `text`, with its interpretations."""
    match = _COMMA_IN_NUMBER.search(text)
    if match is None:
        return None
    number = match[0][:40]
    interpretations = [f"{number.replace(',', '')} (thousands)"]
    if number.count(",") == 1 and "." not in number:
        interpretations.append(f"{number.replace(',', '.')} (a decimal comma)")
    if in_list:
        interpretations.append(f"{number.replace(',', ', ')} (separate items)")
    return FieldError(
        "invalid",
        f"The comma in `{number}` is not allowed in a number. It could mean {' or '.join(interpretations)}.",
        "Write decimals with a point and thousands with nothing or `_`, as in 0.5 and 1_000."
        + (" Put a space after each comma between items." if in_list else ""),
        match.start(),
    )


def has_comma_in_number(list_text: str) -> bool:
    """Return whether a comma in `list_text` seems to split a number, as in `0,5, 1` and `1,000`."""
    has_mixed_spacing = re.search(r"[0-9],[0-9]", list_text) and re.search(r", +[^\s#]", list_text)
    return bool(has_mixed_spacing or re.search(r"[0-9],0[0-9]", list_text))
