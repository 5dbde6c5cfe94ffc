"""Replaces the .xls cells that the workbook library misreads with text."""

import io

import polars as pl
import xlrd  # type: ignore[import-untyped]

from tailcert.data.formats.number_formats import find_formatter


def find_text_overrides(content: bytes, sheet_name: str) -> dict[int, pl.Series]:
    """Map a column index to the text of its errors, percentages and durations; other cells are null."""
    try:
        workbook = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=io.StringIO())
        sheet = workbook.sheet_by_name(sheet_name)
        formatters = [
            find_formatter(workbook.format_map[style.format_key].format_str or "") for style in workbook.xf_list
        ]
    except Exception as error:  # xlrd reports damage with many exception types
        raise ValueError(f"xlrd cannot read the sheet {sheet_name!r}") from error

    def format_cell(cell: xlrd.sheet.Cell) -> str | None:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code.get(int(cell.value), "#N/A"))
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE) and (formatter := formatters[cell.xf_index or 0]):
            return formatter(float(cell.value))
        return None

    return {index: pl.Series(map(format_cell, sheet.col(index)), dtype=pl.String) for index in range(sheet.ncols)}
