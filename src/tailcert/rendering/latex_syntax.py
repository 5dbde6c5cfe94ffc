"""The notation of derivation templates: `$...$` and `$$...$$` are LaTeX, and `<<x>>` inserts a number."""

import re
from itertools import pairwise
from typing import Any

from jinja2 import Undefined
from jinja2.ext import Extension
from markupsafe import Markup

from tailcert.numerics.numerals import format_latex
from tailcert.rendering.typesetting import build_placeholder

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_FORMULA = r"(?P<fence>\$\$?)(?P<latex>[^$]+)(?P=fence)"
_TAG = rf"(?P<tag>\{{\{{(?:{_STRING}|[^\"'])*?\}}\}}|\{{%(?:{_STRING}|[^\"'])*?%\}})"
_TOKEN = re.compile(rf"\{{#.*?#\}}|{_TAG}|{_FORMULA}", re.DOTALL)


class LatexExtension(Extension):
    """Rewrites each formula as a call of the global `formula` before Jinja parses the template."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return _TOKEN.sub(_rewrite_token, source) if (name or "").startswith("derivations/") else source


def build_formula(display: bool, pieces: list[str], values: list[Any]) -> Markup:
    for value in values:
        if isinstance(value, Undefined):
            value._fail_with_undefined_error()
    filled = (format_latex(value, *pair) + pair[1] for value, pair in zip(values, pairwise(pieces), strict=True))
    return build_placeholder(pieces[0] + "".join(filled), display)


def _rewrite_token(token: re.Match[str]) -> str:
    if token["tag"]:
        return re.sub(_STRING, _rewrite_string, token["tag"], flags=re.DOTALL)
    return f"{{{{ {_build_call(token)} }}}}" if token["latex"] else token[0]


def _rewrite_string(literal: re.Match[str]) -> str:
    quote = literal[0][0]
    joined, count = re.subn(_FORMULA, lambda match: f"{quote} + {_build_call(match)} + {quote}", literal[0])
    return f"({joined})" if count else joined


def _build_call(match: re.Match[str]) -> str:
    parts = re.split(r"<<(.+?)>>", match["latex"].replace("\n", " "))
    values = ", ".join(f"({expression})" for expression in parts[1::2])
    # The line breaks are kept, so that errors report the correct line.
    newlines = "\n" * match["latex"].count("\n")
    return f"formula({match['fence'] == '$$'}, {parts[::2]!r}, [{values}]{newlines})"
