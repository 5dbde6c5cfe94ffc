"""Whether a document prints the normative part of its record, whoever issued it and in whatever style."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tailcert.certificate.issue import Certificate
from tailcert.errors import VerificationError
from tailcert.rendering.glyphs import spell_out_formulas
from tailcert.rendering.normative import NormativeSection, render_normative_sections
from tailcert.rendering.typesetting import replace_placeholders
from tailcert.verification.document import (
    Document,
    count_common_prefix,
    describe_difference,
    normalize_direction,
    normalize_text,
    remove_table_headers,
    unmirror_brackets,
)
from tailcert.verification.html_document import HtmlReader

# The only informative text between normative sections, in every format.
_LIMITATIONS_HEADINGS = ("Limitations", normalize_text("What is not promised"))
_HEADING = re.compile(r"<h2[^>]*>(.*?)</h2>", re.DOTALL)
_VALUE = re.compile(r"<(li|tbody|td|pre|h1)\b[^>]*>(?:•&ensp;)?(.*?)</\1>", re.DOTALL)
_CONTINUATION = re.compile(r"[\d•–]|[.,]\d")  # a longer number, or another item or row
_DECORATION = re.compile(r"[»«›‹·—:|*►▶▸■□▪◦✓→]|(?<!\d)–|–(?!\d)")
_VARIABLE_MARKUP = re.compile(
    r'\s+|<!--/?normative.*?-->|class="term"'
    r'|<span class="display"><svg.*?</svg></span>|<svg class="formula".*?</svg>',
    re.DOTALL,
)
_MIN_SPLIT_LENGTH = 20  # of the part of a section before a page break


@dataclass(frozen=True)
class _ExpectedSection:
    section: NormativeSection
    text: str
    headings: list[str]
    values: list[str]


def verify_normative_part(document: Document, certificate: Certificate) -> list[NormativeSection]:
    """Raise `VerificationError` at a difference. Return the sections that a format 1 house style left out."""
    record, sections = certificate.record, render_normative_sections(certificate)
    if document.obstruction:
        raise VerificationError(document.obstruction)
    if document.attached_spec not in (None, record.spec):
        raise VerificationError("the attached spec is not the recorded one")
    if document.footer_digests - {record.digest, *([""] if record.house_style else [])}:
        raise VerificationError("a page does not end with the digest")
    normalize = _build_normalizer(document, sections, is_house_style=record.house_style)

    def extract_text(markup: str) -> str:
        text = normalize("".join(HtmlReader(spell_out_formulas(markup)).sections))
        return normalize_direction(text, is_excerpt=True) if document.is_reordered else text

    expected = [
        _ExpectedSection(
            section,
            extract_text(section.markup),
            [extract_text(heading) for heading in _HEADING.findall(section.markup)],
            [extract_text(value) for _, value in _VALUE.findall(section.markup)],
        )
        for section in sections
    ]
    page_texts = list(map(normalize, document.page_texts))
    if document.is_reordered:
        page_texts = [normalize_direction("".join(page_texts))]
    elif not record.house_style:
        _verify_standard_layout(expected, "".join(page_texts))
        if document.markup:
            _verify_standard_markup(sections, document.markup)
        return []
    page_texts = _remove_listing(page_texts, normalize(normalize_text(record.spec)))
    return [part.section for part in expected if not _is_printed(part, page_texts, document.is_reordered)]


def _build_normalizer(
    document: Document, sections: Sequence[NormativeSection], *, is_house_style: bool
) -> Callable[[str], str]:
    def normalize_characters(text: str) -> str:
        text = unmirror_brackets(text) if document.is_reordered else text
        # A house style may set its text in capitals, and add markers.
        return _DECORATION.sub("", text.casefold()) if is_house_style else text

    markup = "" if document.markup else "".join(section.markup for section in sections)
    headers = set(map(normalize_characters, HtmlReader(markup).table_headers))

    def normalize(text: str) -> str:
        text = normalize_characters(text)
        # A header that starts a page may be a repetition, so headers are compared apart from the rest.
        return remove_table_headers(text, headers)

    for header in headers:
        if header not in normalize_characters(document.text):
            raise VerificationError(f"it does not print the table header “{header}”")
    return normalize


def _verify_standard_layout(expected: Sequence[_ExpectedSection], text: str) -> None:
    """The sections open the document and follow each other. Their order depends on the page breaks."""
    remaining, position = list(expected), 0
    while remaining:
        if text.startswith(_LIMITATIONS_HEADINGS, position):
            starts = [start for part in remaining if (start := text.find(part.text, position)) >= 0]
            position = min(starts, default=position)
        rest = text[position:]
        part = max(remaining, key=lambda part: (rest.startswith(part.text), count_common_prefix(part.text, rest)))
        if not rest.startswith(part.text):
            raise _build_mismatch_error(part, rest)
        remaining.remove(part)
        position += len(part.text)
    if _CONTINUATION.match(text, position):
        raise VerificationError(f"it adds “{text[position : position + 30]}” to {part.section.name}")


def _verify_standard_markup(sections: Sequence[NormativeSection], markup: str) -> None:
    """An added element or attribute would let a style sheet hide single words."""
    actual = _VARIABLE_MARKUP.sub("", markup)
    for section in sections:
        if _VARIABLE_MARKUP.sub("", replace_placeholders(section.markup, lambda formula: "")) not in actual:
            raise VerificationError(f"the markup of {section.name} was changed")


def _remove_listing(page_texts: Sequence[str], spec_text: str) -> list[str]:
    """The printed spec repeats the user's text, and must not count as its normative copy."""
    text = "\f".join(page_texts)
    start = text.rfind(spec_text[:_MIN_SPLIT_LENGTH])
    end = text.rfind(spec_text[-_MIN_SPLIT_LENGTH:], max(start, 0))
    return (text if min(start, end) < 0 else text[:start] + text[end + _MIN_SPLIT_LENGTH :]).split("\f")


