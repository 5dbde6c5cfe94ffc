"""JSON Lines: one object per line, whose keys are the headings."""

import io
import json
import re
from collections.abc import Iterator
from itertools import islice

import polars as pl

from tailcert.data.formats.text_stream import read_blocks
from tailcert.data.tables.header import MAX_COLUMNS, build_header
from tailcert.data.tables.sheet import Batch, Sheet
from tailcert.errors import Problem, Refusal
from tailcert.spec.field_errors import quote_text

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*("|\})')
_BLOCK_LENGTH = 1 << 20
_BATCH_CELLS = 1 << 18


def _build_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_build_object)


def open_json_lines(text: io.TextIOWrapper) -> Sheet:
    keys: dict[str, object] = {}
    for record in _read_records(text):  # a key may first appear on any line
        keys.update(record or {})
        if len(keys) > MAX_COLUMNS:
            break
    header = build_header(-1, [_format_value(key) for key in keys])
    return Sheet(header, _read_batches(text, list(keys)[: len(header.headings)]), has_schema=True)


def _read_records(text: io.TextIOWrapper) -> Iterator[dict[str, object] | None]:
    """Yield each line's object, or None for an empty line."""
    text.seek(0)
    lines = (line for block in read_blocks(text, _BLOCK_LENGTH) for line in block.removesuffix("\n").split("\n"))
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            yield None
            continue
        try:
            if not isinstance(record := _DECODER.decode(line), dict):
                raise ValueError("it is another JSON type")
        except (ValueError, RecursionError) as error:
            message = f"Row {line_number}, {quote_text(line)}, is not a JSON object: {getattr(error, 'msg', error)}."
            remedy = "Write JSON Lines: one complete object on each line."
            raise Refusal(Problem("data", message, remedy, line=line_number)) from None
        yield record


def _read_batches(text: io.TextIOWrapper, keys: list[str]) -> Iterator[Batch]:
    records = _read_records(text)
    while chunk := list(islice(records, _BATCH_CELLS // len(keys))):
        cells = pl.DataFrame(
            pl.Series(str(index), [_format_value(record.get(key)) if record else None for record in chunk], pl.String)
            for index, key in enumerate(keys)
        )
        yield Batch(cells, is_empty=pl.Series([record is None for record in chunk]))


def _format_value(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, int | float):
        return str(value).lower().removesuffix(".0")
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # JSON can hold unpaired surrogates
