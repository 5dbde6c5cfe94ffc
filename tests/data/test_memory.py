from decimal import Decimal
from fractions import Fraction as F

import numpy as np
import polars as pl
import pytest

from tailcert.data.tables.column import ColumnRequest
from tailcert.data.tables.memory import build_table
from tailcert.errors import Refusal

X = [ColumnRequest("X", "X"), ColumnRequest("I", "I", optional=True)]


class Frame:
    """A stub with the part of the pandas DataFrame interface that `build_table` uses."""

    columns = ("other", "X")

    def items(self):
        return [("other", [{}, {}, {}]), ("X", np.array([1, 0, 1], dtype=object))]


@pytest.mark.parametrize(
    "data",
    [
        [1, 0, 1],
        (True, False, True),
        ["1", "0", "1.0"],
        [F(1), Decimal(0), 1.0],
        np.array([1, 9, 0, 9, 1], dtype=">i2")[::2],
        np.array([1, 0, 1], dtype=np.float16),
        np.array([(1, 5), (0, 5), (1, 5)], dtype=[("X", "f4"), ("other", "i4")]),
        {"x": np.array([1.0, 0, 1])},
        pl.Series([1, 0, 1]),
        pl.DataFrame({"X": [1, 0, 1]}),
        pl.LazyFrame({"X": [1, 0, 1]}),
        Frame(),
    ],
)
def test_every_container_gives_the_same_table(data):
    table = build_table(data, X)
    assert (table.numbers["X"].dtype, table.numbers["X"].tolist()) == (np.float64, [1, 0, 1])
    assert table.sha256 == build_table({"X": [1, 0, 1]}, X).sha256 != build_table([1, 1, 0], X).sha256


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([1, float("nan")], "Row 2, column `X`"),
        ([1, None], "Row 2, column `X`"),
        (np.ma.array([1, 0], mask=[False, True]), "Row 2, column `X`"),
        (pl.DataFrame({"X": [1, None]}), "Row 2, column `X`"),
        ([1j], "not a finite number"),
        ({"X": [1, 0], "I": [1]}, "differ in length"),
        ({"Y": [1]}, "No column"),
        (np.ones((2, 2)), "flat list"),
        ([[1], [1, 2]], "flat list"),
        (5, "flat list"),
        (pl.DataFrame({"X": [[1]]}), "not numbers or text"),
        ([], "no rows"),
    ],
)
def test_invalid_data_are_refused(data, cause):
    with pytest.raises(Refusal, match=cause):
        build_table(data, X)


def test_single_array_is_refused_for_two_columns():
    with pytest.raises(Refusal, match="One array is not enough"):
        build_table([1], [ColumnRequest("X", "X"), ColumnRequest("Y", "Y")])


def test_numbers_are_accepted_as_group_names():
    coded = build_table({"g": [7.0, 2.5, 7.0]}, [ColumnRequest("g", "g", "text")]).texts["g"]
    assert (coded.texts, coded.codes.tolist()) == (("7", "2.5"), [0, 1, 0])
    with pytest.raises(Refusal, match="Row 2"):
        build_table({"g": ["a", float("nan")]}, [ColumnRequest("g", "g", "text")])
