"""The `@font-face` rules of a house style, with their fonts loaded."""

import base64
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

import uharfbuzz as harfbuzz

from tailcert.rendering.fonts import subset_font


class FontFaceError(Exception):
    """A rule cannot be applied. The message completes a sentence whose subject is the style sheet."""


@dataclass(frozen=True)
class FontFace:
    descriptors: str  # all but `src`
    content: bytes  # TrueType or OpenType

    def load_face(self) -> harfbuzz.Face:
        return harfbuzz.Face(harfbuzz.Blob(self.content))

    def build_rule(self, text: str | None = None) -> str:
        """Return the rule with its font as a data URL, subset to any `text`."""
        content = self.content if text is None else subset_font(self.load_face(), text={*text, *string.printable})
        return f"@font-face{{{self.descriptors}src:url(data:font/ttf;base64,{base64.b64encode(content).decode()})}}"


def extract_font_faces(css: str, read_file: Callable[[str], bytes | None]) -> tuple[str, list[FontFace]]:
    """Return `css` without its `@font-face` rules, and their fonts. `read_file` takes a relative path."""
    if "@" not in css:
        return css, []
    import tinycss2

    other_rules, faces = [], []
    for rule in tinycss2.parse_stylesheet(css):
        keyword = getattr(rule, "lower_at_keyword", "")
        if keyword == "import":
            raise FontFaceError("has an `@import` rule, but a certificate loads no other file")
        if keyword == "font-face":
            faces.append(_load_font_face(tinycss2.parse_blocks_contents(rule.content or []), read_file))
        elif rule.type == "error":
            if faces or "@font-face" in css.lower():
                raise FontFaceError(f"has a syntax error on line {rule.source_line}")
        elif _contains_font_face([*getattr(rule, "prelude", ()), *(getattr(rule, "content", None) or ())]):
            raise FontFaceError(f"has an `@font-face` rule inside the rule on line {rule.source_line}")
        else:
            other_rules.append(rule)
    return tinycss2.serialize(other_rules) if faces else css, faces


def _contains_font_face(tokens: list[Any]) -> bool:
    return any(
        (token.type == "at-keyword" and token.lower_value == "font-face")
        or _contains_font_face(getattr(token, "content", []))
        for token in tokens
    )


def _load_font_face(nodes: list[Any], read_file: Callable[[str], bytes | None]) -> FontFace:
    declarations = {node.lower_name: node for node in nodes if node.type == "declaration"}
    if not {"font-family", "src"} <= declarations.keys() or any(node.type == "error" for node in nodes):
        raise FontFaceError("has an `@font-face` rule that is malformed, or lacks `font-family` or `src`")
    urls = list(_iterate_urls(declarations.pop("src").value))
    descriptors = "".join(f"{node.serialize()};" for node in declarations.values()).replace("</", r"<\/")
    for url in urls:  # the sources are alternatives, in order of preference
        if content := _decode_font(_read_url(url, read_file)):
            return FontFace(descriptors, content)
    sources = ", ".join(url[:60] for url in urls) or "only `local()`"
    raise FontFaceError(f"has an `@font-face` rule with no readable font in the directory or a data URL: {sources}")


def _iterate_urls(tokens: list[Any]) -> Iterator[str]:
    for token in tokens:
        if token.type == "url":
            yield token.value
        elif token.type == "function" and token.lower_name == "url":
            yield from (argument.value for argument in token.arguments if argument.type == "string")


def _read_url(url: str, read_file: Callable[[str], bytes | None]) -> bytes:
    try:
        if url.lower().startswith("data:"):
            header, _, data = url.partition(",")
            return base64.b64decode(unquote(data)) if header.lower().endswith(";base64") else unquote_to_bytes(data)
        return read_file(unquote(url.partition("#")[0].partition("?")[0])) or b""
    except ValueError:  # invalid Base64, or a null character in the path
        return b""


def _decode_font(content: bytes) -> bytes | None:
    """Return `content` as TrueType or OpenType, or None if it is not a font."""
    if content.startswith(b"wOF"):
        from fontTools.ttLib import TTFont

        try:
            font, output = TTFont(BytesIO(content), recalcTimestamp=False), BytesIO()
            font.flavor = None
            font.save(output)
        except Exception:  # fontTools raises arbitrary exception types for a corrupt file
            return None
        content = output.getvalue()
    return content if content and harfbuzz.Face(harfbuzz.Blob(content)).unicodes else None
