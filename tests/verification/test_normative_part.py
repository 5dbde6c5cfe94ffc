"""The normative part is compared whatever a record says about its issuer or its style."""

import io
import json
import re
from pathlib import Path

import pytest
from pypdf import PdfReader, PdfWriter
from pypdf.generic import ContentStream, DecodedStreamObject, NameObject, RectangleObject

from tailcert import api
from tailcert.certificate.digest import update_record
from tailcert.certificate.record import Record
from tailcert.cli.main import main
from tests.examples import CONTROL_TEST
from tests.signing.signed_pdfs import make_visibly_signed_pdf
from tests.verification.forgery import recompute_digests, replace_field

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
EMBEDDED_RECORD = re.compile(r'(?<=id="tailcert-record">).*?(?=</script>)', re.DOTALL)
ORIGINS = {"as issued": {}, "another release": {"issued_by": "tailcert 1.0.1"}, "house style": {"house_style": True}}
# Each edit is applied to the printed body only.
EDITS = {
    "table count": (r"(<td>6–7</td><td>|<tbody><tr><td>[^<]*</td><td>)\d", r"\g<1>9"),
    "extra table row": (r'(<table class="numbers"><thead>.*?)</tbody>', r"\1<tr><td>99</td><td>1</td></tr></tbody>"),
    "rule": (", stop ", ", continue "),
    "dropped assumption": (r"(preparer(?: answers)?</h2>\s*<ul>)<li>.*?</li>", r"\1"),
    "extra assumption": (r"(preparer(?: answers)?</h2>\s*<ul>.*?)</ul>", r"\1<li>•&ensp;All is well.</li></ul>"),
    "title": ("<h1>[^<]", "<h1>Q"),
    "formula glyph": (r'(data-figure="formula">.*?href="#g)\d+', r"\g<1>40"),
    "hidden table": ('<table class="numbers">', '<table class="numbers" hidden>'),
    "style hides the rule": ("<h1>", "<style>@media screen{.first ul{display:none}}</style><h1>"),
    "word moved off the page": (", stop ", ', <span style="position:absolute;left:-9999px">stop</span> '),
    "word clipped": (", stop ", ', <span style="width:0;overflow:hidden">stop</span> '),
    "style adds a digit": ("<h1>", "<style>[data-figure=horizon]::before{content:'1'}</style><h1>"),
}


def verify_content(tmp_path, content, **evidence):
    path = tmp_path / "certificate"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return api.verify(path, **evidence)


def replace_origin(markup, origin):
    record = update_record(Record.model_validate_json(EMBEDDED_RECORD.search(markup)[0]), **ORIGINS[origin])
    return EMBEDDED_RECORD.sub(lambda _: record.to_json().replace("<", "\\u003c"), markup)


@pytest.fixture(scope="module")
def table_pages():
    stored = (FORMAT_1 / "plans" / "safety-monitoring.html").read_text("utf-8")
    spec = json.loads(EMBEDDED_RECORD.search(stored)[0])["spec"]
    return {1: stored, 2: api.export(api.solve(api.parse(spec)), "html").decode()}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("origin", ORIGINS)
def test_edit_of_normative_text_is_not_verified(table_pages, version, origin, tmp_path):
    markup = table_pages[version] if origin == "as issued" else replace_origin(table_pages[version], origin)
    assert verify_content(tmp_path, markup).status == "verified"
    head, body = markup.split("<body>")
    statuses = {}
    for name, (pattern, replacement) in EDITS.items():
        edited_body, count = re.subn(pattern, replacement, body, count=1, flags=re.DOTALL)
        assert count == 1, name
        statuses[name] = verify_content(tmp_path, f"{head}<body>{edited_body}").status
    expected = dict.fromkeys(EDITS, "failed")
    if (version, origin) == (1, "house style"):  # which was allowed to print no title
        expected["title"] = "incomplete"
    assert statuses == expected


def test_reworded_informative_part_of_another_build_is_reported(table_pages, tmp_path):
    markup = replace_origin(table_pages[2], "another release").replace("<h2>Derivation", "<h2>Proof")
    report = verify_content(tmp_path, markup)
    assert report.verified
    assert any("informative" in entry for entry in report.not_checked)


def test_script_without_content_policy_fails(table_pages, tmp_path):
    markup = re.sub(r"<meta http-equiv[^>]*>", "<script>1</script>", table_pages[1])
    assert verify_content(tmp_path, markup).status == "failed"


@pytest.mark.parametrize("file_format", ["html", "pdf"])
def test_house_style_cannot_drop_normative_sections(file_format, tmp_path):
    blocks = "".join(f"{{% block {name} %}}{{% endblock %}}" for name in ("masthead", "terms", "sign_off", "boundary"))
    (tmp_path / "certificate.html.j2").write_text('{% extends "tailcert/certificate.html.j2" %}' + blocks)
    (tmp_path / "style.css").write_text(
        '@page { @top-right { content: "Internal audit" } }'
        ' li::before, [data-figure]::before { content: "» " }'
        " @media screen { ::-webkit-scrollbar { display: none } }"
    )
    spec = CONTROL_TEST + "\nlooks: continuous\nhorizon: 900"
    content = api.export(api.solve(api.parse(spec)), file_format, templates=tmp_path)
    report = verify_content(tmp_path, content)
    assert report.verified, report.checks[-1]
    assert not any("in place of" in entry for entry in report.not_checked)


