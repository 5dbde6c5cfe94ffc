import openpyxl
import pytest

from tailcert.data.tables.column import ColumnRequest
from tailcert.data.tables.read import read_table
from tailcert.errors import Refusal

X = ColumnRequest("X", "X")


def write_workbook(path, **sheets):
    """Each sheet is a list of rows. A cell may be a tuple of a value and a number format."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name.startswith("Hidden") else "visible"
        for row_number, row in enumerate(rows, 1):
            for column_number, value in enumerate(row, 1):
                value, number_format = value if isinstance(value, tuple) else (value, None)
                cell = sheet.cell(row_number, column_number, value)
                cell.number_format = number_format or cell.number_format
    workbook.save(path)
    return path


def read_content(directory, content, columns=(X,)):
    path = directory / "data.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, columns)


def get_problem(function, *arguments):
    """Return the only problem of the refusal that the call must raise."""
    with pytest.raises(Refusal) as caught:
        function(*arguments)
    (problem,) = caught.value.problems
    assert problem.code == "data"
    assert problem.file
    assert problem.remedy
    return problem
