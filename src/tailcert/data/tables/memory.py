"""Builds a `DataTable` from arrays and data frames."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from tailcert.data.tables.column import ColumnRequest
from tailcert.data.tables.header import build_header, locate_columns
from tailcert.data.tables.read import parse_sheet
from tailcert.data.tables.sheet import Batch, Sheet
from tailcert.data.tables.table import DataTable
from tailcert.errors import Problem, Refusal
from tailcert.spec.field_errors import quote_text

_MISSING_VALUE_STRINGS = ("None", "nan", "<NA>", "NaT")  # `str` of None, NaN and pandas' missing values


def build_table(data: object, columns: Sequence[ColumnRequest]) -> DataTable:
    """`data` is a pandas or polars frame, a mapping from heading to array, or the only required column."""
    headings, arrays = _split_columns(data, columns)
    indices = sorted(set(locate_columns(build_header(-1, headings), columns).values()))
    series = [_convert_to_series(str(headings[index]), arrays[index]) for index in indices]
    if len({len(cells) for cells in series}) > 1:
        lengths = ", ".join(f"{quote_text(cells.name)} has {len(cells):,}" for cells in series)
        raise Refusal(Problem("data", f"The columns differ in length: {lengths}.", "Give each a value in every row."))
    header = build_header(-1, [cells.name for cells in series])
    table = parse_sheet(Sheet(header, [Batch(pl.DataFrame(series))], has_schema=True), columns)
    return replace(table, sha256=_compute_sha256(table))


def _split_columns(data: Any, columns: Sequence[ColumnRequest]) -> tuple[list[object], list[object]]:
    """Return the headings and the arrays of `data`."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return list(data.columns), list(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return list(data.dtype.names), [data[name] for name in data.dtype.names]
    if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "items")):
        pairs = list(data.items())
        return [heading for heading, _ in pairs], [array for _, array in pairs]
    required = list(dict.fromkeys(column.heading for column in columns if not column.optional))
    if len(required) != 1:
        message = f"One array is not enough: the plan reads the columns {', '.join(map(quote_text, required))}."
        raise Refusal(Problem("data", message, "Pass a data frame, or a dict from heading to array."))
    return [required[0]], [data]


def _convert_to_series(heading: str, values: object) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(heading)
    try:
        array = np.asanyarray(values)
    except ValueError:  # lists of unequal lengths
        array = np.empty(())
    if array.ndim != 1:
        message = f"The column {quote_text(heading)} is not a flat list of values."
        raise Refusal(Problem("data", message, "Pass a list or a one-dimensional array."))
    if array.dtype.kind in "biuf" and array.itemsize <= 8 and not np.ma.is_masked(array):
        return pl.Series(heading, np.ascontiguousarray(array, array.dtype.newbyteorder("=")))
    if array.dtype.kind in "Mm" and not np.ma.is_masked(array):
        unit = "ns" if np.datetime_data(array.dtype)[0] == "ns" else "us"
        return pl.Series(heading, array.astype(f"{array.dtype.kind}8[{unit}]"))
    if array.dtype.kind == "U":  # numpy has converted any NaN among the strings to "nan"
        array = np.asanyarray(values, dtype=object)
    # `tolist` converts a masked entry to None.
    return pl.Series(heading, map(_format_cell, array.tolist()), dtype=pl.String)


def _format_cell(value: object) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    text = str(float(value) if isinstance(value, Fraction) else value)
    return None if text in _MISSING_VALUE_STRINGS else text


def _compute_sha256(table: DataTable) -> str:
    """Hash the parsed values, so that every container of the same data has the same digest."""
    texts = {name: column.texts for name, column in table.texts.items()}
    digest = hashlib.sha256(json.dumps([table.row_count, sorted(table.numbers), texts], sort_keys=True).encode())
    for name in sorted(table.numbers):
        digest.update(np.ascontiguousarray(table.numbers[name], "<f8").data)
    for name in sorted(table.texts):
        digest.update(np.ascontiguousarray(table.texts[name].codes, "<i8").data)
    return digest.hexdigest()
