"""Selected rows of a data file, with every cell as the text that the file has."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tailcert.data.tables.cells import convert_to_text
from tailcert.data.tables.column import ColumnRequest
from tailcert.data.tables.files import open_sheet
from tailcert.data.tables.sheet import UNCALCULATED, UNCALCULATED_FORMULA, Sheet
from tailcert.data.tables.table import TableOrigin
from tailcert.errors import Refusal


@dataclass(frozen=True)
class Excerpt:
    sheet: Sheet  # its batches are consumed
    rows: dict[int, tuple[str, ...]]
    sha256: str


def read_excerpt(
    path: str | Path,
    columns: Sequence[ColumnRequest],
    sheet_name: str | None,
    origin: TableOrigin,
    row_indices: Collection[int],
) -> Excerpt:
    """`origin` and `row_indices` refer to the `DataTable` that `read_table` returns for the same arguments."""
    indices = pl.Series(sorted(row_indices), dtype=pl.Int64)
    rows: dict[int, tuple[str, ...]] = {}
    offset = 0
    with open_sheet(path, columns, sheet_name, decoding_errors="strict") as (sheet, sha256):
        headings = sheet.header.headings
        for batch in sheet.batches:
            cells = batch.drop_empty_rows().cells[:, : len(headings)]
            # All rows are checked, so that whether a ledger is accepted does not depend on the seed.
            for heading, column_cells in zip(headings, cells, strict=True):
                if sheet.name is not None and (index := column_cells.index_of(UNCALCULATED)) is not None:
                    raise Refusal(origin.build_problem(offset + index, heading, *UNCALCULATED_FORMULA))
            selected = indices.filter(indices.is_between(offset, offset + cells.height, closed="left"))
            texts = [_format_cells(column_cells.gather(selected - offset)).fill_null("") for column_cells in cells]
            rows.update(zip(selected, zip(*texts, strict=True), strict=True))
            offset += cells.height
    return Excerpt(sheet, rows, sha256)


def _format_cells(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype.is_nested():
        encode = json.JSONEncoder(ensure_ascii=False, default=str, skipkeys=True).encode
        return pl.Series([None if value is None else encode(value) for value in cells.to_list()], dtype=pl.String)
    return cells if cells.dtype == pl.String else convert_to_text(cells)
