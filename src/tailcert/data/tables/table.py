"""The requested columns of the data."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from tailcert.data.tables.escaping import unescape_formula
from tailcert.errors import Problem


@dataclass(frozen=True)
class CategoricalColumn:
    """A column of text. Row i holds `texts[codes[i]]`, and texts are in order of first appearance."""

    codes: NDArray[np.int64]
    texts: tuple[str, ...]

    def select_rows(self, indices: NDArray[np.int64]) -> "CategoricalColumn":
        """Return the rows at `indices`, recoded in their new order of first appearance."""
        old_codes, first_indices, inverse = np.unique(self.codes[indices], return_index=True, return_inverse=True)
        order = np.argsort(first_indices)
        return CategoricalColumn(np.argsort(order)[inverse], tuple(self.texts[code] for code in old_codes[order]))

    def find_label_indices(self, labels: Sequence[str]) -> NDArray[np.int64]:
        """Return each row's index in `labels`, or -1. An exact match precedes one in another letter case."""
        label_indices = {label.casefold(): index for index, label in enumerate(labels)}
        label_indices |= {label: index for index, label in enumerate(labels)}

        def find_label(text: str) -> int:
            spellings = (text, text.casefold(), unescape_formula(text), unescape_formula(text).casefold())
            return next((label_indices[spelling] for spelling in spellings if spelling in label_indices), -1)

        return np.array([find_label(text) for text in self.texts], np.int64)[self.codes]


@dataclass(frozen=True)
class TableOrigin:
    """The source positions of the rows and columns, for messages."""

    file: str | None = None  # None for data in memory
    first_row: int = 1  # the file's row number of row index 0
    empty_row_offsets: tuple[int, ...] = ()  # for each empty row of the file, the number of data rows above it
    # Maps a column's name to its number (from 1) and its heading.
    headings: Mapping[str, tuple[int, str]] = field(default_factory=dict)
    source_indices: NDArray[np.int64] | None = None  # after reordering, each row's index in file order

    def get_row_number(self, row_index: int) -> int:
        if self.source_indices is not None:
            row_index = int(self.source_indices[row_index])
        return self.first_row + row_index + bisect_right(self.empty_row_offsets, row_index)

    def build_problem(self, row_index: int, name: str | None, message: str, remedy: str = "") -> Problem:
        """Build a `data` problem for the column `name` of a row or, if `name` is None, for the whole row."""
        row_number = self.get_row_number(row_index)
        column_number, heading = self.headings.get(name or "", (None, name))
        location = f"Row {row_number}" if heading is None else f"Row {row_number}, column `{heading}`"
        file = self.file or "data"
        return Problem("data", f"{location}: {message}", remedy, file=file, line=row_number, column=column_number)


@dataclass(frozen=True)
class DataTable:
    """Every column has `row_count` entries. Each number is the float nearest to its cell, or NaN for a blank."""

    row_count: int
    numbers: Mapping[str, NDArray[np.float64]]
    texts: Mapping[str, CategoricalColumn] = field(default_factory=dict)
    sha256: str = ""  # of the file's bytes or, for data in memory, of the columns above
    origin: TableOrigin = TableOrigin()
    sheet_name: str | None = None  # the worksheet that was read

    @property
    def empty_row_numbers(self) -> tuple[int, ...]:
        """The file's row numbers of the empty rows above the last data row."""
        offsets = self.origin.empty_row_offsets
        return tuple(self.origin.first_row + offset + index for index, offset in enumerate(offsets))

    def reorder_rows(self, indices: NDArray[np.int64]) -> "DataTable":
        """Return a table whose row i is row `indices[i]`. Messages keep the file's row numbers."""
        previous = self.origin.source_indices
        return replace(
            self,
            row_count=len(indices),
            numbers={name: values[indices] for name, values in self.numbers.items()},
            texts={name: column.select_rows(indices) for name, column in self.texts.items()},
            origin=replace(self.origin, source_indices=indices if previous is None else previous[indices]),
        )
