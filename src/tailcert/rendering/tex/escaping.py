"""Convert plain text to ASCII LaTeX that pdflatex prints literally."""

import re
import unicodedata
from functools import cache

from pylatexenc.latexencode import get_builtin_uni2latex_dict

# Inclusive code point ranges. Other entries of pylatexenc's table require packages that the preamble does not load.
_SUPPORTED_RANGES = (
    (0x0021, 0x0148),
    (0x014A, 0x0192),
    (0x01E7, 0x0229),
    (0x0391, 0x03C9),
    (0x1E00, 0x205F),
    (0x20A0, 0x210A),
    (0x2111, 0x2111),
    (0x2113, 0x211A),
    (0x211C, 0x212B),
    (0x2190, 0x2199),
    (0x21D0, 0x21D5),
    (0x2200, 0x221E),
    (0x2220, 0x222E),
    (0x2247, 0x224A),
    (0x225C, 0x2277),
    (0x227A, 0x22A5),
    (0x2308, 0x230B),
)
_OVERRIDES = {
    '"': r"\textquotedbl",
    "`": r"\textasciigrave",
    "|": r"\textbar",
    "ℱ": r"\ensuremath{\mathcal{F}}",
    "\u2002": r"\ ",
    # Unbraced, these are optional arguments of a preceding `\item` or `\\`.
    "[": "[",
    "]": "]",
    "*": "*",
}
_SCRIPT_COMMANDS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
_MAX_WORD_LENGTH = 24  # a longer word may break at any character
_SHA256 = re.compile("[0-9a-f]{64}")  # stays searchable in the source


def escape_text(text: str) -> str:
    """Return `text` on one line. A character that pdflatex cannot print becomes its code point, as in [U+4E2D]."""
    line = re.sub(r"[ \t\r\n]+", " ", unicodedata.normalize("NFC", text))
    return " ".join(map(_escape_word, line.split(" ")))


def _escape_word(word: str) -> str:
    separator = r"\allowbreak " if len(word) > _MAX_WORD_LENGTH and not _SHA256.fullmatch(word) else ""
    escaped = separator.join(map(_escape_character, word))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)  # a repeated character would form a ligature


@cache
def _escape_character(character: str) -> str:
    code_point = ord(character)
    replacement = _OVERRIDES.get(character)
    if replacement is None and any(first <= code_point <= last for first, last in _SUPPORTED_RANGES):
        replacement = get_builtin_uni2latex_dict().get(code_point)
    if replacement:
        return replacement if re.fullmatch(r"\\[#$%&_{}]|\\ensuremath\{.*\}", replacement) else f"{{{replacement}}}"
    if character.isascii() and character.isprintable():
        return character
    if command := _SCRIPT_COMMANDS.get(unicodedata.decomposition(character).partition(" ")[0]):
        return f"{command}{{{escape_text(unicodedata.normalize('NFKC', character))}}}"
    return rf"{{[U+{code_point:04X}]}}\allowbreak{{}}"
