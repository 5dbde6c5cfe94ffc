"""A house style: a directory of templates, styles, fonts and a logo. Nothing outside it is read."""

import base64
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from jinja2 import BaseLoader, Environment, TemplateError, TemplateNotFound

from tailcert.errors import Problem, Refusal
from tailcert.rendering.font_faces import FontFace, FontFaceError, extract_font_faces
from tailcert.rendering.fonts import load_face

_LOGO_TYPES = {"logo.svg": "image/svg+xml", "logo.png": "image/png", "logo.jpg": "image/jpeg"}
_PAGE_TEMPLATES = ("certificate.html.j2", "certificate.md.j2", "index.html.j2")
_STYLE_ELEMENT = re.compile(r"(<style\b[^>]*>)(.*?)(?=</style)", re.DOTALL | re.IGNORECASE)
_MAX_FILE_BYTES = 30_000_000
# What an expression in a template can raise, or WeasyPrint on an unsupported layout.
_TEMPLATE_ERRORS = (
    TemplateError,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


class HouseStyle(BaseLoader):
    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        file_names = (*_PAGE_TEMPLATES, "style.css", *_LOGO_TYPES, "fonts")
        if not any((self.directory / name).exists() for name in file_names):
            cause = "holds no house style" if directory.is_dir() else "is not a directory"
            remedy = f"Give a directory with any of: {', '.join(file_names)}."
            raise Refusal(Problem("invalid", f"{directory} {cause}.", remedy))
        self.style, self._font_faces = self._extract_font_faces(self._read_text("style.css") or "", "style.css")
        self.logo = next(filter(None, map(self._read_data_url, _LOGO_TYPES)), "")
        self.fonts = tuple(map(self._validate_font, sorted(self.directory.glob("fonts/*.[oOtT][tT][fF]"))))

    def get_source(self, environment: Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        source = self._read_text(template)
        if source is None:
            raise TemplateNotFound(template)
        return source, str(self.directory / template), lambda: True

    def collect_font_faces(self, page: str) -> tuple[str, tuple[FontFace, ...]]:
        """Return `page` without `@font-face` rules, and the fonts of those rules and of `style.css`."""
        faces = list(self._font_faces)

        def strip_rules(element: re.Match[str]) -> str:
            css, element_faces = self._extract_font_faces(element[2], "a template's <style>")
            faces.extend(element_faces)
            return element[1] + css

        return _STYLE_ELEMENT.sub(strip_rules, page), tuple(dict.fromkeys(faces))

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except _TEMPLATE_ERRORS as error:
            # Jinja puts the lines of templates into the traceback.
            stack = traceback.extract_tb(error.__traceback__)
            frames = [frame for frame in stack if Path(frame.filename).is_relative_to(self.directory)]
            file, line = (frames[-1].filename, frames[-1].lineno) if frames else (str(self.directory), None)
            cause, remedy = str(error).rstrip("."), "Correct the template."
            if isinstance(error, TemplateNotFound):
                cause = f"there is no template {error.name}"
            elif isinstance(error, RecursionError):
                cause, remedy = "a template is recursive", 'To extend a packaged one, write "tailcert/NAME".'
            problem = Problem("invalid", f"In the house style: {cause}.", remedy, (), file, line)
            raise Refusal(problem) from error

    def _extract_font_faces(self, css: str, name: str) -> tuple[str, list[FontFace]]:
        try:
            return extract_font_faces(css, self._read_bytes)
        except FontFaceError as error:
            remedy = 'Write top-level rules, as in `@font-face { font-family: Brand; src: url("fonts/brand.ttf") }`.'
            raise self._build_refusal(name, str(error), remedy) from None

    def _read_bytes(self, name: str | Path) -> bytes | None:
        path = self.directory / name
        try:
            if not path.resolve().is_relative_to(self.directory):
                raise self._build_refusal(name, "resolves outside the directory", "Replace it with a copy.")
            if not path.is_file():
                return None
            if path.stat().st_size > _MAX_FILE_BYTES:
                raise self._build_refusal(name, f"is over {_MAX_FILE_BYTES:,} bytes", "Use a smaller file.")
            return path.read_bytes()
        except OSError as error:
            raise self._build_refusal(name, f"cannot be read: {error.strerror}", "") from error

    def _read_text(self, name: str) -> str | None:
        content = self._read_bytes(name)
        try:
            return None if content is None else content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise self._build_refusal(name, "is not UTF-8 text", "Save it as UTF-8.") from error

    def _read_data_url(self, name: str) -> str | None:
        content = self._read_bytes(name)
        return None if content is None else f"data:{_LOGO_TYPES[name]};base64,{base64.b64encode(content).decode()}"

    def _validate_font(self, path: Path) -> Path:
        if not self._read_bytes(path) or not load_face(path).glyph_count:
            raise self._build_refusal(path.name, "is not a font", "Use a TrueType or OpenType file.")
        return path

    def _build_refusal(self, name: str | Path, cause: str, remedy: str) -> Refusal:
        message = f"In the house style: {name} {cause}."
        return Refusal(Problem("invalid", message, remedy, file=str(self.directory)))
