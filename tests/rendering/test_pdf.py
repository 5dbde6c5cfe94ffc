import io
import os
import subprocess
import sys

import pytest
from pypdf import PdfReader

from tailcert.errors import Refusal
from tailcert.rendering import fonts
from tailcert.rendering.renderer import Renderer
from tests.rendering.helpers import AUDIT_SPEC, MARKUP, SUM_SPEC, extract_page_texts, solve_text, solve_with_title

CHINESE = "抽检质量：这批产品合格"


@pytest.fixture(scope="module")
def audit_pdf():
    return Renderer().render_pdf(solve_text(AUDIT_SPEC))


def run_python(program, directory, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=directory, env=os.environ | environment, capture_output=True, check=True)


def test_first_page_lists_statement_then_figures(audit_pdf):
    certificate, remaining_text = solve_text(AUDIT_SPEC), extract_page_texts(audit_pdf)[0]
    figures = [f"{figure.label} {figure.text}" for figure in certificate.figures]
    for expected in (certificate.statement.sentence, *figures, "Limitations", "Prepared by", "Reviewed by"):
        assert expected in remaining_text
        remaining_text = remaining_text.partition(expected)[2]


def test_every_page_has_digest_and_page_number(audit_pdf):
    pages = extract_page_texts(audit_pdf)
    for number, text in enumerate(pages, start=1):
        assert f"Digest {solve_text(AUDIT_SPEC).digest}" in text
        assert f"Page {number} of {len(pages)}" in text


def test_pdf_is_tagged_pdfa_with_attachments(audit_pdf):
    reader, record = PdfReader(io.BytesIO(audit_pdf)), solve_text(AUDIT_SPEC).record
    assert dict(reader.attachments) == {"record.json": [record.to_json().encode()], "spec.yaml": [AUDIT_SPEC.encode()]}
    assert reader.root_object["/MarkInfo"]["/Marked"]
    assert b'pdfaid:part="3"' in audit_pdf
    assert b'pdfaid:conformance="A"' in audit_pdf
    assert b'pdf:Producer="tailcert"' in audit_pdf
    assert "Derivation" in [item.title for item in reader.outline[1] if not isinstance(item, list)]


def test_formulas_are_extractable_text():
    pdf = Renderer().render_pdf(solve_text(SUM_SPEC))
    first_page = PdfReader(io.BytesIO(pdf)).pages[0]
    spans = [operands[1] for operands, operator in first_page.get_contents().operations if operator == b"BDC"]
    assert any(span["/ActualText"].endswith("≤ 0.05") for span in spans if "/ActualText" in span)
    assert "≤0.05" in extract_page_texts(pdf)[0].replace(" ", "")


@pytest.mark.parametrize(("paper", "inches"), [("a4", (8.27, 11.69)), ("letter", (8.5, 11))])
def test_page_break_follows_first_page_on_each_paper_size(paper, inches):
    pdf = Renderer(paper=paper).render_pdf(solve_text(SUM_SPEC))
    box = PdfReader(io.BytesIO(pdf)).pages[0].mediabox
    assert (box.width / 72, box.height / 72) == pytest.approx(inches, abs=0.01)
    assert extract_page_texts(pdf)[1].startswith("Assumptions")


def test_title_markup_is_escaped():
    assert MARKUP.replace(" ", "") in extract_page_texts(Renderer().render_pdf(solve_with_title(MARKUP)))[0].replace(
        " ", ""
    )


def test_output_is_independent_of_environment(tmp_path, audit_pdf):
    # Serbian and Japanese have their own forms of Cyrillic and Chinese characters.
    certificate = solve_with_title(f"{CHINESE} бгдпт")
    program = f"""
import sys
from tailcert import api
sys.stdout.buffer.write(api.export(api.solve(api.parse({certificate.record.spec!a}, "sample")), "pdf"))"""
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    environment = {"TZ": "Asia/Tokyo", "LC_ALL": "C", "LANGUAGE": "sr:ja", "PYTHONHASHSEED": "7"}
    subprocess_pdf = run_python(program, tmp_path, **environment, FONTCONFIG_FILE=str(tmp_path / "fonts.conf")).stdout
    assert subprocess_pdf == Renderer().render_pdf(certificate)
    assert CHINESE in extract_page_texts(subprocess_pdf)[0]
    assert Renderer().render_pdf(solve_text(AUDIT_SPEC)) == audit_pdf


def test_chinese_font_covers_gb2312():
    gb2312_codes = (bytes([row, cell]) for row in range(0xB0, 0xF8) for cell in range(0xA1, 0xFF))
    text = "".join(code.decode("gb2312", "ignore") for code in gb2312_codes)
    assert len(set(text)) >= 6763
    assert fonts.get_family(fonts.select_fonts(text)[-1]) == "Noto Serif SC"


def test_missing_chinese_font_error_names_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "pylopdf_fonts_zh_cn", None)
    monkeypatch.setitem(sys.modules, "pylopdf_fonts_ko", None)
    with pytest.raises(Refusal, match="`pip install pylopdf-fonts-zh-cn`"):
        Renderer().render_pdf(solve_with_title(CHINESE))
    assert CHINESE in Renderer().render_html(solve_with_title(CHINESE))


@pytest.mark.parametrize("character", ["ก", "\ue001", "🦄"])
def test_character_without_font_is_refused(character):
    with pytest.raises(Refusal, match=f"U\\+{ord(character):04X}"):
        Renderer().render_pdf(solve_with_title(f"a{character}"))


def test_missing_pango_refuses_pdf_but_not_html(tmp_path):
    program = f"""
import cffi
def raise_load_error(self, name, flags=0):
    raise OSError("cannot load library")
cffi.FFI.dlopen = raise_load_error
from tailcert import api
from tailcert.errors import Refusal
certificate = api.solve(api.parse({SUM_SPEC!r}))
print(api.export(certificate, "html")[:15].decode())
for attempt in range(2):
    try:
        api.export(certificate, "pdf")
    except Refusal as refusal:
        print(refusal.problems[0].remedy)"""
    page, first_remedy, second_remedy = run_python(program, tmp_path).stdout.decode().splitlines()
    assert page == "<!DOCTYPE html>"
    assert "apt install libpango" in first_remedy
    assert first_remedy == second_remedy
