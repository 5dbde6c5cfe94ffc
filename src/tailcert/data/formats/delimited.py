"""CSV and TSV, read as text in blocks so that memory does not grow with unused columns."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import polars as pl

from tailcert.data.formats.quoting import QUOTED_CELL, QuoteError, normalize_quotes
from tailcert.data.formats.text_stream import HEAD_SIZE, read_blocks, read_line
from tailcert.data.tables.column import ColumnRequest
from tailcert.data.tables.header import MAX_HEADER_ROW, Header, build_header, find_header, validate_inferred_header
from tailcert.data.tables.sheet import Batch, DotGrouping, Sheet, flag_empty_rows
from tailcert.errors import Problem, Refusal

_SEPARATORS = "\t;,|"  # in a tie, the first wins: it is the rarest inside cells
_NO_SEPARATOR = "\x1f"  # for a single column, whose commas are part of its numbers
_DOT_GROUPING: dict[str, DotGrouping] = {";": "likely", ",": "unlikely"}
_BLOCK_LENGTH = 1 << 23
_BLOCK_CELLS = 1 << 23
_MAX_BLOCK_EXTENSIONS = 8


def open_delimited(text: io.TextIOWrapper, columns: Sequence[ColumnRequest]) -> Sheet:
    lines = list(islice(iter(lambda: text.readline(HEAD_SIZE), ""), MAX_HEADER_ROW))
    rows_by_separator = {separator: _split_rows(lines, separator) for separator in _SEPARATORS}
    separator = max(_SEPARATORS, key=lambda candidate: _score_split(list(rows_by_separator[candidate]), columns))
    rows = rows_by_separator[separator]
    header = find_header(list(rows), columns)
    if not columns:
        validate_inferred_header(header, list(rows))
    header_line_count = rows.get(header, 0)
    if len(header.headings) == 1 and separator not in lines[header_line_count - 1]:
        separator = _NO_SEPARATOR
    batches = _read_batches(text, "".join(lines[header_line_count:]), header, separator)
    dot_grouping = _DOT_GROUPING.get(separator, "possible")
    return Sheet(header, batches, dot_grouping, separator=separator, encoding=text.encoding)


def _split_rows(lines: list[str], separator: str) -> dict[Header, int]:
    """Map each row, as a candidate header, to the number of lines up to its end."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: dict[Header, int] = {}
    with suppress(csv.Error):  # a cell too long to be a heading ends the search
        for row_index, cells in enumerate(reader):
            rows[build_header(row_index, cells)] = reader.line_num
    return rows


def _score_split(rows: list[Header], columns: Sequence[ColumnRequest]) -> tuple[int, int]:
    """The correct separator reveals `columns`, and splits the most rows."""
    header = find_header(rows, columns)
    return header.count_matches(columns), sum(len(row.headings) > 1 for row in rows[header.row_index :])


def _read_batches(text: io.TextIOWrapper, prefix: str, header: Header, separator: str) -> Iterator[Batch]:
    width, row_number = len(header.headings), header.row_index + 2
    # Even an empty line allocates a cell in every column.
    for block in read_blocks(text, min(_BLOCK_LENGTH, 8 * _BLOCK_CELLS // (width + 1)), prefix):
        try:
            cells = _parse_block(_complete_block(block, text, separator, width), separator, width, row_number)
        except QuoteError as error:
            raise error.build_refusal(row_number) from None
        is_empty = flag_empty_rows(cells)
        if width == 1:  # programs write a missing value as "", which is not an empty line
            is_empty &= cells.to_series().ne_missing("")
        yield Batch(cells, is_empty=is_empty)
        row_number += cells.height


def _complete_block(block: str, text: io.TextIOWrapper, separator: str, width: int) -> str:
    """Extend `block` until it does not end inside a quoted cell, and normalize its quotes."""
    for _ in range(_MAX_BLOCK_EXTENSIONS):
        try:
            return normalize_quotes(block, separator, width, is_complete=False)
        except QuoteError as error:
            if not error.is_unterminated:
                raise
        lines, quote_count, length = [], 1, 0
        while quote_count % 2 and length < HEAD_SIZE and (line := read_line(text)):
            lines.append(line)
            quote_count, length = quote_count + line.count('"'), length + len(line)
        block += "".join(lines)
        if quote_count % 2:
            break
    return normalize_quotes(block, separator, width, is_complete=True)


def _parse_block(block: str, separator: str, width: int, first_row_number: int) -> pl.DataFrame:
    # Polars takes the width from its first line. One spare column keeps trailing separators on the fast path.
    content = f"{separator.join(map(str, range(width + 1)))}\n{block}".encode()
    with suppress(pl.exceptions.ComputeError):
        cells = pl.read_csv(content, separator=separator, infer_schema=False, truncate_ragged_lines=False)
        if cells.to_series(width).null_count() == cells.height:
            return cells[:, :width]
    lines = QUOTED_CELL.sub(lambda match: "x" if match[0][1:-1].strip() else "", block).split("\n")
    for row_number, line in enumerate(lines, first_row_number):
        if "".join(line.split(separator)[width:]).strip():
            message = f"Row {row_number} has more cells than there are headings."
            remedy = 'Give every column a heading, and put quotes around a cell such as "0,5".'
            raise Refusal(Problem("data", message, remedy, line=row_number))
    return pl.read_csv(content, separator=separator, infer_schema=False, truncate_ragged_lines=True)[:, :width]
