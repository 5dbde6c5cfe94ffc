"""Parse YAML into nested dicts, lists and strings, recording source positions.

No scalar is given a type here: YAML would read `no` as false, `010` as 8 and `1e-400` as zero.
"""

import re
import unicodedata
from typing import NamedTuple, NoReturn

import yaml

from tailcert.errors import KeyPath, Problem, Refusal
from tailcert.spec.comments import find_truncation_warning
from tailcert.spec.field_errors import (
    FieldError,
    find_comma_error,
    find_lookalike_error,
    has_comma_in_number,
    quote_text,
)
from tailcert.spec.input_errors import (
    MAX_PROBLEMS,
    build_colon_error,
    build_whitespace_error,
    find_input_errors,
    find_line_error,
    find_unprintable_error,
)
from tailcert.spec.source_positions import Position, SourceMap
from tailcert.spec.yaml_loader import PythonLoader

MAX_CHARACTERS = 1_000_000
MAX_VALUES = 50_000
MAX_NESTING = 20
_CHUNK = re.compile(r"\S{1,100}")
_QUOTING_REMEDY = "Put the whole value in quotes."


class _AnchorTarget(NamedTuple):
    value: object
    value_count: int
    character_count: int


def read_yaml(text: str, source_map: SourceMap) -> tuple[object, list[Problem]]:
    """Return the document in `text` and its recoverable problems. Record positions in `source_map`."""
    reader = _YamlReader(text, source_map)
    try:
        return reader.read_document(), reader.problems
    except yaml.MarkedYAMLError as error:
        raise Refusal(*(find_input_errors(source_map) or [_convert_yaml_error(error, source_map)])) from None


def _convert_yaml_error(error: yaml.MarkedYAMLError, source_map: SourceMap) -> Problem:
    # An unclosed bracket or quote is noticed lines later, so report its opening position.
    lines, opening_mark = source_map.lines, error.context_mark
    opener = opening_mark and lines[min(opening_mark.line, len(lines) - 1)][opening_mark.column :][:1]
    mark = opening_mark if opener and opener in "[{'\"" else error.problem_mark
    position = Position(mark.line, mark.column) if mark else Position(0, 0)
    if opener and opener in "[{":
        # The parser has a depth limit of its own, which it can reach while looking ahead.
        prefix = lines[position.line][: position.column]
        if sum(map(prefix.count, "[{")) - sum(map(prefix.count, "]}")) > MAX_NESTING:
            return source_map.build_problem(position, _build_depth_error())
        if lookalike_error := find_lookalike_error(lines[position.line][position.column :]):
            return source_map.build_problem(position, lookalike_error)
        remedy = "Close this bracket. Inside brackets, put quotes around a value that has `[`, `,` or `: `."
    elif opener and opener in "'\"":
        remedy = "Close this quote. Between double quotes, write a backslash twice."
    else:
        remedy = (
            "Write one `key: value` on each line, with the keys of a block lined up. "
            "Put quotes around text that has `: ` or starts with a symbol."
        )
    return source_map.build_problem(position, FieldError("syntax", f"Invalid YAML: {error.problem}.", remedy))


def _build_depth_error() -> FieldError:
    return FieldError("limit", f"This is nested more than {MAX_NESTING} deep.", "Check the brackets.")


def _get_position(event: yaml.Event) -> Position:
    mark = event.start_mark
    return Position(mark.line, mark.column) if mark else Position(0, 0)


