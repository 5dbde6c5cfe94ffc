"""Reading an HTML certificate."""

from html.parser import HTMLParser

from tailcert.verification.document import Document, normalize_text

_UNPRINTED_TAGS = ("script", "style", "title")
_RECORD_ELEMENT = ("tailcert-record", "application/json")
_CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"


def read_html(markup: str) -> Document:
    # Imported here because a PDF or a JSON record needs no HTML parser.
    from tailcert.verification.html_visibility import extract_visible_text

    reader = HtmlReader(markup)
    if len(reader.records) != 1:
        raise ValueError(f"it embeds {'several records' if reader.records else 'no record'}")
    if not reader.is_complete:
        raise ValueError("it is truncated")
    obstruction = "a script or a linked file can change the page" if reader.has_active_content else ""
    text = normalize_text(extract_visible_text(markup))
    return Document(reader.records[0], (text,), markup, obstruction=obstruction)


class HtmlReader(HTMLParser):
    """Collects the embedded records, the styles and scripts, the table headers, and the text by sections."""

    def __init__(self, markup: str) -> None:
        super().__init__()
        self.records: list[str] = []
        self.code = ""
        self.table_headers: list[str] = []
        self.is_complete = self.has_active_content = self._has_content_policy = self._is_in_body = False
        self._fragments: list[list[str]] = [[]]
        self._open_tag: str | None = None
        self.feed(markup)
        self.close()
        self.sections = [text for parts in self._fragments if (text := normalize_text("".join(parts)))]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(reversed(attrs))  # a browser keeps the first of two values
        if tag == "script" and (attributes.get("id"), attributes.get("type")) == _RECORD_ELEMENT:
            self._open_tag = "record"
            self.records.append("")
            return
        self._is_in_body |= tag == "body"
        if tag == "meta" and not self._is_in_body and attributes.get("content") == _CONTENT_POLICY:
            self._has_content_policy |= attributes.get("http-equiv") == "Content-Security-Policy"
        if tag in ("script", "link", "iframe") or any(name.startswith("on") for name in attributes):
            self.has_active_content |= not self._has_content_policy
        if tag in _UNPRINTED_TAGS:
            self._open_tag = tag
        elif tag == "thead":
            self._open_tag = tag
            self.table_headers.append("")
        elif tag == "h2":
            self._fragments.append([])

    def handle_endtag(self, tag: str) -> None:
        if tag in (*_UNPRINTED_TAGS, "thead"):
            self._open_tag = None
        elif tag == "ul":
            self._fragments.append([])
        self.is_complete |= tag == "html"

    def handle_data(self, data: str) -> None:
        if self._open_tag == "record":
            self.records[-1] += data
        elif self._open_tag in ("script", "style"):
            self.code += data
        elif self._open_tag == "thead":
            self.table_headers[-1] += normalize_text(data)
        if self._open_tag in (None, "thead"):
            self._fragments[-1].append(data)
