"""What a PDF or HTML certificate embeds and prints."""

import re
import unicodedata
from dataclasses import dataclass

_RIGHT_TO_LEFT_RANGE = "\u0590-\u08ff"
_RIGHT_TO_LEFT = re.compile(f"[{_RIGHT_TO_LEFT_RANGE}]")
_BIDIRECTIONAL_RUN = re.compile(rf"[\W\d_{_RIGHT_TO_LEFT_RANGE}]+")
_MIRRORED = str.maketrans(")]}>»", "([{<«")
_EXCERPT_LENGTH = 30
_WHITESPACE = re.compile(r"[\s\ufe00-\ufe0f]")
_SOFT_HYPHEN = re.compile(r"(?<!\d)\u2010(?![\d.])")


@dataclass(frozen=True)
class Document:
    record: str  # the embedded JSON
    page_texts: tuple[str, ...]  # normalised, without footers; one for each page of a PDF
    markup: str | None = None  # HTML only
    attached_spec: str | None = None  # PDF only, like the rest
    footer_digests: frozenset[str] = frozenset()
    obstruction: str = ""  # a description of anything that hides printed text
    is_signed: bool = False

    @property
    def text(self) -> str:
        return "".join(self.page_texts)

    @property
    def is_reordered(self) -> bool:
        """A PDF stores right-to-left text in visual order."""
        return self.markup is None and _RIGHT_TO_LEFT.search(self.text) is not None


def normalize_text(text: str) -> str:
    """Return `text` without what line breaking adds or removes, and with one spelling for each glyph."""
    # A PDF keeps one character for each glyph. Digits are left alone, since 10² is not 102.
    letters = "".join(char if char.isdigit() else unicodedata.normalize("NFKD", char) for char in text)
    return _SOFT_HYPHEN.sub("", "".join(filter(str.isprintable, _WHITESPACE.sub("", letters))))


def unmirror_brackets(text: str) -> str:
    """Once right-to-left text has mirrored a bracket, the PDF names that glyph wrongly wherever it is."""
    return text.translate(_MIRRORED)


def normalize_direction(text: str, *, is_excerpt: bool = False) -> str:
    """Return `text` with the characters of each right-to-left run sorted.

    A run includes the digits and signs around it. With `is_excerpt`, runs at the ends are dropped, since
    they may continue outside `text`.
    """

    def sort_run(run: re.Match[str]) -> str:
        if is_excerpt and (run.start() == 0 or run.end() == len(text)):
            return ""
        return "".join(sorted(run[0])) if _RIGHT_TO_LEFT.search(run[0]) else run[0]

    return _BIDIRECTIONAL_RUN.sub(sort_run, unmirror_brackets(text))


def remove_table_headers(text: str, headers: set[str]) -> str:
    """On paper, the header of a table is printed again at the top of each page."""
    for header in sorted(headers, key=lambda header: (-len(header), header)):
        text = text.replace(header, "")
    return text


def count_common_prefix(first: str, second: str) -> int:
    return next(
        (index for index, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]),
        min(len(first), len(second)),
    )


def describe_difference(expected: str, actual: str) -> str:
    """Return a phrase that quotes `actual` and `expected` around their first difference."""
    index = count_common_prefix(expected, actual)
    excerpt = slice(max(index - _EXCERPT_LENGTH, 0), index + _EXCERPT_LENGTH)
    return f"it prints “{actual[excerpt]}” for “{expected[excerpt]}”"
