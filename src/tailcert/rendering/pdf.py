"""A page of HTML as a tagged PDF/A-3a file. It fetches nothing, and any warning is a refusal."""

import gc
import html
import logging
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from tailcert.errors import Problem, Refusal
from tailcert.rendering.font_faces import FontFace
from tailcert.rendering.fonts import list_characters, select_fonts
from tailcert.rendering.glyphs import convert_to_text
from tailcert.rendering.pango import guard_weasyprint_import
from tailcert.rendering.typesetting import Formula, replace_placeholders

with guard_weasyprint_import():
    import weasyprint

    from tailcert.rendering.weasyprint_internals import EmbeddedFonts, FormulaImage, IsolatedFonts, finalize_pdf

_VARIANT = "pdf/a-3a"
_EPOCH = datetime(1970, 1, 1)  # attachments need a date, and the output must be reproducible
_MAX_OVERHANG = 400  # thousandths of an em
# When only its final space overflows, WeasyPrint breaks a line after the first word.
_TRAILING_SPACE = re.compile(r"(?<=\S)\s+(?=</(?:p|div|li)>|<tex-display>)")
_DATA_URL_FETCHER = weasyprint.URLFetcher(allowed_protocols=("data",))
_PANGO_LOCK = threading.Lock()  # Pango's font maps are not thread-safe


def convert_to_pdf(
    page: str, style: str, attachments: Mapping[str, str], house_fonts: Sequence[Path], faces: tuple[FontFace, ...]
) -> bytes:
    images: dict[str, Any] = {}
    characters = set(html.unescape(replace_placeholders(page, lambda formula: "")))
    characters = characters.difference(*(list_characters(face.load_face()) for face in faces))
    fonts = select_fonts("".join(characters), house_fonts)
    page = _TRAILING_SPACE.sub("", page)
    page = replace_placeholders(
        page, lambda formula: html.escape(convert_to_text(formula)) or _register_image(formula, images)
    )
    with _PANGO_LOCK, _raise_on_warnings(), _pause_garbage_collection():
        return _write_pdf(page, style, attachments, _load_fonts(fonts, faces), images)


@lru_cache(maxsize=4)
def _load_fonts(files: tuple[Path, ...], faces: tuple[FontFace, ...]) -> IsolatedFonts:
    fonts = IsolatedFonts(files)
    with _raise_on_warnings():  # so that a failure is not cached
        for face in faces:
            # Parsing a rule registers its font in `font_config`.
            weasyprint.CSS(string=face.build_rule(), font_config=fonts, url_fetcher=_DATA_URL_FETCHER)
    return fonts


def _write_pdf(
    page: str, style: str, attachments: Mapping[str, str], fonts: IsolatedFonts, images: dict[str, Any]
) -> bytes:
    document = weasyprint.HTML(string=page, url_fetcher=_DATA_URL_FETCHER).render(
        font_config=fonts, stylesheets=[_parse_css(style)], cache=images, pdf_variant=_VARIANT
    )
    document.fonts = EmbeddedFonts()
    options = {"created": _EPOCH, "modified": _EPOCH, "relationship": "Source", "url_fetcher": _DATA_URL_FETCHER}
    files = [weasyprint.Attachment(string=text.encode(), name=name, **options) for name, text in attachments.items()]
    return bytes(document.write_pdf(pdf_variant=_VARIANT, attachments=files, finisher=finalize_pdf))


def _register_image(formula: Formula, images: dict[str, Any]) -> str:
    overhangs = not formula.display and formula.descent <= _MAX_OVERHANG
    url = f"formula:{len(images)}"
    images[url] = FormulaImage(formula, formula.descent if overhangs else 0)
    css_class = "formula display" if formula.display else "formula"
    style = "" if overhangs or formula.display else f' style="vertical-align:{-formula.descent / 1000:.2f}em"'
    return f'<img class="{css_class}" src="{url}" alt="{html.escape(formula.speech or formula.text)}"{style}>'


@lru_cache(maxsize=4)
def _parse_css(style: str) -> Any:
    with _raise_on_warnings():
        return weasyprint.CSS(string=style, url_fetcher=_DATA_URL_FETCHER)


@contextmanager
def _raise_on_warnings() -> Iterator[None]:
    """WeasyPrint only logs a lost image, glyph or style rule."""
    logger, handler = logging.getLogger("weasyprint"), BufferingHandler(capacity=2**62)
    previous_state = logger.handlers, logger.level, logger.propagate
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.handlers, level, logger.propagate = previous_state
        logger.setLevel(level)
    if messages := dict.fromkeys(record.getMessage()[:300] for record in handler.buffer):
        remedy = "Correct the house style, if there is one, or use `--format html`."
        raise Refusal(*(Problem("invalid", f"No PDF is written: {message}", remedy) for message in messages))


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Layout objects live until layout ends, so one young-generation collection afterwards frees them all."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
