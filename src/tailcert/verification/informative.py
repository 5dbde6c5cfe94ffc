"""Whether a document that this build made equals a new rendering of its record."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tailcert.certificate.issue import Certificate
from tailcert.errors import Refusal, VerificationError
from tailcert.model.evaluation import Evaluation
from tailcert.rendering.renderer import Renderer
from tailcert.verification.document import (
    Document,
    describe_difference,
    normalize_direction,
    remove_table_headers,
    unmirror_brackets,
)
from tailcert.verification.html_document import HtmlReader

_FONTS = re.compile(r"data:font/ttf;base64,[\w+/=]*")  # whose bytes depend on library versions
_PAPER_AND_LINE_ENDS = re.compile(r"(?<=size: )(a4|letter)|(?<=first )(a4|letter)|\r")
# Only strokes and labels: a style or a script inside a plot could change the rest of the page.
_PLOTS = re.compile(
    r'(<svg class="plot"[^<>]*>)'
    r'(?:[^<>]|</?(?:title|path|g|text)(?: (?!on|style)[a-z-]+="[^"<>]*")*+/?>)*+</svg>'
)


def verify_informative_part(document: Document, certificate: Certificate) -> list[str]:
    """Raise `VerificationError` at a difference. Return what could not be compared."""
    if document.markup:  # markup is compared too, so what its styles hide stays in
        document = replace(document, page_texts=tuple(HtmlReader(document.markup).sections))
    if certificate.outcome and certificate.evaluation is None:
        # The findings add to the derivation and the plots, and only the data give them.
        evaluation = Evaluation(certificate.outcome, findings=None)
        _compare_sections(document, _render_markup(document, replace(certificate, evaluation=evaluation)))
        return ["The printed steps and plots that are worked from the data."]
    expected_markup, not_checked = _render_markup(document, certificate), []
    if not _compare_whole_document(document, expected_markup):
        not_checked.append("The plots, which differ from those drawn here.")
    if document.markup and _FONTS.findall(document.markup) != _FONTS.findall(expected_markup):
        not_checked.append("The embedded fonts, which differ from those made here.")
    return not_checked


def _compare_sections(document: Document, expected_markup: str) -> None:
    sections, text = _extract_texts(document, expected_markup, expected_markup)
    if document.is_reordered:
        sections = [normalize_direction(section, is_excerpt=True) for section in sections]
        text = normalize_direction(text)
    _find_in_order(sections, text)
    if document.markup:
        codes = {_normalize_markup(HtmlReader(markup).code) for markup in (document.markup, expected_markup)}
        if len(codes) > 1:
            raise VerificationError("its styles were changed")


def _compare_whole_document(document: Document, expected_markup: str) -> bool:
    """Return whether the plots are equal too. Another NumPy may draw their random paths differently."""

    def extract_texts(fragment: str) -> tuple[str, str]:
        sections, actual = _extract_texts(document, fragment, expected_markup)
        normalize = normalize_direction if document.is_reordered else str
        return normalize("".join(sections)), normalize(actual)

    expected, actual = extract_texts(expected_markup)
    if expected != actual:
        first, *rest = _PLOTS.split(expected_markup)
        before_plots, _ = extract_texts(first)
        _require_equal(before_plots, actual[: len(before_plots)] if rest else actual)
        after_plots, _ = extract_texts(rest[-1])
        _require_equal(after_plots, actual[-len(after_plots) :])
    if document.markup:
        expected, actual = _normalize_markup(expected_markup), _normalize_markup(document.markup)
        if _PLOTS.sub(r"\1", expected) != _PLOTS.sub(r"\1", actual):
            raise VerificationError("its formulas, styles or markup were changed")
    return expected == actual


def _normalize_markup(markup: str) -> str:
    return _PAPER_AND_LINE_ENDS.sub("", _FONTS.sub("", markup)).strip()


def _require_equal(expected: str, actual: str) -> None:
    if expected != actual:
        raise VerificationError(describe_difference(expected, actual))


def _render_markup(document: Document, certificate: Certificate) -> str:
    try:
        return Renderer().render_html(certificate) if document.markup else Renderer().render_pdf_markup(certificate)
    except Refusal as refusal:
        raise VerificationError(f"the record cannot be printed: {refusal.problems[0].message}") from None


def _extract_texts(document: Document, fragment: str, markup: str) -> tuple[list[str], str]:
    """Return the sections of `fragment`, a part of `markup`, and the text of `document`, made comparable."""
    reader, normalize = HtmlReader(fragment), unmirror_brackets if document.is_reordered else str
    all_headers = (reader if fragment is markup else HtmlReader(markup)).table_headers
    headers = set() if document.markup else set(map(normalize, all_headers))
    *sections, text = (remove_table_headers(normalize(text), headers) for text in (*reader.sections, document.text))
    return sections, text


def _find_in_order(sections: Sequence[str], text: str) -> None:
    position = 0
    for section in sections:
        start = text.find(section, position)
        position = start + len(section)
        if start < 0 or (section[-1:].isdigit() and text[position : position + 1].isdigit()):
            raise VerificationError(f"it does not print “{section[:200]}”")
