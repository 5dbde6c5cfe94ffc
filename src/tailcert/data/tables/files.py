"""Opening a data file in any supported format."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from tailcert.data.formats.delimited import open_delimited
from tailcert.data.formats.json_lines import JSON_START, open_json_lines
from tailcert.data.formats.parquet import open_parquet
from tailcert.data.formats.text_stream import open_text
from tailcert.data.tables.column import ColumnRequest
from tailcert.data.tables.sheet import Sheet
from tailcert.errors import Problem, Refusal
from tailcert.spec.field_errors import quote_text

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_SIGNATURE = b"PAR1"


@contextmanager
def open_sheet(
    path: str | Path, columns: Sequence[ColumnRequest], sheet_name: str | None, decoding_errors: str = "replace"
) -> Iterator[tuple[Sheet, str]]:
    """Yield the file's sheet and SHA-256. A `Refusal` raised inside the context gets `path` as its file."""
    plan_columns = [column for column in columns if not column.is_sample_metadata]
    try:
        with open(path, "rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
            yield _open_by_content(stream, plan_columns, sheet_name, decoding_errors), sha256
    except OSError as error:
        message = f"The data cannot be read: {error.strerror or error}."
        raise Refusal(Problem("data", message, "Give the path of an ordinary file.", file=str(path))) from None
    except UnicodeError as error:
        message = f"The file has text that is not in the encoding of its first rows: {error}."
        raise Refusal(Problem("data", message, "Save it as CSV UTF-8.", file=str(path))) from None
    except Refusal as refusal:
        raise Refusal(*(replace(problem, file=str(path)) for problem in refusal.problems)) from None


def _open_by_content(
    stream: BinaryIO, columns: Sequence[ColumnRequest], sheet_name: str | None, decoding_errors: str
) -> Sheet:
    """The first bytes determine the format, since exports often have the wrong extension."""
    stream.seek(0)
    signature = stream.read(4)
    stream.seek(0)
    if signature in _WORKBOOK_SIGNATURES:
        from tailcert.data.formats.workbook import open_workbook

        return open_workbook(stream.read(), columns, sheet_name)
    if sheet_name is not None:
        message = f"The sheet {quote_text(sheet_name)} was requested, but the file is not a workbook."
        raise Refusal(Problem("data", message, "Leave out --sheet."))
    if signature == _PARQUET_SIGNATURE:
        return open_parquet(stream)
    text = open_text(stream, columns, decoding_errors)
    is_json = JSON_START.match(text.read(1000))
    text.seek(0)
    return open_json_lines(text) if is_json else open_delimited(text, columns)
