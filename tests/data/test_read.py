import csv
import hashlib
import io
import random
from fractions import Fraction
from pathlib import Path

import polars as pl
import pytest

from tailcert.data.formats import delimited
from tailcert.data.tables.column import ColumnRequest
from tailcert.data.tables.read import read_table
from tailcert.errors import Refusal
from tests.data.helpers import X, get_problem, read_content

ARM_COLUMN = ColumnRequest("arm", "arm", labels={"treated": Fraction(1), "control": Fraction(0)})


@pytest.fixture
def read_text(tmp_path):
    return lambda content, *columns: read_content(tmp_path, content, columns or [X])


@pytest.mark.parametrize(
    "content",
    [
        "id,X\n1,0.25\n2,-1500\n",
        "id,X\r1,0.25\r2,-1500",
        "\ufeffScores, March;\r\n;\r\nID; x \r\n1;0,25\r\n2;-1500\r\n;\r\n",
        "sep=;\nid;X\n1;0,25\n2;-1.500,00\n",
        "id\tX\r\n1\t2.5E-1\r\n2\t−1 500\r\n".encode("utf-16"),
        'id,X,\n1, 0.25,\n\n2,"(1,500.00)",\n,,\n',
        'note,X\n"a, ""b""\nc",$0.25\n,"-$1,500"\n',
        "Größe;X\n1;0,25 €\n2;1.500,00- €\n".encode("cp1252"),
        "X\n0,25\n-1500\n\n",
        "X;\n0,25;\n-1500;\n",
        "X\n\nid,X\n1,0.25\n2,-1500\n",
        ",X\n0,.25\n1,-1500.0\n",
        'item\tX\n12" pipe\t0.25\n3" valve\t-1500\n',
        'item,X\n12" pipe,0.25\n"a\n""b"", c",-1500\n',
        'text\tX\n"Hello" she said\t0.25\n"I never\t-1500\n',
        'id,note,X\n1, "a, b" ,0.25\n2,"c\nd, e, f",-1500\n',
        "id,X\n1,0.25,,,,\n2,'-1'500, ,,,\n",
        '\ufeff{"X": 0.25, "tags": [1, {}]}\r\n\r\n{"note": "a\u2028b", "X": "-1500"}',
        "id,X\n1,０．２５\n2,－１，５００\n",
        "id|X\n1|0.25\n2|-1'500\n",
    ],
)
def test_file_variants_give_same_numbers(read_text, content):
    assert read_text(content).numbers["X"].tolist() == [0.25, -1500]


@pytest.mark.parametrize(
    ("content", "line", "column", "cause"),
    [
        ("id,X\n1,0.5\n2,\n3,1\n", 3, 2, "empty"),
        ("id,X\n1,0.5\n2\n", 3, 2, "empty"),
        ("X\n0.5\n\n1\n", 3, 1, "empty"),
        ('X\n0.5\n""\n', 3, 1, "empty"),
        ("title\n\nid,X\n1,0\n\n\n2,NaN\n", 7, 2, "missing value"),
        ("id,X\n1,inf\n", 2, 2, "not a finite number"),
        ("id,X\n1,1e999\n", 2, 2, "not a finite number"),
        ("id,X\n1,10⁶\n", 2, 2, "not a finite number"),
        ("id,X\n1,1 2\n", 2, 2, "not a finite number"),
        ("id,X\n1,(-1)\n", 2, 2, "not a finite number"),
        ("id,X\n1,$1\n2,€1\n", 3, 2, "not a finite number"),
        ("id,X\n1,maybe\n", 2, 2, "`labels`"),
        ("id,X\n1,85%\n", 2, 2, "hundredth"),
        ("id;X\n1;0.5\n2;0,5\n", 3, 2, "another decimal mark"),
        ('id,X\n1,7\n2,"1,234"\n', 3, 2, "1.234 or 1234"),
        ("id;X\n1;1.234\n", 2, 2, "1.234 or 1234"),
        ("id,X\n1,0\n2,0,25\n", 3, None, "more cells"),
        ('id,X\n1,0\n"2,0\n3,1\n', 3, None, "quotation mark"),
        ("id,X\n1,0\n2,0,,,,25\n", 3, None, "more cells"),
        ('id,X\n"a\nb",0\n"c, d" e,1\n', 3, None, "quotation mark"),
        ('text\tX\na\t1\n"I never\t1\nb\t0\nthat was all."\t1\n', 3, None, "joins 3 lines"),
        ('text,X\n"I never,1\nthat was all.",1\n', 2, None, "joins 2 lines"),
        ("id\tX\n1\t1.234\n2\t12.500\n3\t950\n", 2, 2, "1.234 or 1234"),
        ("id,X\n1,12.500\n2,950\n", 2, 2, "12.500 or 12500"),
        ('{"X": 1}\n\n{"Y": 1}\n', 3, 1, "empty"),
        ('{"X": 1}\n{}\n', 2, 1, "empty"),
        ('{"X": 1}\n{"X": [1]}\n', 2, 1, "not a finite number"),
        ('{"X": 1}\n{"X": 1, "X": 0}\n', 2, None, "repeated"),
        ('{"X": 1}\n{"X": \n', 2, None, "JSON object"),
        ('[{"X": 1}]', 1, None, "JSON object"),
        ("X,X\n1,0\n", 1, None, "More than one"),
        ("id,XX\n1,0\n", None, None, "Did you mean `XX`"),
        ("id,X\n", None, None, "no rows"),
        ("", None, None, "empty"),
        (b"PK\x03\x04 and no more", None, None, "workbook"),
        (b"PAR1 and no more", None, None, "Parquet"),
    ],
)
def test_invalid_input_is_refused_with_position(read_text, content, line, column, cause):
    problem = get_problem(read_text, content)
    assert (problem.line, problem.column) == (line, column)
    assert cause in problem.message + problem.remedy


