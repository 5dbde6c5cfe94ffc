"""Quotation marks in delimited text that do not follow RFC 4180, such as inch marks."""

import re

import polars as pl

from tailcert.errors import Problem, Refusal

QUOTED_CELL = re.compile(r'"(?:[^"]++|"")*+"')
# Quoted spans without a line break, then one with a line break, then the rest of the row.
_MULTILINE_ROW = re.compile(r'(?m)^(?:[^"\n]++|"[^"\n]*+")*+"[^"]*+"(?:[^"\n]++|"[^"]*+")*+')
_NUMBER = re.compile(r"\s*[-+]?[0-9][-0-9.,:/ ]*")
_REMEDY = "Remove the quotation mark, or put quotes around the whole cell and double those inside it."


class QuoteError(Exception):
    def __init__(self, preceding_text: str, message: str, is_unterminated: bool = False) -> None:
        self.row_index = QUOTED_CELL.sub("", preceding_text).count("\n")
        self.message = message
        self.is_unterminated = is_unterminated  # the closing quote may follow the block

    def build_refusal(self, first_row_number: int) -> Refusal:
        row_number = first_row_number + self.row_index
        return Refusal(Problem("data", f"Row {row_number}: {self.message}", _REMEDY, line=row_number))


def normalize_quotes(block: str, separator: str, width: int, is_complete: bool) -> str:
    """Return `block` as RFC 4180 text, or raise `QuoteError`. Unless `is_complete`, more lines may follow."""
    if '"' not in block:
        return block
    escaped = rf"\x{ord(separator):02x}"

    def has_only_cells(quoted_character: str) -> bool:
        cell = rf'("({quoted_character}|"")*"|[^"{escaped}\n]*)'
        return bool(pl.Series([block]).str.contains(rf"^({cell}[{escaped}\n])*{cell}$")[0])

    if has_only_cells(r'[^"\n]'):
        return block
    if not has_only_cells('[^"]'):
        block = _quote_literal_marks(block, separator, is_complete)
    _check_multiline_cells(block, separator, width)
    return block


def _quote_literal_marks(block: str, separator: str, is_complete: bool) -> str:
    """Quote each cell in which a quotation mark is an ordinary character."""
    boundary = rf"\x{ord(separator):02x}\n"
    pattern = (
        rf"(?<![^{boundary}])(?: *(?P<quoted>{QUOTED_CELL.pattern}) *(?![^{boundary}])"
        rf'|[^"{boundary}]*+"[^{boundary}]*+)'
    )
    pieces, end = [], 0
    for match in re.finditer(pattern, block):
        pieces.append(block[end : match.start()])
        cell, end = match[0], match.end()
        if match["quoted"] is None and cell.lstrip(" ").startswith('"'):
            is_unterminated = not QUOTED_CELL.match(block, match.start() + cell.index('"'))
            # Writers of TSV often use no quoting, but in CSV the next separator may belong to the cell.
            if (is_unterminated and not is_complete) or (cell.count('"') % 2 and separator != "\t"):
                message = "a quotation mark opens a cell, but none closes it."
                raise QuoteError("".join(pieces), message, is_unterminated)
        pieces.append(match["quoted"] or '"' + cell.replace('"', '""') + '"')
    return "".join(pieces) + block[end:]


def _check_multiline_cells(block: str, separator: str, width: int) -> None:
    """Refuse a quoted cell whose lines are complete rows: two unrelated marks would merge those rows."""
    for match in _MULTILINE_ROW.finditer(block):
        rows = [line.split(separator) for line in match[0].split("\n") if line]
        if len(rows) > 1 and width > 1 and all(len(row) == width for row in rows):
            has_numeric_column = any(all(map(_NUMBER.fullmatch, cells)) for cells in zip(*rows, strict=True))
            if separator == "\t" or has_numeric_column:
                message = f"a quotation mark joins {len(rows):,} lines into one row, but each is a complete row."
                raise QuoteError(block[: match.start()], message)
