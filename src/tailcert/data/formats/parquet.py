"""Parquet files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import polars as pl

from tailcert.data.tables.header import build_header
from tailcert.data.tables.sheet import Batch, Sheet
from tailcert.errors import Problem, Refusal

_MAX_DECIMAL_PRECISION = 38


def open_parquet(stream: BinaryIO) -> Sheet:
    # Otherwise polars panics on a fixed offset such as +05:30, even in a column that is not selected.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    with _translate_errors():
        scan = pl.scan_parquet(stream)
        schema = scan.collect_schema()
    names = schema.names()
    unreadable = tuple(index for index, dtype in enumerate(schema.dtypes()) if not _is_readable(dtype))
    scan = scan.with_columns(pl.lit(None, pl.String).alias(names[index]) for index in unreadable)
    scan = scan.with_columns(
        pl.nth(index).cast(pl.Datetime(dtype.time_unit, "UTC"))  # polars cannot format a fixed offset
        for index, dtype in enumerate(schema.dtypes())
        if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-"))
    )
    return Sheet(build_header(-1, names), _read_batches(scan), has_schema=True, unreadable_indices=unreadable)


def _is_readable(dtype: object) -> bool:
    if isinstance(dtype, pl.List | pl.Array):
        return _is_readable(dtype.inner)
    if isinstance(dtype, pl.Struct):
        return all(_is_readable(field.dtype) for field in dtype.fields)
    return not isinstance(dtype, pl.Decimal) or (dtype.precision or 0) <= _MAX_DECIMAL_PRECISION


def _read_batches(scan: pl.LazyFrame) -> Iterator[Batch]:
    with _translate_errors():
        yield from map(Batch, scan.collect_batches())


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        message = "This Parquet file is damaged, or uses an unsupported feature."
        raise Refusal(Problem("data", message, "Export it again, with only the columns that are needed.")) from None
