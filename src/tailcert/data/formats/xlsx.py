"""Rewrites the .xlsx cells that the workbook library misreads as text cells."""

import re
from xml.etree import ElementTree

from tailcert.data.formats.number_formats import BUILTIN_FORMATS, Formatter, find_formatter
from tailcert.data.tables.sheet import UNCALCULATED
from tailcert.errors import Problem, Refusal

MAX_CELLS = 20_000_000
_FILLED_COLUMN = re.compile(rb'c r="([A-Z]{1,3})[0-9]{1,7}"[^>/]{0,200}>')
_LAST_FILLED_ROW = re.compile(rb'(?s).*c r="[A-Z]{1,3}([0-9]{1,7})"[^>/]{0,200}>')
_FORMULA = rb"<(?:\w+:)?f\b[^<>]*+>(?:[^<]*+</(?:\w+:)?f>)?\s*"
_VALUE = rb"(?:<(?:\w+:)?v\b[^<>]*+>(?:(?P<value>[^<]*+)</(?:\w+:)?v>)?\s*)?"
_CELL = rb"<(?P<prefix>\w+:|)c\b(?P<attributes>%b[^<>/]*+)>\s*%b" + _VALUE + rb"</(?P=prefix)c>"
_FORMULA_CELL = re.compile(_CELL % (b"", _FORMULA))
_ARRAY_RANGE = re.compile(rb'<(?:\w+:)?f\b(?=[^<>]*t="array")[^<>]*ref="([A-Z]+)\d+:([A-Z]+)\d+"')
_TYPE_ATTRIBUTE = re.compile(rb'\st="(\w+)"')


def parse_style_formatters(styles: bytes) -> dict[bytes, Formatter]:
    """Map the index of each cell style with a percentage or duration format to its formatter."""
    root = ElementTree.fromstring(styles)
    format_codes = BUILTIN_FORMATS | {
        int(element.get("numFmtId", 0)): element.get("formatCode", "")
        for element in root.iterfind("{*}numFmts/{*}numFmt")
    }
    return {
        b"%d" % index: formatter
        for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf"))
        if (formatter := find_formatter(format_codes.get(int(style.get("numFmtId", 0)), "")))
    }


def rewrite_worksheet(xml: bytes, formatters: dict[bytes, Formatter], recalculates_on_load: bool) -> bytes:
    _check_extent(xml)
    xml = _mark_uncalculated_formulas(xml, recalculates_on_load)
    if formatters:
        style = rb'(?=[^<>]*\ss="(?P<style>%b)")' % b"|".join(formatters)

        def format_cell(cell: re.Match[bytes]) -> bytes:
            if not cell["value"] or _get_type(cell) != b"n":
                return cell[0]
            return _build_text_cell(cell, formatters[cell["style"]](float(cell["value"])))

        xml = re.sub(_CELL % (style, rb"(?:%b)?" % _FORMULA), format_cell, xml)
    return xml.replace(b' t="e"', b' t="str"')  # errors such as #N/A would be read as empty cells


def _mark_uncalculated_formulas(xml: bytes, recalculates_on_load: bool) -> bytes:
    """openpyxl stores no value. XlsxWriter stores 0 unless given a value, and requests recalculation."""
    if not re.search(rb"[<:]f[ >/]", xml):
        return xml
    has_result: dict[bytes, bool] = {}
    for cell in _FORMULA_CELL.finditer(xml):
        letters = _get_column_letters(cell)
        has_result[letters] = has_result.get(letters, False) or cell["value"] not in (None, b"", b"0")

    def mark_cell(cell: re.Match[bytes]) -> bytes:
        is_missing = not cell["value"] and _get_type(cell) != b"str"
        is_placeholder = recalculates_on_load and not has_result[_get_column_letters(cell)]
        return _build_text_cell(cell, UNCALCULATED) if is_missing or is_placeholder else cell[0]

    if recalculates_on_load:
        # Only the first cell of an array formula has the formula; XlsxWriter fills the others with 0.
        array_columns = {
            number
            for first, last in set(_ARRAY_RANGE.findall(xml))
            if not has_result.get(first)
            for number in range(_parse_column_number(first[:3]), _parse_column_number(last[:3]) + 1)
        }

        def mark_array_cell(cell: re.Match[bytes]) -> bytes:
            is_placeholder = cell["value"] == b"0" and _get_type(cell) == b"n"
            is_in_array = _parse_column_number(_get_column_letters(cell)) in array_columns
            return _build_text_cell(cell, UNCALCULATED) if is_placeholder and is_in_array else cell[0]

        xml = re.sub(_CELL % (b"", b""), mark_array_cell, xml) if array_columns else xml
    return _FORMULA_CELL.sub(mark_cell, xml)


def _get_type(cell: re.Match[bytes]) -> bytes:
    return match[1] if (match := _TYPE_ATTRIBUTE.search(cell["attributes"])) else b"n"


def _get_column_letters(cell: re.Match[bytes]) -> bytes:
    return match[1] if (match := re.search(rb'\sr="([A-Z]{1,3})', cell["attributes"])) else b""


def _parse_column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**exponent for exponent, letter in enumerate(reversed(letters)))


def _build_text_cell(cell: re.Match[bytes], text: str) -> bytes:
    prefix, attributes = cell["prefix"], _TYPE_ATTRIBUTE.sub(b"", cell["attributes"])
    return b'<%bc%b t="str"><%bv>%b</%bv></%bc>' % (prefix, attributes, prefix, text.encode(), prefix, prefix)


def _check_extent(xml: bytes) -> None:
    """The workbook library allocates every cell up to the last filled row and column."""
    if last_row := _LAST_FILLED_ROW.match(xml):
        letters, row_count = max(set(_FILLED_COLUMN.findall(xml)), key=_parse_column_number), int(last_row[1])
        if _parse_column_number(letters) * row_count > MAX_CELLS:
            message = f"A sheet reaches to {letters.decode()}{row_count}, which is more than {MAX_CELLS:,} cells."
            raise Refusal(Problem("limit", message, "Delete any stray cells, or save the data as CSV."))
