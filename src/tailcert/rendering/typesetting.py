"""Convert LaTeX to positioned glyphs of STIX Two Math. Only this module imports mathra."""

import html
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from xml.etree import ElementTree

import mathra
from markupsafe import Markup

_SVG = "{http://www.w3.org/2000/svg}"
_NUMBER = re.compile(r"-?[\d.]+")
# Users' text is escaped, so only `build_placeholder` can write this element. Adjacent punctuation
# is typeset with the formula, so that no line break separates them.
_PLACEHOLDER = re.compile(r"(\(?)<tex-(inline|display)>([^<]*)</tex-\2>([.,;:)]*)")


class Glyph(NamedTuple):
    number: int
    outline: str  # as an SVG path
    x: float
    y: float
    x_scale: float
    y_scale: float


class Rule(NamedTuple):
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Formula:
    """Lengths are in thousandths of an em, upwards from the start of the baseline."""

    display: bool
    width: float
    ascent: float
    descent: float
    glyphs: tuple[Glyph, ...]
    rules: tuple[Rule, ...]
    text: str  # for copying
    speech: str  # for screen readers


class FormulaError(ValueError):
    """The LaTeX is malformed, or outside the subset that can be drawn."""


@lru_cache(maxsize=2048)
def typeset_formula(latex: str, display: bool = False) -> Formula:
    try:
        result = mathra.render(latex, display=display, strict=True)
    except ValueError as error:
        raise FormulaError(f"{error}, in the formula {latex}") from error
    svg = ElementTree.fromstring(result["svg"])
    _, top, width, height = map(float, svg.attrib["viewBox"].split())
    outlines = {f"#{path.attrib['id']}": path.attrib["d"] for path in svg.iter(f"{_SVG}path")}
    glyphs, rules = [], []
    for shape in svg.iterfind(f"{_SVG}g//*"):
        if shape.tag == f"{_SVG}use":
            glyphs.append(_parse_glyph(shape.attrib, outlines))
        elif shape.tag == f"{_SVG}rect":
            rules.append(Rule(*(float(shape.attrib[name]) for name in Rule._fields)))
        else:
            raise FormulaError(f"only glyphs and rules can be drawn, in the formula {latex}")
    return Formula(display, width, -top, height + top, tuple(glyphs), tuple(rules), result["text"], result["speech"])


def _parse_glyph(attributes: dict[str, str], outlines: dict[str, str]) -> Glyph:
    number = int(attributes["href"].rpartition("-g")[2])
    outline = sys.intern(outlines[attributes["href"]])
    if "transform" not in attributes:
        return Glyph(number, outline, float(attributes["x"]), float(attributes["y"]), 1, 1)
    x, y, *scales = map(float, _NUMBER.findall(attributes["transform"]))
    return Glyph(number, outline, x, y, scales[0], scales[-1])


def build_placeholder(latex: str, display: bool = False) -> Markup:
    """Return the element that represents `latex` in a page until `replace_placeholders` renders it."""
    return Markup("<tex-{0}>{1}</tex-{0}>").format("display" if display else "inline", latex)


def replace_placeholders(page: str, render_formula: Callable[[Formula], str]) -> str:
    def replace(match: re.Match[str]) -> str:
        prefix, style, latex, suffix = match.groups()
        latex = _wrap_as_text(prefix) + html.unescape(latex) + _wrap_as_text(suffix)
        return render_formula(typeset_formula(latex, style == "display"))

    return _PLACEHOLDER.sub(replace, page)


def _wrap_as_text(punctuation: str) -> str:
    return punctuation and rf"\text{{{punctuation}}}"
