"""A column of numbers or timestamps, reduced to ranks without rounding."""

from decimal import Decimal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tailcert.data.tables.cells import NumberParser, convert_to_text
from tailcert.data.tables.column import ColumnRequest
from tailcert.data.tables.rows import EMPTY_CELL
from tailcert.data.tables.sheet import UNCALCULATED, UNCALCULATED_FORMULA, DotGrouping
from tailcert.data.tables.table import TableOrigin
from tailcert.data.tables.timestamps import FIELD_ORDERS, parse_iso_timestamps, parse_timestamps
from tailcert.errors import Refusal
from tailcert.spec.field_errors import quote_text

_ISO_REMEDY = "Write every timestamp in ISO 8601, as in 2026-03-01T14:30:00Z."
_MAX_EXACT_DIGITS = 15  # decimals of this length never round to the same float


class OrdinalParser:
    def __init__(self, column: ColumnRequest, dot_grouping: DotGrouping) -> None:
        self._column = column
        self._number_parser = NumberParser(column, dot_grouping)
        self._batches: list[pl.Series] = []
        self._typed_numbers: pl.Series | None = None

    def add_cells(self, cells: pl.Series, typed_numbers: pl.Series | None) -> None:
        self._typed_numbers = typed_numbers  # a workbook is a single batch
        if cells.dtype.is_float():
            self._batches.append(cells.fill_nan(None))
        elif cells.dtype.is_numeric() or cells.dtype.is_temporal():
            self._batches.append(cells.to_physical())
        else:
            self._batches.append(convert_to_text(cells).replace("", None))

    def build_column(self, origin: TableOrigin) -> NDArray[np.float64]:
        keys = pl.concat(self._batches, rechunk=True)
        if keys.has_nulls():
            raise Refusal(origin.build_problem(keys.is_null().arg_true()[0], self._column.name, *EMPTY_CELL))
        if keys.dtype == pl.String:
            keys = self._parse_keys(keys, origin)
        return keys.rank("dense").cast(pl.Float64).to_numpy()

    def _parse_keys(self, texts: pl.Series, origin: TableOrigin) -> pl.Series:
        if (index := texts.index_of(UNCALCULATED)) is not None:
            raise Refusal(origin.build_problem(index, self._column.name, *UNCALCULATED_FORMULA))
        if not (integers := texts.cast(pl.Int128, strict=False)).has_nulls():
            return integers
        if (instants := parse_iso_timestamps(texts)) is not None:
            return instants
        is_timestamp = ":" in texts[0] or any(parse_timestamps(texts.head(1)).select(FIELD_ORDERS).row(0))
        # 2026.03 is a number, although it could be a month.
        if not is_timestamp or texts.head(1).str.contains(r"^\d*[.,\s]?\d*$")[0]:
            return self._parse_numbers(texts, origin)
        return self._parse_timestamps(texts, origin)

    def _parse_numbers(self, texts: pl.Series, origin: TableOrigin) -> pl.Series:
        self._number_parser.add_cells(texts, self._typed_numbers)
        frame = pl.DataFrame({"number": self._number_parser.build_column(origin), "text": texts})
        if (texts.str.len_bytes() <= _MAX_EXACT_DIGITS).all():
            return frame["number"]
        # Different numerals that round to one float are compared as decimals.
        collisions = frame.unique().filter(pl.col("number").is_duplicated())["text"]
        decimals = [Decimal(numeral or 0) for numeral in self._number_parser.normalize_numerals(collisions)]
        ranks = {decimal: rank for rank, decimal in enumerate(sorted(set(decimals)))}
        tie_breakers = pl.Series([ranks[decimal] for decimal in decimals], dtype=pl.Int64)
        tie_breaker = texts.replace_strict(collisions, tie_breakers, default=0, return_dtype=pl.Int64)
        return frame["number"].rank("dense").cast(pl.Int64) * (len(ranks) + 1) + tie_breaker

    def _parse_timestamps(self, texts: pl.Series, origin: TableOrigin) -> pl.Series:
        def build_refusal(flags: pl.Series, message: str) -> Refusal:
            index = flags.arg_true()[0]
            text = f"{quote_text(texts[index])} {message}"
            return Refusal(origin.build_problem(index, self._column.name, text, _ISO_REMEDY))

        parsed = parse_timestamps(texts)
        candidates = [parsed[order].rank("dense") for order in FIELD_ORDERS if not parsed[order].has_nulls()]
        if not candidates:
            invalid = max((parsed[order].is_null() for order in FIELD_ORDERS), key=lambda flags: flags.arg_true()[0])
            raise build_refusal(invalid, "is not a number or a timestamp in the format of the rows above it.")
        for flag, part in (("has_zone", "a UTC offset"), ("has_date", "a date")):
            if (differs := parsed[flag] != parsed[flag][0]).any():
                raise build_refusal(differs, f"cannot be compared with {quote_text(texts[0])}: only one has {part}.")
        for ranks in candidates[1:]:
            if (differs := ranks != candidates[0]).any():
                raise build_refusal(differs, "is ambiguous: the row order depends on which field is the day.")
        return candidates[0]
