import io
import shutil

import pytest
from PIL import Image
from pypdf import PdfReader

from tailcert.errors import Refusal
from tailcert.rendering import fonts
from tailcert.rendering.renderer import Renderer
from tests.rendering.helpers import SUM_SPEC, ParsedPage, extract_page_texts, solve_text

EXTENDS = '{% extends "tailcert/certificate.html.j2" %}\n'


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "secret.txt").write_text("outside the directory")
    (tmp_path / "house").mkdir()
    return tmp_path / "house"


def build_renderer(directory, source):
    (directory / "certificate.html.j2").write_text(f"{EXTENDS}{{% block closing %}}{source}{{% endblock %}}")
    return Renderer(directory)


def test_house_style_applies_to_html_and_pdf(directory):
    Image.new("RGB", (60, 20), "navy").save(directory / "logo.png")
    (directory / "style.css").write_text('h1 { font-family: "Source Sans Pro"; font-weight: 900 }')
    (directory / "fonts").mkdir()
    shutil.copy(fonts.SANS.with_name("SourceSansPro-Black.ttf"), directory / "fonts")
    renderer = build_renderer(directory, "<p>Fees of $5 and $6 for {{ title }}</p>")
    page, pdf = renderer.render_html(solve_text(SUM_SPEC)), renderer.render_pdf(solve_text(SUM_SPEC))
    assert "Fees of $5 and $6 for sample" in ParsedPage(page).text
    assert "Fees of $5 and $6 for sample" in extract_page_texts(pdf)[-1]
    assert ParsedPage(page).find_all("img")[0]["src"].startswith("data:image/png;base64,")
    first_page = PdfReader(io.BytesIO(pdf)).pages[0]
    assert first_page.images[0].image.size == (60, 20)
    assert "font-weight:900" in page
    assert any("Heavy" in font.get_object()["/BaseFont"] for font in first_page["/Resources"]["/Font"].values())
    assert "Fees" not in Renderer().render_html(solve_text(SUM_SPEC))


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("{{ absent }}", "'absent' is undefined"),
        ("{% if %}", "Expected an expression"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ title.__class__.__mro__ }}", "unsafe"),
        ("{{ record.parse_file('secret.txt') }}", "unsafe"),
        ("{% include '../secret.txt' %}", "outside the directory"),
        ("{% include 'absent.html' %}", "no template absent.html"),
    ],
)
def test_template_error_is_refused_with_line_number(directory, source, expected_message):
    with pytest.raises(Refusal, match=expected_message) as caught:
        build_renderer(directory, source).render_html(solve_text(SUM_SPEC))
    assert "outside" in expected_message or caught.value.problems[0].line == 2


def test_invalid_latex_is_refused(directory):
    with pytest.raises(Refusal, match="double superscript"):
        build_renderer(directory, "{{ 'a^b^c'|math }}").render_html(solve_text(SUM_SPEC))


def test_symlink_outside_directory_is_refused(directory):
    (directory / "style.css").symlink_to(directory.parent / "secret.txt")
    with pytest.raises(Refusal, match="outside the directory"):
        Renderer(directory)


def test_pdf_refuses_file_url(directory):
    image_path = directory.parent / "picture.png"
    Image.new("RGB", (5, 5)).save(image_path)
    with pytest.raises(Refusal, match="picture"):
        build_renderer(directory, f'<img src="{image_path.as_uri()}" alt="Picture">').render_pdf(solve_text(SUM_SPEC))


@pytest.mark.parametrize(
    ("name", "content"),
    [("style.css", "h1 { colour: red }"), ("style.css", 'h1::after { content: "ก" }'), ("logo.png", "no picture")],
)
def test_weasyprint_warning_is_refused_on_every_render(directory, name, content):
    (directory / name).write_text(content)
    for _ in range(2):
        with pytest.raises(Refusal, match="No PDF is written"):
            Renderer(directory).render_pdf(solve_text(SUM_SPEC))


def test_page_without_record_is_refused(directory):
    (directory / "certificate.html.j2").write_text("<h1>{{ title }}</h1>")
    with pytest.raises(Refusal, match="tailcert-record"):
        Renderer(directory).render_html(solve_text(SUM_SPEC))


def test_self_extending_template_error_names_packaged_template(directory):
    (directory / "certificate.html.j2").write_text('{% extends "certificate.html.j2" %}')
    with pytest.raises(Refusal, match="tailcert/NAME"):
        Renderer(directory).render_html(solve_text(SUM_SPEC))


def test_directory_without_style_files_is_refused(directory):
    with pytest.raises(Refusal, match="holds no house style"):
        Renderer(directory)
