"""The cells of a table, independent of the file format."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from tailcert.data.tables.header import Header

# Whether the text `1.234` can mean 1234. Semicolons imply a decimal comma; tabs and workbooks imply nothing.
DotGrouping = Literal["never", "unlikely", "possible", "likely"]
UNCALCULATED = "#UNCALCULATED!"  # replaces the stored value of a formula that was never calculated
UNCALCULATED_FORMULA = (
    "the cell has a formula that was never calculated, so the file does not hold its value.",
    "Open the workbook in a spreadsheet program, recalculate all formulas, and save it.",
)


@dataclass(frozen=True)
class Batch:
    """Consecutive rows below the header, with one column for each heading."""

    cells: pl.DataFrame
    numbers: pl.DataFrame | None = None  # of a workbook: the value of each numeric cell, otherwise null
    is_empty: pl.Series | None = None  # flags the empty rows; None if the format has none

    def drop_empty_rows(self) -> "Batch":
        if self.is_empty is None or not self.is_empty.any():
            return self
        numbers = None if self.numbers is None else self.numbers.filter(~self.is_empty)
        return Batch(self.cells.filter(~self.is_empty), numbers)


@dataclass(frozen=True)
class Sheet:
    header: Header
    batches: Iterable[Batch]
    dot_grouping: DotGrouping = "never"
    has_schema: bool = False  # every row is a record, so there are no totals or footers
    name: str | None = None  # of the worksheet
    separator: str | None = None
    encoding: str | None = None
    unreadable_indices: tuple[int, ...] = ()  # columns of an unsupported type, which are null in `batches`


def flag_empty_rows(cells: pl.DataFrame) -> pl.Series:
    is_empty = pl.repeat(True, cells.height, eager=True)
    for column_cells in cells:
        is_empty &= column_cells.str.strip_chars().fill_null("") == ""
        if not is_empty.any():
            break
    return is_empty
