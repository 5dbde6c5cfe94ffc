"""The normative sections of a page, which the templates mark with comments."""

import re
from dataclasses import dataclass
from typing import Literal, cast

from tailcert.certificate.issue import Certificate
from tailcert.rendering.context import build_normative_context
from tailcert.rendering.environment import get_default_environment

# What it means if a house style does not print a section:
# `fixed`: the certificate fails. `essential`: it is incomplete. `optional`: that is reported.
# `decorative`: nothing. Format 1 allowed such omissions; later formats have only the first and last levels.
Level = Literal["fixed", "essential", "optional", "decorative"]

_SECTION = re.compile(r"<!--normative (\w+) (.+?)-->.*?<!--/normative-->", re.DOTALL)


@dataclass(frozen=True)
class NormativeSection:
    name: str
    level: Level
    markup: str


def render_normative_sections(certificate: Certificate) -> list[NormativeSection]:
    """Return the sections of `certificate` in its format's wording, with formulas as placeholders."""
    template = get_default_environment().get_template("normative.html.j2")
    page = template.render(build_normative_context(certificate))
    return [NormativeSection(match[2], cast(Level, match[1]), match[0]) for match in _SECTION.finditer(page)]


def append_missing_sections(page: str, certificate: Certificate) -> str:
    """Return `page` with the normative sections of `certificate` that a house style left out."""
    rendered_names = {match[2] for match in _SECTION.finditer(page)}
    missing = "".join(
        section.markup
        for section in render_normative_sections(certificate)
        if section.level != "decorative" and section.name not in rendered_names
    )
    body, closing_tag, rest = page.rpartition("</body>")
    return body + missing + closing_tag + rest if closing_tag else page + missing
