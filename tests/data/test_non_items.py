import numpy as np
import pytest

from tailcert.data.formats import delimited
from tailcert.data.tables import rows
from tests.data.helpers import X, get_problem, read_content

ITEMS = "1,Acme,100\n2,Bolt,200\n3,Crane,50\n"
HEADER = "id,name,X\n"


@pytest.mark.parametrize("columns", [[], [X]])
@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("site,id,X\nEast,1,100\nEast,2,200\nEast Total,,300\nWest,3,50\nWest,4,70\nWest Total,,120\n", 4),
        ("alue,X\nA,100\nB,200\nYhteensä,300\nC,50\nD,70\nYhteensä,120\nKaikki,420\n", 4),
        ("名称;X\n甲;1.200,50 €\n乙;80,25 €\n丙;19,10 €\n本页共;1.299,85 €\n", 5),
        ("name,X\nA,10\nB,20\nC,60\nAverage,30\nStd dev,26.5\n", 5),
        ("name,X\nA,10\nB,20\nC,60\nD,17\nKeskiarvo,26.75\nHajonta,22.56\n", 6),
        ("name,X\nA,1\nB,2\nTotal receivables,3\n", 4),
        ("name,X\nKaikki,356.75\nA,100.5\nB,205\nC,51.25\n", 2),
        ("id,X\n1,1\n2,0\n,1\n", 4),
        ("id,X\n1,1\n2,0\nTotal,7\n", 4),
        ("id,X\n1,1\n2,0\n3,1\n,2\n4,0\n5,1\n", 5),
        ("id,X\n1,10.01\n2,20.02\n3,30.04\nRazem,60.06\n4,7.50\n5,8.25\n", 5),
        ("X\n120.50\n80.25\n19.10\n219.85\n", 5),
        (HEADER + ITEMS + "Total,,350\n\nPrinted 2026-03-01,,\n", 5),
        (HEADER + ITEMS + "Maximum,,200\n", 5),
        (HEADER + ITEMS + HEADER + "4,Delta,7\n", 5),
        (HEADER + ITEMS + "\ufeff" + HEADER + "4,Delta,7\n", 5),
        (HEADER + ITEMS + "\nPrinted 2026-03-01,,\n", 6),
        (HEADER + ITEMS + "第 1 页，共 3 页,,\n4,Delta,7\n", 5),
        (HEADER + "number,text,EUR\n" + ITEMS, 2),
        (HEADER + ",,EUR\n" + ITEMS, 2),
        ("name,X\nA,0\nB,0\nC,0\nTotal deviations,0\n", 5),
        ("name,X\nA,0\nB,1\nC,0\nTotal (3 items),1\n", 5),
        ("name,X\nA,no\nB,no\nC,no\nTotal deviations,0\n", 5),
        ("name,X\n甲,0\n乙,0\n丙,0\n合计偏差,0\n", 5),
        ("id,X,y\n,2024,2025\n1,0,0\n2,7,11\n3,3,7\n", 2),
        ("id,X,\n,2024,2025\n1,0,0\n2,7,11\n3,3,7\n", 2),
        ("id,X,y\nYear,2024,2025\n1,0,0\n2,7,11\n3,3,7\n", 2),
        ("name,X,y\n,2024,2025\nA,0,0\nB,7,11\nC,3,7\n", 2),
        ("name,X,,note\n,2025,2026,\nA,1,2,\nB,5,3,\nC,2,2,\n", 2),
    ],
)  # fmt: skip
def test_non_item_row_is_refused_by_row_number(tmp_path, content, line, columns):
    assert get_problem(read_content, tmp_path, content, columns).line == line


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("Vote,1.0,,,\n,,,Levy,Levy\n,,,For,Against\nRecord,Scanner,Box,,\n" + "1,S1,1,1,0\n" * 9, 3),
        ("name,town\nAnn,Rome\nBo,Oslo\n\nPrinted by Cy,\n", 5),
        ("invoice\nA-1\nA-2\nA-3\nEnd of report\n", 5),
    ],
)
def test_ledger_label_row_is_refused(tmp_path, content, line):
    assert get_problem(read_content, tmp_path, content, []).line == line