def test_later_batch_determines_decimal_mark(read_text, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_LENGTH", 50)
    rows = "id;X\n" + "1;1.234\n" * 200
    assert read_text(rows + "2;0,5\n").numbers["X"][0] == 1234
    assert read_text(rows + "2;0.5\n").numbers["X"][0] == 1.234


def test_percentages_are_parsed_in_unit_range(read_text):
    assert read_text("X\n0.7%\n1\n", ColumnRequest("X", "X", allows_percentages=True)).numbers["X"].tolist() == [
        0.007,
        1,
    ]


def test_labels_ignore_case_unless_ambiguous(read_text):
    assert read_text("arm\nTreated\n control \n1\nFALSE\n", ARM_COLUMN).numbers["arm"].tolist() == [1, 0, 1, 0]
    assert "`treated`" in get_problem(read_text, "arm\ntreatd\n", ARM_COLUMN).remedy
    case_sensitive_column = ColumnRequest("X", "X", labels={"a": Fraction(1), "A": Fraction(2)})
    assert read_text("X\nA\na\n", case_sensitive_column).numbers["X"].tolist() == [2, 1]


def test_numeric_labels_reject_other_numbers(read_text):
    labelled_column = ColumnRequest("X", "X", labels={"1": Fraction(0), "2": Fraction(1)})
    assert read_text("X\n2.0\n1\n", labelled_column).numbers["X"].tolist() == [1, 0]
    assert get_problem(read_text, "X\n2\n0\n", labelled_column).line == 3


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_chinese_headings_and_labels(read_text, encoding):
    column = ColumnRequest("X", "不合格", labels={"是": Fraction(1), "否": Fraction(0)})
    assert read_text("编号,不合格\n1,是\n2,否\n".encode(encoding), column).numbers["X"].tolist() == [1, 0]


def test_text_optional_columns_empty_rows_and_digest(read_text):
    content = "site,X\nZürich,1\n\ntotal,0\n Zu\u0308rich ,1\ntotal,0\n"
    table = read_text(content, X, ColumnRequest("g", "Site", "text"), ColumnRequest("I", "I", optional=True))
    assert (table.row_count, list(table.numbers)) == (4, ["X"])
    assert (table.texts["g"].texts, table.texts["g"].codes.tolist()) == (("Zürich", "total"), [0, 1, 0, 1])
    assert table.empty_row_numbers == (3,)
    assert table.sha256 == hashlib.sha256(content.encode()).hexdigest()
    assert table.origin.build_problem(1, "X", "too large.").message == "Row 4, column `X`: too large."


def test_case_distinct_columns_require_exact_headings(read_text):
    lowercase_column = ColumnRequest("x", "x")
    assert read_text("x,X\n1,2\n", X, lowercase_column).numbers["x"].tolist() == [1]
    assert "No column is headed `x`" in get_problem(read_text, "X\n1\n", X, lowercase_column).message


def test_each_invalid_column_is_reported(read_text):
    with pytest.raises(Refusal) as exception_info:
        read_text("X,arm\nx,treated\n1,\n", X, ARM_COLUMN)
    assert [(problem.line, problem.column) for problem in exception_info.value.problems] == [(2, 1), (3, 2)]


@pytest.mark.parametrize(
    ("content", "first_row"),
    [
        ("id,amount\n1,5\n2,6\n", 2),
        ("Ledger, March\nid;amount\n1;5,5\n2;6,5\n", 3),
        ("Client,Acme\nBy,Accounts\n\nid,amount\n1,5\n2,6\n", 5),
        ("Invoices\n\ninvoice\nA-1\nA-2\n", 4),
        ("name,town\nAnn,Rome\n\nBo,Oslo\n", 2),
    ],
)
def test_header_is_inferred_without_requested_columns(tmp_path, content, first_row):
    (tmp_path / "ledger.csv").write_text(content)
    table = read_table(tmp_path / "ledger.csv", [])
    assert (table.row_count, table.origin.first_row) == (2, first_row)


@pytest.mark.parametrize("content", ["1,5\n2,6\n", "INV-1\nINV-2\n", "name\nAnn\nLee, Bo\nCy\nDi\n"])
def test_item_row_is_not_accepted_as_header(tmp_path, content):
    (tmp_path / "ledger.csv").write_text(content)
    assert "heading" in get_problem(read_table, tmp_path / "ledger.csv", []).remedy


def test_parquet_reads_floats_and_labels_and_refuses_nulls(tmp_path):
    path = tmp_path / "data.parquet"
    frame = pl.DataFrame(
        {"x": pl.Series([0.1, 2], dtype=pl.Float32), "arm": ["treated", "control"], "nullable": [1, None]}
    )
    frame.with_columns(pl.col("arm").cast(pl.Categorical)).write_parquet(path)
    table = read_table(path, [X, ARM_COLUMN])
    assert (table.numbers["X"].tolist(), table.numbers["arm"].tolist()) == ([0.1, 2], [1, 0])
    assert get_problem(read_table, path, [ColumnRequest("nullable", "nullable")]).line == 2


def test_parquet_ignores_unused_columns_of_any_type():
    path = Path(__file__).parent / "unusual-types.parquet"
    table = read_table(path, [X, ColumnRequest("at", "at", "ordinal")])
    assert (table.numbers["X"].tolist(), table.numbers["at"].tolist()) == ([0, 1], [2, 1])
    assert "38 digits" in get_problem(read_table, path, [ColumnRequest("wide", "wide")]).message


def test_range_resolves_three_decimals(read_text):
    content = "id\tX\n1\t1.234\n2\t12.500\n"
    assert read_text(content, ColumnRequest("X", "X", max_magnitude=10_000)).numbers["X"].tolist() == [1.234, 12.5]
    assert read_text(content.replace("\t", ",")).numbers["X"].tolist() == [1.234, 12.5]


def test_yes_and_no_apply_only_without_labels(read_text):
    assert read_text("X\nNo\nYES\n1\nn\n").numbers["X"].tolist() == [0, 1, 1, 0]
    assert get_problem(read_text, "X\nno\nyes\n", ColumnRequest("X", "X", labels={"no": Fraction(1)})).line == 3


def test_escaped_cells_match_labels_and_headings(read_text):
    grade_column = ColumnRequest("grade", "+/-", labels={"+": Fraction(1), "-": Fraction(0)})
    table = read_text("'+/-,g\n'+,'-20C\n-,+4c\n", grade_column, ColumnRequest("g", "g", "text"))
    assert table.numbers["grade"].tolist() == [1, 0]
    assert table.texts["g"].find_label_indices(["+4C", "-20C"]).tolist() == [1, 0]


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-16-le"])
def test_utf_16_longer_than_detection_sample(read_text, encoding):
    content = "\ufeffnote,X\n" + f"{'上a' * 500},1\n" * 600
    assert read_text(content.encode(encoding)).numbers["X"].sum() == 600


def test_missing_file_is_refused(tmp_path):
    assert "cannot be read" in get_problem(read_table, tmp_path / "absent.csv", [X]).message


def test_random_files_round_trip_across_blocks(read_text, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_LENGTH", 300)
    rng = random.Random(5)
    for _ in range(25):
        numbers = [rng.choice([rng.random(), rng.randrange(-9, 9), rng.gauss(0, 1e9)]) for _ in range(150)]
        decimal_separator, stream = rng.choice(".,"), io.StringIO()
        writer = csv.writer(
            stream, delimiter=rng.choice(",;\t"), quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        )
        writer.writerow(["note", "X"])
        for number in numbers:
            writer.writerow(["".join(rng.choices('ab,;"\n 字', k=4)), repr(number).replace(".", decimal_separator)])
        assert read_text(stream.getvalue()).numbers["X"].tolist() == numbers


def test_corrupted_files_are_read_or_refused(read_text):
    rng = random.Random(6)
    outcomes = set()
    for _ in range(150):
        content = bytearray(b'id,X,arm\n1,0.5,treated\n2,"1",control\n3,0,treated\n')
        for _ in range(rng.randrange(1, 4)):
            index = rng.randrange(len(content))
            content[index : index + rng.randrange(3)] = bytes(
                rng.choices(b',;"\n\r\t\x00\xff\x1f .-%$(', k=rng.randrange(3))
            )
        try:
            outcomes.add(
                read_text(bytes(content), X, ARM_COLUMN, ColumnRequest("id", "id", "text", optional=True)).row_count
            )
        except Refusal as refusal:
            outcomes.update(problem.code for problem in refusal.problems)
    assert {3, "data"} <= outcomes <= {2, 3, "data"}  # 2 where a line break was overwritten
