"""The text of an HTML page as a browser shows it, after its style sheets hide or add text."""

import re
from collections.abc import Iterator
from typing import Any

import cssselect2
import tinycss2
import tinyhtml5

from tailcert.rendering.glyphs import get_glyph_info

_UNPRINTED_TAGS = {"head", "script", "style", "title", "template", "noscript", "defs", "dialog", "details"}
_ZERO = r"(0|0*\.0\d*|1px)[a-z%]*"
_HIDING_DECLARATION = re.compile(
    rf"display:none|(content-)?visibility:(hidden|collapse)|(opacity|font-size|zoom|scale):{_ZERO}"
    r"|(-webkit-text-fill-)?color:transparent|(clip|clip-path|mask|mask-image|filter|transform):(?!none|auto).*"
    r"|(left|right|top|bottom|inset|translate|text-indent|margin[a-z-]*):.*(-\d{2,}r?em|-\d{3}|\d{4}).*"
    rf"|font:0(?![.\d]).*|(max-)?(width|height):{_ZERO}"
)
_GLYPH_REFERENCE = re.compile(r"#g(\d{1,4})")


def extract_visible_text(markup: str) -> str:
    """The cascade is ignored: a rule that hides an element in any medium counts as hiding it."""
    root = cssselect2.ElementWrapper.from_html_root(tinyhtml5.parse(markup))
    matcher = cssselect2.Matcher()
    for style in root.etree_element.iterfind(".//{*}style"):
        _add_rules(matcher, tinycss2.parse_stylesheet(style.text or ""))
    return "".join(_iterate_text(root, matcher))


def _add_rules(matcher: Any, rules: list[Any]) -> None:
    for rule in rules:
        if rule.type == "at-rule" and rule.content and rule.lower_at_keyword not in ("page", "font-face"):
            _add_rules(matcher, tinycss2.parse_rule_list(rule.content))
        elif rule.type == "qualified-rule" and any(effect := _parse_effect(rule.content)):
            try:
                selectors = cssselect2.compile_selector_list(rule.prelude)
            except cssselect2.SelectorError:
                # A browser may match anything with it, unless it is a vendor's pseudo-element.
                is_vendor_specific = "::-" in tinycss2.serialize(rule.prelude)
                selectors = [] if is_vendor_specific else cssselect2.compile_selector_list("*")
            for selector in selectors:
                matcher.add_selector(selector, effect)


def _parse_effect(declarations: Any) -> tuple[bool, str]:
    """Return whether `declarations` hide their element, and the text that they generate."""
    is_hidden, content = False, ""
    for declaration in tinycss2.parse_blocks_contents(declarations):
        if declaration.type == "declaration":
            value = "".join(tinycss2.serialize(declaration.value).lower().split())
            is_hidden |= bool(_HIDING_DECLARATION.fullmatch(f"{declaration.lower_name}:{value}"))
            if declaration.lower_name == "content":
                content = "".join(token.value for token in declaration.value if token.type == "string")
    return is_hidden, content


def _iterate_text(element: Any, matcher: Any) -> Iterator[str]:
    node = element.etree_element
    effects = [(pseudo, effect) for _, _, pseudo, effect in matcher.match(element)]
    if "style" in node.attrib:
        effects.append((None, _parse_effect(node.get("style"))))
    if (
        element.local_name in _UNPRINTED_TAGS
        or "hidden" in node.attrib
        or any(is_hidden for pseudo, (is_hidden, _) in effects if pseudo is None)
    ):
        return
    if element.local_name == "svg" and "formula" in element.classes:
        # The reader sees the glyphs, not the transparent text that is there for copying.
        references = (_GLYPH_REFERENCE.fullmatch(use.get("href", "")) for use in node.iterfind(".//{*}use"))
        yield from (get_glyph_info(int(match[1])).character if match else "?" for match in references)
        return
    yield from (content for pseudo, (_, content) in effects if pseudo == "before")
    yield node.text or ""
    children = element.iter_children()
    for child in node:
        if isinstance(child.tag, str):  # otherwise a comment
            yield from _iterate_text(next(children), matcher)
        yield child.tail or ""
    yield from (content for pseudo, (_, content) in effects if pseudo == "after")