@pytest.mark.parametrize("columns", [[], [X]])
@pytest.mark.parametrize(
    "content",
    [
        "name,X\na,1\nb,2\nTotal Logistics Ltd,5\n",
        "id,name,X\n1,a,0\n2,b,0\n3,c,0\n4,Total Logistics Ltd,0\n",
        "name,X\na,0\nb,0\nc,0\nTotalis,0\n",
        "id,X\n,5\n2,9\n,7\n4,1\n5,3\n",
        "word,X\nkind,1\nmean,1\nsum,0\nnice,1\n",
        "name,X\nA,1\nB,2\nC,3\nD,5\nE,8\n",
        "name,X\nA,19.99\nB,19.99\nC,39.98\nD,5.00\n",
        "time,arm,X\n1574554301,a,1\n1574554363,b,0\n1574554363,a,0\n1574554377,b,1\n",
        "name,X\n" + "a,1\nb,2\nc,3\n" * 20,
        "id,model,X\na1b,m-3,1\nxyz,base,0\nc2d,m-3,1\ne3f,m-4,0\ng4h,base,1\n",
        "id,note,X\n1,a,1\n2,b,1\n3,,2\n4,c,0\n",
        "id,age,X\n1,30,1\n2,unknown,0\n3,41,1\n4,n/a,0\n",
        "id,name,X\n1,A,5\n,B,9\n3,C,7\n4,D,1\n",
        "invoice,X\n1,5\n,9\n2,7\n,1\n3,4\n",
        "name,X\nInvoice,120.50\nInvoice,80.25\nInvoice,7.10\nPayment,-207.85\n",
    ],
)
def test_irregular_item_is_accepted(tmp_path, content, columns):
    assert read_content(tmp_path, content, columns).row_count == content.count("\n") - 1


def generate_amounts(rng, row_count):
    return [
        rng.integers(0, 2, row_count),
        rng.integers(0, 6, row_count),
        rng.integers(1, 10, row_count) * 50,
        rng.lognormal(5, 1.5, row_count).round(2),
    ][rng.integers(4)]


def test_random_sparse_ledgers_are_accepted(tmp_path):
    rng = np.random.default_rng(1)
    for trial in range(60):
        row_count = rng.integers(10, 120)
        keys = np.arange(row_count) if trial % 2 else rng.choice(["Acme", "Bolt", "Crane"], row_count)
        sparse_columns = [
            np.where(rng.random(row_count) < rate, "", generate_amounts(rng, row_count).astype(str))
            for rate in (0.03, 0.5)
        ]
        lines = (
            ",".join(map(str, row)) for row in zip(keys, generate_amounts(rng, row_count), *sparse_columns, strict=True)
        )
        assert read_content(tmp_path, "key,X,a,b\n" + "\n".join(lines), [X][: trial % 3]).row_count == row_count


def test_random_subtotals_are_refused(tmp_path):
    rng = np.random.default_rng(2)
    for trial in range(30):
        lines = ["key,X"]
        for run_index, amounts in enumerate(generate_amounts(rng, 40).reshape(5, 8)):
            lines += [
                f"{8 * run_index + index if trial % 2 else 'Acme'},{amount}" for index, amount in enumerate(amounts)
            ]
            lines.append(f"{'' if trial % 2 else 'Yhteensä'},{amounts.sum():.2f}")
        assert get_problem(read_content, tmp_path, "\n".join(lines), []).line == 10


@pytest.mark.parametrize(("inserted_index", "template"), [(1500, "id,X"), (1500, ",{}"), (3000, ",{}")])
def test_long_file_is_inspected_throughout(tmp_path, monkeypatch, inserted_index, template):
    monkeypatch.setattr(delimited, "_BLOCK_LENGTH", 1000)
    monkeypatch.setattr(rows, "_WINDOW_ROWS", 200)
    amounts = np.random.default_rng(3).integers(0, 9, 3000)
    lines = [f"{index},{amount}" for index, amount in enumerate(amounts)]
    lines.insert(inserted_index, template.format(amounts[:inserted_index].sum()))
    assert get_problem(read_content, tmp_path, "\n".join(["id,X", *lines]), []).line == inserted_index + 2
