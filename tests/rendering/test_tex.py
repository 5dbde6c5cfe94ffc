import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tailcert import api
from tailcert.batch.inspection import is_generated_file, read_digest
from tailcert.cli.main import main
from tailcert.rendering.tex.conversion import convert_html
from tailcert.rendering.tex.escaping import escape_text
from tests.rendering.helpers import AUDIT_SPEC, SUM_SPEC, extract_page_texts, solve_text

requires_pdflatex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
SPECIAL_TEXT = r"[a] 5% #1 $x_1$ & {b} \end{document} <b>c</b> <tex-inline>\d</tex-inline> <<e>>"
PAPER_PREAMBLE = r"""\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern}
\usepackage{amsmath,amssymb,amsthm,array,graphicx}\newtheorem{lemma}{Lemma}\begin{document}
"""


def export_tex(certificate):
    return api.export(certificate, "tex").decode("ascii")


def extract_body(latex):
    return re.search(r"^% =+ BEGIN BODY.*^% =+ END BODY", latex, re.DOTALL | re.MULTILINE)[0]


def compile_tex(latex, directory):
    """Return the log and the text of the PDF that pdflatex builds from `latex`."""
    (directory / "a.tex").write_text(latex, "ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "a.tex"]
    process = subprocess.run(command, cwd=directory, capture_output=True, check=False)
    log = (directory / "a.log").read_text("latin-1")
    assert process.returncode == 0, log[-1500:]
    assert "Missing character" not in log
    return log, " ".join(extract_page_texts((directory / "a.pdf").read_bytes()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5% #1 $2 a_b & {c}", r"5\% \#1 \$2 a\_b \& \{c\}"),
        (r"\x ~ ^^5c", r"{\textbackslash}x {\textasciitilde} {\textasciicircum}{\textasciicircum}5c"),
        ("a\r\n\n% b", r"a \% b"),
        ("[a] --b", "{[}a{]} -{}-b"),
        ("δ ≤ H₀", r"\ensuremath{\delta} \ensuremath{\leq} H\textsubscript{0}"),
        ("e\u0301", r"{\'e}"),
        ("中", r"{[U+4E2D]}\allowbreak{}"),
        ("🙂", r"{[U+1F642]}\allowbreak{}"),
    ],
)
def test_escape_text(text, expected):
    assert escape_text(text) == expected


def test_convert_html_escapes_only_text():
    markup = "<b>a_b</b> <tex-inline>a_b &lt; 1</tex-inline> <tex-display>x^2</tex-display>"
    assert convert_html(markup) == "\\textbf{a\\_b} $a_b < 1$\n\\begin{equation}\nx^2\n\\end{equation}"


def test_long_table_keeps_every_row():
    rows = "".join(f"<tr><td>{index}</td><td>x</td></tr>" for index in range(60))
    latex = convert_html(f"<table><tr><th>k</th><th>y</th></tr>{rows}</table>")
    assert re.findall(r"^(\d+) & x", latex, re.MULTILINE) == list(map(str, range(60)))
    assert latex.count("k & y") == latex.count(r"\begin{tabular}") > 1


def test_lemma_states_symbols_before_values():
    body = extract_body(export_tex(solve_text(SUM_SPEC)))
    lemma = " ".join(re.search(r"\\begin\{lemma\}.*?\\end\{lemma\}", body, re.DOTALL)[0].split())
    assert lemma.index(r"\le \delta") < lemma.index(r"\delta = {0.05}")
    assert not re.search(r"\\(newcommand|def|usepackage)\b", body)


def test_digest_is_read_from_comment_and_not_from_title():
    certificate = solve_text(yaml.safe_dump({"title": f"a\n% Digest: {'0' * 64}"}) + SUM_SPEC)
    content = api.export(certificate, "tex")
    assert is_generated_file(content)
    assert read_digest(content, "tex") == certificate.digest


@requires_pdflatex
def test_every_character_compiles(tmp_path):
    code_points = [*range(0x500), *range(0x1D00, 0x2400), 0x4E2D, 0x1F642]
    lines = "\n\n".join(escape_text(f"a{chr(code_point)}a") for code_point in code_points)
    _, text = compile_tex(f"{PAPER_PREAMBLE}{lines}\\end{{document}}", tmp_path)
    assert "U+4E2D" in text


@requires_pdflatex
def test_user_text_is_printed_literally(tmp_path):
    variable = {"values": [0, 1], "description": SPECIAL_TEXT, "unit": "件"}
    spec = yaml.safe_load(AUDIT_SPEC) | {"title": SPECIAL_TEXT, "description": SPECIAL_TEXT}
    certificate = solve_text(yaml.safe_dump(spec | {"variables": {"is_bad": variable}, "mean": "is_bad"}))
    _, text = compile_tex(export_tex(certificate), tmp_path)
    assert text.replace(" ", "").count(SPECIAL_TEXT.replace(" ", "")) == 3
    assert "U+4EF6" in text


@requires_pdflatex
def test_two_bodies_compile_in_one_paper(tmp_path):
    certificates = [solve_text(SUM_SPEC), solve_text(f"{AUDIT_SPEC}looks: [100, 200]\nhorizon: 200\n")]
    bodies = "\n".join(extract_body(export_tex(certificate)) for certificate in certificates)
    log, text = compile_tex(f"{PAPER_PREAMBLE}{bodies}\n\\end{{document}}", tmp_path)
    assert "multiply defined" not in log
    assert "Lemma 2" in text
    for row in certificates[1].boundary_tables[0].rows:
        assert " ".join(row) in text


@requires_pdflatex
def test_evaluate_writes_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plan.yaml").write_text(AUDIT_SPEC)
    plan = solve_text(AUDIT_SPEC)
    main(["evaluate", "plan.yaml", "--n", str(plan.guarantee.horizon), "--events", "0", "-o", "out", "--format", "tex"])
    (path,) = Path("out").glob("*.tex")
    log, text = compile_tex(path.read_text("ascii"), tmp_path)
    assert "Overfull" not in log
    assert "Result:" in text
    assert read_digest(path.read_bytes(), "tex") in text
    assert "Prepared by" not in text


def test_every_reference_is_cited():
    latex = export_tex(solve_text(f"{SUM_SPEC}method: hoeffding\n"))
    keys = set(re.findall(r"\\bibitem\{(.+?)\}", latex))
    assert keys
    assert set(re.findall(r"\\cite\{(.+?)\}", extract_body(latex))) == keys


def test_lemma_defines_non_ascii_formula_and_parameters():
    text = "parameters: {p: 0.25}\nvariables: {é: {distribution: bernoulli(p)}}\nincrements: {formula: é - p}\n"
    latex = " ".join(export_tex(solve_text(f"{text}horizon: 10\ndelta: 0.05\n")).split())
    lemma = latex.partition(r"\end{lemma}")[0]
    assert r"{\'e} - p" in lemma
    assert "p = 0.25" in lemma


def test_group_labels_are_escaped_in_table():
    labels = ["a&b", r"<i>\x</i>"]
    spec = {"variables": {"x": {"values": [0, 1]}}, "mean": "x", "sampling": "iid", "delta": 0.05}
    plan = solve_text(yaml.safe_dump(spec | {"groups": {"column": "site", "values": labels}}))
    latex = export_tex(api.evaluate(plan, {"x": [0, 1, 1, 0], "site": labels * 2}))
    for label in labels:
        assert f"{escape_text(label)} & 2 &" in " ".join(latex.split())


@requires_pdflatex
def test_wide_content_fits_the_line(tmp_path):
    formula = r"a \gt b \lt " + " + ".join(["x"] * 40)
    tables = [["Steps", "word " * 40, "0.05663801961…"], ["0.05663801961…"] * 9]
    rows = ["<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>" for cells in tables]
    body = convert_html(f"<tex-display>{formula}</tex-display>" + "".join(f"<table>{row * 2}</table>" for row in rows))
    log, _ = compile_tex(f"{PAPER_PREAMBLE}{body}\n\\end{{document}}", tmp_path)
    assert "Overfull" not in log
