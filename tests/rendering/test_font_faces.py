import base64
import io
import re
import shutil

import pytest
from fontTools.ttLib import TTFont
from pypdf import PdfReader

from tailcert.errors import Refusal
from tailcert.rendering import fonts
from tailcert.rendering.renderer import Renderer
from tests.rendering.helpers import SUM_SPEC, solve_text

FONT_PATH = fonts.SANS.with_name("SourceSansPro-Black.ttf")


@pytest.mark.parametrize("source_kind", ["file", "woff data URL"])
def test_font_face_applies_to_html_and_pdf(source_kind, tmp_path):
    url = "my%20brand.ttf?v=1"
    if source_kind == "file":
        shutil.copy(FONT_PATH, tmp_path / "my brand.ttf")
    else:
        font, output = TTFont(FONT_PATH), io.BytesIO()
        font.flavor = "woff"
        font.save(output)
        url = f"data:font/woff;base64,{base64.b64encode(output.getvalue()).decode()}"
    (tmp_path / "style.css").write_text(
        f'@font-face {{ font-family: Brand; font-display: swap; src: local(Brand), url("{url}") }}'
        "h1 { font-family: Brand }"
    )
    renderer, certificate = Renderer(tmp_path), solve_text(SUM_SPEC)
    encoded_font = re.search(r"font-family: Brand;[^{}]*base64,([^)]*)", renderer.render_html(certificate))[1]
    assert TTFont(io.BytesIO(base64.b64decode(encoded_font)))["OS/2"].usWeightClass == 900
    page_fonts = PdfReader(io.BytesIO(renderer.render_pdf(certificate))).pages[0]["/Resources"]["/Font"]
    assert any("Brand" in font.get_object()["/BaseFont"] for font in page_fonts.values())


@pytest.mark.parametrize(
    "css",
    [
        *(
            f"@font-face {{ font-family: Brand; src: {source} }}"
            for source in ("url(absent.ttf)", "url(style.css)", "url(../outside.ttf)", "local(Arial)", "url(data:,x)")
        ),
        "@font-face { src: url(brand.ttf) }",
        "@media print { @font-face { font-family: Brand; src: url(brand.ttf) } }",
        '@import "fonts.css";',
    ],
)
def test_unusable_font_face_is_refused(css, tmp_path):
    (tmp_path / "house").mkdir()
    shutil.copy(FONT_PATH, tmp_path / "outside.ttf")
    shutil.copy(FONT_PATH, tmp_path / "house" / "brand.ttf")
    (tmp_path / "house" / "style.css").write_text(css)
    with pytest.raises(Refusal):
        Renderer(tmp_path / "house")


def test_font_face_in_template_is_checked(tmp_path):
    (tmp_path / "index.html.j2").write_text("<style>@font-face { font-family: Brand; src: url(absent.ttf) }</style>")
    with pytest.raises(Refusal, match=r"absent\.ttf"):
        Renderer(tmp_path).render_index([])