class _YamlReader:
    def __init__(self, text: str, source_map: SourceMap) -> None:
        self.events = yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", PythonLoader))
        self.source_map = source_map
        self.problems: list[Problem] = []
        self.anchors: dict[str | None, _AnchorTarget] = {}
        self.value_count = self.character_count = 0

    def record_error(self, event: yaml.Event, error: FieldError) -> None:
        self.problems.append(self.source_map.build_problem(_get_position(event), error))
        if len(self.problems) >= MAX_PROBLEMS:
            raise Refusal(*self.problems)

    def abort(self, location: yaml.Event | Position, error: FieldError) -> NoReturn:
        position = location if isinstance(location, Position) else _get_position(location)
        raise Refusal(*self.problems, self.source_map.build_problem(position, error))

    def read_document(self) -> object:
        document: object = None
        for event in self.events:
            value = isinstance(event, yaml.DocumentStartEvent) and self.read_node(next(self.events), ())
            if value and document:
                message = "A second YAML document starts here."
                self.abort(event, FieldError("syntax", message, "Keep one spec in each file."))
            document = value or document
        return document

    def charge_size(self, event: yaml.Event, value_count: int, character_count: int) -> None:
        self.value_count += value_count
        self.character_count += character_count
        if self.value_count > MAX_VALUES or self.character_count > MAX_CHARACTERS:
            message = (
                f"With its aliases expanded, the spec has more than {MAX_VALUES:,} keys and values "
                f"or {MAX_CHARACTERS:,} characters."
            )
            self.abort(event, FieldError("limit", message, "Merge equal steps into one block with `steps`."))

    def read_node(self, event: yaml.Event, path: KeyPath, in_flow_collection: bool = False) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self.read_alias(event)
        if len(path) > MAX_NESTING:
            self.abort(event, _build_depth_error())
        if tag := getattr(event, "tag", None):
            message = f"YAML reads {quote_text(tag)} as a tag."
            self.record_error(event, FieldError("syntax", message, f"Remove it. {_QUOTING_REMEDY}"))
        value_count, character_count = self.value_count, self.character_count
        self.charge_size(event, 1, 0)
        value: object
        if isinstance(event, yaml.ScalarEvent):
            value = self.read_scalar(event, in_flow_collection)
            self.check_comment(event, path)
            if value in ("null", "~") and not event.style:
                value = None
            if value:
                self.source_map.values[path] = _get_position(event)
        else:
            is_flow_style = bool(getattr(event, "flow_style", False))
            if is_flow_style:
                self.source_map.values[path] = _get_position(event)
            read_items = self.read_sequence if isinstance(event, yaml.SequenceStartEvent) else self.read_mapping
            value = read_items(event, path, is_flow_style)
        if anchor := getattr(event, "anchor", None):
            sizes = self.value_count - value_count, self.character_count - character_count
            self.anchors[anchor] = _AnchorTarget(value, *sizes)
        return value

    def check_comment(self, event: yaml.ScalarEvent, path: KeyPath) -> None:
        mark, source_map = event.end_mark, self.source_map
        if event.style or not mark or mark.line >= len(source_map.lines) or len(source_map.warnings) >= MAX_PROBLEMS:
            return
        line_remainder = source_map.lines[mark.line][mark.column : mark.column + 200]
        if warning := find_truncation_warning(path, event.value, line_remainder):
            position = Position(mark.line, mark.column + line_remainder.index("#"))
            source_map.warnings.append(source_map.build_problem(position, warning))

    def read_alias(self, event: yaml.AliasEvent) -> object:
        if event.anchor not in self.anchors:
            message = f"YAML reads {quote_text(f'*{event.anchor}')} as an alias of an undefined anchor."
            self.abort(event, FieldError("syntax", message, f"Define the anchor first. {_QUOTING_REMEDY}"))
        target = self.anchors[event.anchor]
        self.charge_size(event, target.value_count, target.character_count)
        return target.value

    def read_scalar(self, event: yaml.ScalarEvent, is_flow_style: bool) -> str:
        text = event.value
        self.charge_size(event, 0, len(text))
        if error := find_unprintable_error(text):
            error.offset = None
            self.record_error(event, error)
        if is_flow_style and not event.style and text.count("(") > text.count(")"):
            message = f"Inside brackets, a comma ends the value, so this reads as {quote_text(text)}."
            self.abort(event, find_lookalike_error(text) or FieldError("syntax", message, _QUOTING_REMEDY))
        # In chunks, because normalising a run of combining marks takes quadratic time.
        return text if text.isascii() else _CHUNK.sub(lambda run: unicodedata.normalize("NFC", run[0]), text)

    def read_sequence(self, start: yaml.Event, path: KeyPath, is_flow_style: bool) -> list[object]:
        items: list[object] = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            self.source_map.keys[(*path, len(items))] = _get_position(event)
            items.append(self.read_node(event, (*path, len(items)), is_flow_style))
        if is_flow_style and all(isinstance(item, str) for item in items):
            self.check_commas(_get_position(start), _get_position(event))
        return items

    def check_commas(self, start: Position, end: Position) -> None:
        for line in range(start.line, end.line + 1):
            start_column = start.column if line == start.line else 0
            source_text = self.source_map.lines[line][start_column : end.column if line == end.line else None]
            if "'" in source_text or '"' in source_text:
                continue
            source_text = source_text.partition("#")[0]
            if has_comma_in_number(source_text) and (error := find_comma_error(source_text, in_list=True)):
                self.abort(Position(line, start_column), error)

    def read_mapping(self, start: yaml.Event, path: KeyPath, is_flow_style: bool) -> dict[str, object]:
        entries: dict[str, object] = {}
        merged: dict[str, object] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self.read_key(event, is_flow_style)
            if key in entries:
                first_line = self.source_map.keys[(*path, key)].line + 1
                message = f"The key {quote_text(key)} is repeated: it is also on line {first_line}."
                self.record_error(event, FieldError("syntax", message, "Keep one of them."))
            self.source_map.keys[(*path, key)] = _get_position(event)
            value = self.read_node(next(self.events), (*path, key), is_flow_style)
            if is_flow_style and value == "":
                self.check_valueless_key(event, key)
            if key == "<<" and isinstance(value, dict):
                merged = value
            entries[key] = value
        if merged:
            del entries["<<"]
        return merged | entries

    def read_key(self, event: yaml.Event, is_flow_style: bool) -> str:
        if not isinstance(event, yaml.ScalarEvent):
            self.abort(event, FieldError("syntax", "A key must be a scalar.", "Write `key: value`."))
        self.charge_size(event, 1, 0)
        key = self.read_scalar(event, is_flow_style)
        if not event.style and key[:1].isspace():
            # The line was meant to be indented, so the enclosing blocks were parsed incorrectly.
            if problems := find_input_errors(self.source_map):
                raise Refusal(*problems)
            self.abort(event, build_whitespace_error(key[0]))
        return key.strip()

    def check_valueless_key(self, event: yaml.Event, key: str) -> None:
        """Diagnose a `key` without a value, as YAML parses `{min:0}` and `{delta: 0,05}`."""
        line, column = _get_position(event)
        start = max(column - 40, 0)
        prefix = self.source_map.lines[line][start:column].rpartition(" ")[2]
        if prefix.endswith(",") and (error := find_comma_error(prefix + key)):
            self.abort(Position(line, column - len(prefix)), error)
        if error := build_colon_error(key.index(":")) if ":" in key else find_line_error(key):
            self.abort(event, error)
