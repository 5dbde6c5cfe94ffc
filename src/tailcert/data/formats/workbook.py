"""Excel and OpenDocument workbooks."""

import io
import re
import zlib
from collections.abc import Sequence
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import fastexcel
import polars as pl

from tailcert.data.formats.ods import rewrite_content
from tailcert.data.formats.xlsx import parse_style_formatters, rewrite_worksheet
from tailcert.data.tables.column import ColumnRequest
from tailcert.data.tables.header import MAX_HEADER_ROW, Header, build_header, find_header, validate_inferred_header
from tailcert.data.tables.sheet import Batch, Sheet, flag_empty_rows
from tailcert.errors import Problem, Refusal
from tailcert.spec.field_errors import quote_text, suggest_name

MAX_UNPACKED_BYTES = 500_000_000
# zipfile raises RuntimeError for a password, and ValueError for a bad offset.
_READ_ERRORS = (fastexcel.FastExcelError, BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, ParseError)


def open_workbook(content: bytes, columns: Sequence[ColumnRequest], sheet_name: str | None) -> Sheet:
    """Open the sheet `sheet_name` or, by default, the only visible sheet that has `columns`."""
    try:
        return _read_sheet(content, columns, sheet_name)
    except _READ_ERRORS:
        message = "This is not a workbook that can be read: it may be damaged, or protected by a password."
        raise Refusal(Problem("data", message, "Save it again as .xlsx or CSV.")) from None


def _read_sheet(content: bytes, columns: Sequence[ColumnRequest], sheet_name: str | None) -> Sheet:
    is_xls = not content.startswith(b"PK")
    workbook = fastexcel.read_excel(content if is_xls else _rewrite_archive(content))
    names = workbook.sheet_names if sheet_name is None else [_resolve_name(sheet_name, workbook.sheet_names)]
    sheets = {name: workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names}
    texts = {name: sheet.to_polars() for name, sheet in sheets.items()}
    top_rows = {
        name: [build_header(*row) for row in enumerate(cells.head(MAX_HEADER_ROW).rows())]
        for name, cells in texts.items()
    }
    headers = {name: find_header(rows, columns) for name, rows in top_rows.items()}
    hidden_names = [name for name in names if sheets[name].visible != "visible" and sheet_name is None]
    name = _select_sheet(headers, hidden_names, columns)
    header = headers[name]
    if not columns:
        validate_inferred_header(header, top_rows[name])
    cells, numbers = _load_typed_cells(workbook, name, texts[name])
    if is_xls:
        from tailcert.data.formats.xls import find_text_overrides

        for index, overrides in find_text_overrides(content, name).items():
            if index < cells.width:
                overrides, key = (overrides.extend_constant(None, cells.height)[: cells.height], cells.columns[index])
                cells = cells.with_columns(overrides.fill_null(cells[key]).alias(key))
                numbers = numbers.with_columns(numbers[key].set(overrides.is_not_null(), None))
    # Cells to the right of the headings are notes: a workbook has no separators that could shift a value.
    cells, numbers = (frame[header.row_index + 1 :, : len(header.headings)] for frame in (cells, numbers))
    return Sheet(header, [Batch(cells, numbers, flag_empty_rows(cells))], "possible", name=name)


def _rewrite_archive(content: bytes) -> bytes:
    output = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as source, ZipFile(output, "w") as target:
        if sum(member.file_size for member in source.infolist()) > MAX_UNPACKED_BYTES:
            message = f"The workbook unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB."
            raise Refusal(Problem("limit", message, "Save the data as CSV or Parquet."))
        paths = {path.lower(): path for path in source.namelist()}
        styles, settings = (
            source.read(paths[path]) if path in paths else b"<none/>" for path in ("xl/styles.xml", "xl/workbook.xml")
        )
        formatters = parse_style_formatters(styles)
        recalculates_on_load = bool(re.search(rb'fullCalcOnLoad="(1|true)"', settings))
        for lowercase_path, path in paths.items():
            member = source.read(path)
            if "worksheets/" in lowercase_path and lowercase_path.endswith(".xml"):
                member = rewrite_worksheet(member, formatters, recalculates_on_load)
            target.writestr(path, rewrite_content(member) if path == "content.xml" else member)
    return output.getvalue()


def _resolve_name(sheet_name: str, names: list[str]) -> str:
    for name in sorted(names, key=lambda name: name != sheet_name):
        if name.strip().casefold() == sheet_name.strip().casefold():
            return name
    message = f"No sheet is named {quote_text(sheet_name)}. The sheets are {', '.join(map(quote_text, names))}."
    raise Refusal(Problem("data", message, suggest_name(sheet_name, names, "Give one of them as --sheet.")))


def _select_sheet(headers: dict[str, Header], hidden_names: list[str], columns: Sequence[ColumnRequest]) -> str:
    matches = [
        name for name, header in headers.items() if header.headings and (not columns or header.has_columns(columns))
    ]
    visible_matches = [name for name in matches if name not in hidden_names]
    remedy = "Select the sheet with --sheet."
    if len(visible_matches) > 1:
        message = f"More than one sheet could hold the data: {', '.join(map(quote_text, visible_matches))}."
        raise Refusal(Problem("data", message, remedy))
    if matches and not visible_matches:
        message = f"No visible sheet has the columns. Only the hidden sheet {quote_text(matches[0])} has them."
        raise Refusal(Problem("data", message, f"Correct the headings of the visible sheet. Or: {remedy}"))
    # Without a match, the closest sheet gives the most useful message about the missing columns.
    return max(
        visible_matches or headers,
        key=lambda name: (name not in hidden_names, headers[name].count_matches(columns), len(headers[name].headings)),
    )


def _load_typed_cells(
    workbook: fastexcel.ExcelReader, name: str, texts: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the cells as text, and the values of the numeric cells."""
    # The float conversion also parses text cells. The Boolean conversion accepts only numbers and Booleans.
    floats, booleans = (
        workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("float", "boolean")
    )
    cells, numbers = [], []
    for text, number, boolean in zip(texts, floats, booleans, strict=True):
        rounded = text.cast(pl.Float64, strict=False)  # the string conversion keeps only a few decimals
        numbers.append(number.set(boolean.is_null() | rounded.is_null(), None))
        cells.append(text.zip_with((rounded == numbers[-1]).fill_null(True), number.cast(pl.String)))
    return pl.DataFrame(cells), pl.DataFrame(numbers)
