"""The YAML loader for PyYAML builds without libyaml."""
# mypy: allow-untyped-calls

import yaml


class PythonLoader(yaml.BaseLoader):
    """Accepts tabs as separators and rejects out-of-range escapes, as libyaml does."""

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        while self.peek() == "\t" and (self.flow_level or not self.allow_simple_key):
            self.forward()
            super().scan_to_next_token()

    def scan_plain_spaces(self, indent: int, start_mark: yaml.Mark) -> list[str] | None:
        whitespace = []
        while self.peek() in " \t":
            whitespace.append(self.peek())
            self.forward()
        return super().scan_plain_spaces(indent, start_mark) if self.peek() == "\n" else whitespace

    def scan_flow_scalar(self, style: str) -> yaml.ScalarToken:
        start_mark = self.get_mark()
        try:
            return super().scan_flow_scalar(style)
        except (ValueError, OverflowError):
            raise yaml.MarkedYAMLError(None, start_mark, "invalid Unicode escape", start_mark) from None