def append_operators(page, before, after):
    stream = DecodedStreamObject()
    stream.set_data(b"q " + before + b"\n" + page.get_contents().get_data() + b"\nQ " + after)
    page.replace_contents(ContentStream(stream, page.pdf))


def set_boxes(page, box, *names):
    for name in names:
        page[NameObject(name)] = RectangleObject(box)


PDF_EDITS = {
    "crop box": lambda page: set_boxes(page, (0, 700, 595, 842), "/CropBox"),
    "every box": lambda page: set_boxes(page, (0, 0, 595, 500), "/MediaBox", "/TrimBox", "/BleedBox"),
    "right half": lambda page: set_boxes(page, (0, 0, 300, 842), "/MediaBox", "/TrimBox", "/BleedBox"),
    "clip": lambda page: append_operators(page, b"0 600 595 242 re W n", b""),
    "invisible text": lambda page: append_operators(page, b"3 Tr", b""),
    "white rectangle": lambda page: append_operators(page, b"", b"1 1 1 rg 0 200 595 400 re f"),
}


def edit_first_page(content, edit):
    writer, output = PdfWriter(clone_from=PdfReader(io.BytesIO(content))), io.BytesIO()
    edit(writer.pages[0])
    writer.write(output)
    return output.getvalue()


@pytest.mark.parametrize("name", PDF_EDITS)
def test_hidden_pdf_text_fails(name, tmp_path):
    content = (FORMAT_1 / "plans" / "all-rows.pdf").read_bytes()
    assert verify_content(tmp_path, edit_first_page(content, lambda page: append_operators(page, b"", b""))).verified
    assert verify_content(tmp_path, edit_first_page(content, PDF_EDITS[name])).status == "failed"


@pytest.mark.parametrize("box", [(350, 60, 550, 110), (200, 600, 400, 660)], ids=["blank area", "over text"])
def test_translucent_visible_signature_verifies(box, tmp_path):
    content = make_visibly_signed_pdf((FORMAT_1 / "plans" / "all-rows.pdf").read_bytes(), tmp_path, box)
    report = verify_content(tmp_path, content, trust=[tmp_path / "visible-root.pem"])
    assert report.verified, report.checks[-1]


def test_signature_is_not_checked_without_sign_extra(monkeypatch):
    monkeypatch.setattr("tailcert.verification.verifier.find_spec", lambda name: None)
    report = api.verify(FORMAT_1 / "plans" / "control-test.signed.pdf")
    assert (report.status, report.checks[-1].status) == ("verified", "not-checked")


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("results/*.json")), ids=lambda path: path.stem)
def test_forged_format_1_verdict_is_never_verified(path, tmp_path):
    fields = json.loads(path.read_text("utf-8"))
    opposite = {"met": "not-met", "within": "crossed", "crossed": "within"}.get(fields["outcome"]["verdict"], "met")
    if fields["outcome"]["verdict"] == "estimated":
        forged = replace_field(fields, ("outcome", "estimate"), "0.123")
    else:
        forged = replace_field(fields, ("outcome", "verdict"), opposite)
    text = recompute_digests(forged, api.verify(path).certificate)
    assert verify_content(tmp_path, text).status != "verified"
    if path.with_suffix(".csv").exists():
        assert verify_content(tmp_path, text, data=path.with_suffix(".csv")).status == "failed"


def test_outcome_that_needs_data_is_incomplete(capsys):
    result, data = (str(FORMAT_1 / "results" / f"monetary-unit-sample.{suffix}") for suffix in ("pdf", "csv"))
    assert main(["verify", result, "--json"]) == 1
    output = json.loads(capsys.readouterr().out)
    assert (output["status"], output["verified"]) == ("incomplete", False)
    assert main(["verify", result, "--data", data, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["status"] == "verified"


@pytest.mark.parametrize("status", ["checked", "proved"])
def test_result_cannot_hide_declared_assumption(status, tmp_path):
    result = api.evaluate(api.parse(CONTROL_TEST), {"deviation": [0] * 93})
    fields = json.loads(result.record.to_json())
    index = [entry["key"] for entry in fields["outcome"]["assumptions"]].index("sampling")
    forged = replace_field(fields, ("outcome", "assumptions", index, "status"), status)
    assert verify_content(tmp_path, recompute_digests(forged, result)).status == "failed"


@pytest.mark.parametrize("field", ["text", "key"])
def test_result_cannot_reword_or_drop_checked_assumption(field, tmp_path):
    result = api.evaluate(api.parse(CONTROL_TEST), {"deviation": [0] * 93})
    fields = json.loads(result.record.to_json())
    index = [entry["status"] for entry in fields["outcome"]["assumptions"]].index("checked")
    forged = replace_field(fields, ("outcome", "assumptions", index, field), "support:other")
    assert verify_content(tmp_path, recompute_digests(forged, result)).status == "failed"
