from datetime import datetime, timedelta
from pathlib import Path

import pytest
import xlsxwriter

from tailcert.data.tables.column import ColumnRequest
from tailcert.data.tables.excerpt import read_excerpt
from tailcert.data.tables.read import read_table
from tailcert.data.tables.table import TableOrigin
from tailcert.errors import Refusal
from tests.data.helpers import X, get_problem, write_workbook

WORKBOOKS = Path(__file__).parent / "workbooks"
RATE = ColumnRequest("rate", "rate", allows_percentages=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.xlsx"


def write_formulas(path, stored_values):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["id", "X", "first", "second"])
        sheet.write_array_formula(1, 2, len(stored_values), 3, "{=A2:B3}")
        for index, stored_value in enumerate(stored_values, 1):
            sheet.write(index, 0, index)
            sheet.write_formula(index, 1, f"=IF(A{index + 1}<2,1,0)", None, stored_value)
    return path


def test_workbook_keeps_digits_and_row_numbers(path):
    numbers = [0.3000000000000001, 1e-12, 123456789.1234568]
    rows = [[], [None, "Title"], [None, "id", "x"], *([None, 1, cell] for cell in [*numbers, "0.5", True])]
    table = read_table(write_workbook(path, Cover=[["Audit"]], Blank=[], Data=rows), [X])
    assert table.numbers["X"].tolist() == [*numbers, 0.5, 1]
    assert (table.origin.get_row_number(0), table.sheet_name) == (4, "Data")


def test_numeric_cells_ignore_decimal_mark_of_text_cells(path):
    write_workbook(path, Data=[["X"], [1.125], [2.375], [3], ["2,5"]])
    assert read_table(path, [X]).numbers["X"].tolist() == [1.125, 2.375, 3, 2.5]
    assert read_table(path, [ColumnRequest("X", "X", "ordinal")]).numbers["X"].tolist() == [1, 2, 4, 3]
    assert get_problem(read_table, write_workbook(path, Data=[["X"], [1.5], ["1,234"]]), [X]).line == 3


@pytest.mark.parametrize("cell", [None, "#DIV/0!", "n/a", "=1+1", timedelta(hours=30), datetime(2026, 3, 1)])
def test_cell_without_number_is_refused(path, cell):
    write_workbook(path, Data=[["id", "X"], [1, 1], [2, cell], [3, 0]])
    assert get_problem(read_table, path, [X]).line == 3


@pytest.mark.parametrize("cell", ["#N/A", "=1+1"])
def test_last_row_without_value_is_not_skipped(path, cell):
    assert get_problem(read_table, write_workbook(path, Data=[["X"], [1], [cell]]), [X]).line == 3


@pytest.mark.parametrize(
    "column", [X, ColumnRequest("X", "X", "text"), ColumnRequest("X", "X", "ordinal"), ColumnRequest("X", "second")]
)
def test_placeholder_zero_is_refused(path, column):
    problem = get_problem(read_table, write_formulas(path, [0, 0]), [column])
    assert (problem.line, "never calculated" in problem.message) == (2, True)


def test_stored_formula_results_and_unused_formulas_are_accepted(path):
    assert read_table(write_formulas(path, [1, 0]), [X]).numbers["X"].tolist() == [1, 0]
    assert read_table(write_formulas(path, [0, 0]), [ColumnRequest("id", "id")]).row_count == 2
    assert get_problem(read_excerpt, path, [], None, TableOrigin(first_row=2), [1]).line == 2


@pytest.mark.parametrize("number_format", ["0%", "0.00%", "0.0%;[Red]-0.0%"])
def test_percentage_format_requires_unit_range(path, number_format):
    write_workbook(path, Data=[["rate"], [(0.12345, number_format)], [(1, number_format)]])
    assert read_table(path, [RATE]).numbers["rate"].tolist() == [0.12345, 1]
    assert "`12.345%`" in get_problem(read_table, path, [ColumnRequest("rate", "rate")]).message


@pytest.mark.parametrize("number_format", ['0"%"', r"0\%"])
def test_literal_percent_sign_does_not_scale(path, number_format):
    assert read_table(write_workbook(path, Data=[["X"], [(35, number_format)]]), [X]).numbers["X"][0] == 35


def test_durations_and_timestamps_keep_their_meaning(path):
    rows = [[timedelta(hours=hours), datetime(2026, 3, 1, microsecond=hours * 1000)] for hours in (30, 7, 100)]
    write_workbook(path, Data=[["a", "b"], *rows])
    table = read_table(path, [ColumnRequest(name, name, "ordinal") for name in "ab"])
    assert table.numbers["a"].tolist() == table.numbers["b"].tolist() == [2, 1, 3]
    assert read_excerpt(path, [], None, table.origin, [0]).rows[0][0] == "30:00:00"


def test_hidden_sheet_is_read_only_by_name(path):
    write_workbook(path, Results=[["Passed?"], [0]], Hidden=[["X"], [1]])
    assert "hidden sheet `Hidden`" in get_problem(read_table, path, [X]).message
    assert read_table(path, [X], "hidden").sheet_name == "Hidden"
    write_workbook(path, Results=[["X"], [0]], Hidden=[["X"], [1]])
    assert read_table(path, [X]).numbers["X"].tolist() == [0]


def test_sheet_name_selects_among_matching_sheets(path):
    write_workbook(path, March=[["X"], [1]], April=[["X"], [0]])
    assert "`March`, `April`" in get_problem(read_table, path, [X]).message
    assert read_table(path, [X], "April").numbers["X"].tolist() == [0]
    assert "`April`" in get_problem(read_table, path, [X], "Apirl").remedy
    path.write_text("X\n1\n")
    assert "not a workbook" in get_problem(read_table, path, [X], "April").message


def test_distant_cell_exceeds_size_limit(path):
    write_workbook(path, Data=[["X"], *[[]] * 800_000, [*[None] * 25, 1]])
    with pytest.raises(Refusal, match="reaches to Z800002"):
        read_table(path, [X])


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_other_formats_keep_digits_and_last_error(suffix):
    table = read_table(WORKBOOKS / f"titled.{suffix}", [X])
    assert (table.numbers["X"].tolist(), table.origin.first_row) == ([0.1234567890123, 2], 5)
    assert get_problem(read_table, WORKBOOKS / f"last-cell-error.{suffix}", [X]).line == 4


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_other_formats_keep_cell_types(suffix):
    path = WORKBOOKS / f"formats.{suffix}"
    table = read_table(path, [RATE, ColumnRequest("duration", "duration", "text")])
    assert (table.numbers["rate"].tolist(), table.texts["duration"].texts) == ([0.35], ("30:00:00",))
    assert "`35%`" in get_problem(read_table, path, [ColumnRequest("rate", "rate")]).message
    assert get_problem(read_table, path, [ColumnRequest("formula", "formula")]).line == 2
    assert "hidden" in get_problem(read_table, path, [X]).message
    assert "Row 3, column `X`: `#DIV/0!`" in get_problem(read_table, path, [X], "Errors").message
