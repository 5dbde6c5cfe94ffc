"""The Unicode characters of a formula's glyphs."""

import html
import re
from functools import lru_cache
from typing import NamedTuple

import uharfbuzz as harfbuzz
from fontTools.agl import toUnicode

from tailcert.rendering.fonts import SERIF, load_face
from tailcert.rendering.typesetting import Formula, replace_placeholders

_LINE_BREAK_OPPORTUNITY = re.compile(r"[|/!}…-]|[)\]⌉⌋,][(\[{⌈⌊]")
# The widest gap, in thousandths of an em, that each non-breaking space can represent.
_SPACES = ((80, ""), (200, "\N{NARROW NO-BREAK SPACE}"), (380, "\N{NO-BREAK SPACE}"))


class GlyphInfo(NamedTuple):
    character: str
    advance: int  # in thousandths of an em
    is_nominal: bool  # the character's default glyph, and not an accent


@lru_cache(maxsize=4096)
def get_glyph_info(glyph: int) -> GlyphInfo:
    font = harfbuzz.Font(load_face(SERIF))
    character = toUnicode(font.glyph_to_string(glyph)) or " "
    advance = font.get_glyph_h_advance(glyph)
    return GlyphInfo(character, advance, advance > 0 and font.get_nominal_glyph(ord(character[0])) == glyph)


def extract_characters(formula: Formula) -> str:
    return "".join(get_glyph_info(glyph.number).character for glyph in formula.glyphs)


def spell_out_formulas(page: str) -> str:
    """Return `page` with each formula placeholder replaced by the characters of its glyphs."""
    return replace_placeholders(page, lambda formula: html.escape(extract_characters(formula)))


def convert_to_text(formula: Formula) -> str:
    """Return text that looks like `formula` and is faster to lay out, or "" if there is none."""
    if formula.display or formula.rules:
        return ""
    text, cursor_x = "", 0.0
    for glyph in formula.glyphs:
        character, advance, is_nominal = get_glyph_info(glyph.number)
        space = next((space for max_gap, space in _SPACES if -1 < glyph.x - cursor_x < max_gap), None)
        if space is None or not is_nominal or (glyph.y, glyph.y_scale) != (0, 1):
            return ""
        text, cursor_x = text + space + character, glyph.x + advance
    return "" if _LINE_BREAK_OPPORTUNITY.search(text) else text
