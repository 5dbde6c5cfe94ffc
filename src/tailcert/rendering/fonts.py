"""The fonts of a certificate. None comes from the system, so the layout is the same on every machine."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import uharfbuzz as harfbuzz

from tailcert.errors import Problem, Refusal


def _find_package_file(package: str, file: str) -> Path:
    """Locate `file` without importing `package`. The path does not exist if `package` is missing."""
    origin = getattr(find_spec(package), "origin", None)
    return (Path(origin).parent if origin else Path(__file__)) / file


SERIF = _find_package_file("ziamath", "fonts/STIXTwoMath-Regular.ttf")  # mathra uses the same glyph IDs
SANS = _find_package_file("font_source_sans_pro", "files/SourceSansPro-Regular.ttf")
SANS_BOLD = _find_package_file("font_source_sans_pro", "files/SourceSansPro-Semibold.ttf")
MONO = _find_package_file("fontpkg_ibm_plex_mono", "files/IBMPlexMono-Regular.ttf")
TEXT_FONTS = (SERIF, SANS, SANS_BOLD, MONO)

_FALLBACKS = (
    ("ziafont", "fonts/DejaVuSans.ttf"),
    ("pylopdf_fonts_zh_cn", "NotoSerifSC-Regular.otf"),
    ("pylopdf_fonts_ko", "NotoSerifKR-Regular.otf"),
)
# By the first word of a character's Unicode name.
_PACKAGE_FOR_SCRIPT = {
    "HANGUL": "pylopdf-fonts-ko",
    **dict.fromkeys(("CJK", "FULLWIDTH", "HIRAGANA", "IDEOGRAPHIC", "KATAKANA"), "pylopdf-fonts-zh-cn"),
}


@cache
def load_face(font: Path) -> harfbuzz.Face:
    return harfbuzz.Face(harfbuzz.Blob(font.read_bytes()))


def get_family(font: Path) -> str:
    face, names = load_face(font), harfbuzz.OTNameIdPredefined
    return str(face.get_name(names.TYPOGRAPHIC_FAMILY) or face.get_name(names.FONT_FAMILY))


def get_weight(font: Path) -> int:
    return int(harfbuzz.Font(load_face(font)).get_style_value(harfbuzz.StyleTag.WEIGHT))


@cache
def _get_characters(font: Path) -> frozenset[str]:
    return list_characters(load_face(font))


def list_characters(face: harfbuzz.Face) -> frozenset[str]:
    # An archival PDF may not hold private-use characters, whose meaning depends on the font.
    return frozenset(char for char in map(chr, face.unicodes) if unicodedata.category(char) != "Co")


def select_fonts(text: str, house_fonts: Sequence[Path] = ()) -> tuple[Path, ...]:
    """Return the packaged fonts, `house_fonts` and the fallbacks that `text` needs, or raise `Refusal`."""
    fonts = [*TEXT_FONTS, *house_fonts]
    missing = {char for char in set(text) if not _is_invisible(char)}.difference(*map(_get_characters, fonts))
    for font in (_find_package_file(*location) for location in _FALLBACKS):
        if missing and font.is_file() and missing & _get_characters(font):
            fonts.append(font)
            missing -= _get_characters(font)
    if missing:
        raise Refusal(_describe_missing_characters(sorted(missing)))
    return tuple(fonts)


def _is_invisible(char: str) -> bool:
    return char.isspace() or unicodedata.category(char) == "Cf" or "\ufe00" <= char <= "\ufe0f"


def _describe_missing_characters(missing: list[str]) -> Problem:
    scripts = {unicodedata.name(char, "").partition(" ")[0] for char in missing}
    packages = {_PACKAGE_FOR_SCRIPT[script] for script in scripts & _PACKAGE_FOR_SCRIPT.keys()}
    uninstalled = sorted(package for package in packages if not find_spec(package.replace("-", "_")))
    listing = ", ".join(f"{char if char.isprintable() else ''} U+{ord(char):04X}".strip() for char in missing[:5])
    return Problem(
        "invalid",
        f"No PDF is written, because no font has these characters: {listing}{', …' if missing[5:] else '.'}",
        f"Run `pip install {' '.join(uninstalled)}`."
        if uninstalled
        else "Remove them, put a font that has them in DIR/fonts and use `--templates DIR`, or use `--format html`.",
    )


def subset_font(font: harfbuzz.Face, *, glyphs: Iterable[int] = (), text: Iterable[str] = ()) -> bytes:
    """Return `font` with only `glyphs`, whose IDs are preserved, or only the characters of `text`."""
    request = harfbuzz.SubsetInput()
    request.glyph_set.update(set(glyphs))
    request.unicode_set.update(set(map(ord, text)))
    request.drop_table_tag_set.update({int.from_bytes(tag) for tag in (b"MATH", b"GSUB")})
    request.flags = harfbuzz.SubsetFlags.NO_HINTING | harfbuzz.SubsetFlags.DESUBROUTINIZE
    if request.glyph_set:
        request.drop_table_tag_set.add(int.from_bytes(b"GPOS"))
        # PDF addresses the glyphs of a CFF font through its charset.
        request.flags |= harfbuzz.SubsetFlags.RETAIN_GIDS | harfbuzz.SubsetFlags.CFF_IDENTITY_CHARSET
    return bytes(harfbuzz.subset(font, request).blob.data)
