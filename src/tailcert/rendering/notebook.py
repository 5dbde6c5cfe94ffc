"""Page one of a certificate as an HTML fragment whose styles and IDs cannot affect the host page."""

import re
from collections.abc import Iterator
from secrets import token_hex
from typing import Any

import tinycss2

from tailcert.certificate.issue import Certificate
from tailcert.rendering.renderer import Renderer

_ROOT_SELECTOR = re.compile(r"^(html|body)\b")
_FONT_SIZE_PIXELS = 15


def render_notebook_html(certificate: Certificate) -> str:
    page, scope = Renderer().render_html(certificate), f"tailcert-{token_hex(6)}"
    first_page = re.findall(r'<section class="first.*?</section>', page, re.DOTALL)[0]
    glyph_ids = set(re.findall(r'<use href="#(g\d+)"', first_page))
    glyphs = "".join(match[0] for match in re.finditer(r'<path id="(g\d+)"[^>]*>', page) if match[1] in glyph_ids)
    body = f'{first_page}<svg class="glyphs" aria-hidden="true"><defs>{glyphs}</defs></svg>'
    body = re.sub(r'<(?:use href="#|path id=")', rf"\g<0>{scope}-", body)
    rules = tinycss2.parse_stylesheet("".join(re.findall(r"<style>(.*?)</style>", page, re.DOTALL)))
    # `rem` would refer to the host page's font size.
    style = re.sub(
        r"(\d*\.?\d+)rem\b",
        lambda match: f"{float(match[1]) * _FONT_SIZE_PIXELS:g}px",
        "".join(_scope_rules(rules, f"#{scope}")),
    )
    reset = f"#{scope} :where(:not(svg, svg *)){{all:revert}}"
    frame = f"#{scope}{{font-size:{_FONT_SIZE_PIXELS}px;background:#fff;margin:0;padding:16px 24px;position:relative}}"
    # The classes stop MathJax from typesetting the text between a user's dollar signs.
    return f'<div id="{scope}" class="tex2jax_ignore mathjax_ignore"><style>{reset}{style}{frame}</style>{body}</div>'


def _scope_rules(rules: list[Any], scope: str) -> Iterator[str]:
    """Restrict `rules` to the element `scope`, and omit the global ones: `@page` and `@font-face`."""
    for rule in rules:
        if rule.type == "qualified-rule":
            selectors = map(str.strip, re.split(r",(?![^()]*\))", tinycss2.serialize(rule.prelude)))
            scoped = (
                _ROOT_SELECTOR.sub(scope, selector) if _ROOT_SELECTOR.match(selector) else f"{scope} {selector}"
                for selector in selectors
            )
            yield f"{','.join(scoped)}{{{tinycss2.serialize(rule.content)}}}"
        elif rule.type == "at-rule" and rule.lower_at_keyword == "media":
            content = "".join(_scope_rules(tinycss2.parse_rule_list(rule.content), scope))
            yield f"@media{tinycss2.serialize(rule.prelude)}{{{content}}}"