def _is_printed(part: _ExpectedSection, page_texts: Sequence[str], is_reordered: bool) -> bool:
    """Return False if the section is left out, and raise `VerificationError` if it is altered."""
    text, level = "".join(page_texts), part.section.level
    if level == "decorative" or _contains_across_pages(part.text, page_texts, is_reordered):
        return True
    heading = next((heading for heading in part.headings if heading in text), None)
    if level != "fixed" and heading is None:
        return bool(part.values) and all(value in text for value in part.values)
    if level != "fixed" and _contains_across_pages(part.text.replace("•", ""), page_texts, is_reordered):
        return True  # the same list with other markers
    raise _build_mismatch_error(part, text[max(text.find(heading or part.text[:10]), 0) :])


def _contains_across_pages(expected: str, page_texts: Sequence[str], allows_continuation: bool) -> bool:
    """At a page break, a house style's header or footer may interrupt `expected`."""
    for first_index in range(len(page_texts)):
        rest = expected
        for page_text in page_texts[first_index:]:
            for match in re.finditer(re.escape(rest), page_text):
                is_open_ended = expected[-1:].isdigit() or "•" in expected
                if allows_continuation or not (is_open_ended and _CONTINUATION.match(page_text, match.end())):
                    return True
            length = _find_longest_prefix(rest, page_text)
            if not _MIN_SPLIT_LENGTH <= length < len(rest):
                break
            rest = rest[length:]
    return False


def _find_longest_prefix(expected: str, text: str) -> int:
    return bisect_left(range(len(expected)), True, key=lambda length: expected[: length + 1] not in text)


def _build_mismatch_error(part: _ExpectedSection, actual: str) -> VerificationError:
    return VerificationError(f"in {part.section.name}, {describe_difference(part.text, actual)}")
