"""Typing errors that YAML reports obscurely or parses as something else."""

import re

from tailcert.errors import Problem
from tailcert.spec.field_errors import FieldError, find_lookalike_error
from tailcert.spec.source_positions import Position, SourceMap

MAX_PROBLEMS = 50
# Control characters, invisible line separators, surrogates and bidirectional controls.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")
_TAB_INDENT = re.compile(r"^[ -]*(\t)\s*[^\s#]")
_UNICODE_SPACE = re.compile(r"^[ -]*(?:\w+:)?([^\S \t]|\u200b)")
_FULL_WIDTH_COLON = re.compile(r"^[ -]*\w+ ?(：)")
_COLON_WITHOUT_SPACE = re.compile(r"^[ -]*[^\W\d]\w*(:)(?!//)[!-~]")


def find_unprintable_error(text: str) -> FieldError | None:
    match = _UNPRINTABLE.search(text)
    if match is None:
        return None
    message = f"The invisible character U+{ord(match[0]):04X} is not allowed in a spec."
    remedy = "Delete it. If there are many, save the file as UTF-8 text."
    return FieldError("syntax", message, remedy, match.start())


def build_whitespace_error(char: str, offset: int | None = None) -> FieldError:
    message = f"U+{ord(char):04X} looks like a space, but YAML reads it as a letter."
    return FieldError("syntax", message, "Replace it with an ordinary space.", offset)


def build_colon_error(offset: int) -> FieldError:
    return FieldError("syntax", "There is no space after this colon.", "Write `key: value`.", offset)


def find_line_error(line: str) -> FieldError | None:
    """Return the error that prevents `line` from parsing as `key: value`, if any."""
    if line.startswith("```"):
        return FieldError("syntax", "This is a Markdown code fence, not YAML.", "Delete the line.")
    if match := _TAB_INDENT.match(line):
        message = "YAML does not allow tabs for indentation."
        return FieldError("syntax", message, "Indent with spaces.", match.start(1))
    if match := _UNICODE_SPACE.match(line):
        return build_whitespace_error(match[1], match.start(1))
    if _FULL_WIDTH_COLON.match(line):
        return find_lookalike_error(line)
    if match := _COLON_WITHOUT_SPACE.match(line):
        return build_colon_error(match.start(1))
    return None


def find_input_errors(source_map: SourceMap) -> list[Problem]:
    """Return the typing errors in the lines of `source_map`, skipping block scalars."""
    text_indent: int | None = None
    problems: list[Problem] = []
    for line_index, line in enumerate(source_map.lines):
        indent = len(line) - len(line.lstrip(" "))
        if not line.strip(" \t") or (text_indent is not None and indent > text_indent):
            continue
        text_indent = indent if line.rstrip().rstrip("+-").endswith((": |", ": >")) else None
        if len(problems) < MAX_PROBLEMS and (error := find_line_error(line)):
            problems.append(source_map.build_problem(Position(line_index, 0), error))
    return problems
