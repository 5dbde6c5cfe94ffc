"""An HTML page as one self-contained file."""

import base64
import html
import string
from functools import lru_cache
from pathlib import Path

from tailcert.rendering.fonts import TEXT_FONTS, get_family, get_weight, load_face, subset_font
from tailcert.rendering.typesetting import Formula, Glyph, replace_placeholders


def embed_resources(page: str, house_fonts: tuple[Path, ...]) -> str:
    """Return `page` with its formulas as SVG, and with the packaged fonts and `house_fonts` embedded."""
    outlines: dict[int, str] = {}

    def render_formula(formula: Formula) -> str:
        outlines.update((glyph.number, glyph.outline) for glyph in formula.glyphs)
        return _build_svg(formula)

    fonts = _build_font_faces((*TEXT_FONTS, *house_fonts), frozenset(page).union(string.printable))
    page = replace_placeholders(page, render_formula)
    paths = "".join(f'<path id="g{number}" d="{outline}"/>' for number, outline in outlines.items())
    glyphs = f'<svg class="glyphs" aria-hidden="true"><defs>{paths}</defs></svg>'
    return page.replace("</head>", f"<style>{fonts}</style></head>", 1).replace("</body>", f"{glyphs}</body>")


@lru_cache(maxsize=1024)
def _build_svg(formula: Formula) -> str:
    """The transparent text lets a reader search for the formula and copy it."""
    height = formula.ascent + formula.descent
    rules = "".join(
        f'<rect x="{rule.x:.0f}" y="{rule.y:.0f}" width="{rule.width:.0f}" height="{rule.height:.0f}"/>'
        for rule in formula.rules
    )
    svg = (
        f'<svg class="formula" role="img" aria-label="{html.escape(formula.speech)}" '
        f'viewBox="0 {-formula.ascent:.0f} {formula.width:.0f} {height:.0f}" '
        f'style="width:{formula.width / 1000:.3f}em;vertical-align:{-formula.descent / 1000:.3f}em">'
        f'<g transform="scale(1,-1)">{"".join(map(_build_use_element, formula.glyphs))}{rules}</g>'
        f'<text textLength="{formula.width:.0f}" lengthAdjust="spacingAndGlyphs">'
        f"{html.escape(formula.text)}</text></svg>"
    )
    return f'<span class="display">{svg}</span>' if formula.display else svg


def _build_use_element(glyph: Glyph) -> str:
    position = f'x="{glyph.x:.0f}" y="{glyph.y:.0f}"'
    if (glyph.x_scale, glyph.y_scale) != (1, 1):
        position = f'transform="matrix({glyph.x_scale:g} 0 0 {glyph.y_scale:g} {glyph.x:.0f} {glyph.y:.0f})"'
    return f'<use href="#g{glyph.number}" {position}/>'


@lru_cache(maxsize=16)
def _build_font_faces(fonts: tuple[Path, ...], characters: frozenset[str]) -> str:
    """The browser finds fonts for any other script."""
    encoded = (base64.b64encode(subset_font(load_face(font), text=characters)).decode() for font in fonts)
    return "".join(
        f'@font-face{{font-family:"{get_family(font)}";font-weight:{get_weight(font)};'
        f"src:url(data:font/ttf;base64,{data})}}"
        for font, data in zip(fonts, encoded, strict=True)
    )
