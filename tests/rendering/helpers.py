"""Test certificates, and parsers for their HTML and PDF."""

import io
from dataclasses import replace
from functools import cache
from html.parser import HTMLParser

from pypdf import PdfReader

from tailcert import api

SUM_SPEC = """\
increments: {range: [-1, 1]}
horizon: 100
delta: 0.05
side: upper
"""
AUDIT_SPEC = """\
variables: {deviation: {values: [0, 1]}}
mean: deviation
sampling: iid
claim: {below: 5%}
expected: 1%
confidence: 95%
"""
MARKUP = '<script>alert(1)</script><img src="x.png"> {{ 7*7 }} $x^2$ <tex-inline>y</tex-inline> </head>'


@cache
def solve_text(text):
    return api.solve(api.parse(text, "sample"))


def solve_with_title(title, text=SUM_SPEC):
    quoted = title.replace("'", "''")
    return solve_text(f"title: '{quoted}'\n{text}")


def replace_record_fields(certificate, **changes):
    return replace(certificate, record=certificate.record.model_copy(update=changes))


def extract_page_texts(pdf):
    return [" ".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(pdf)).pages]


class ParsedPage(HTMLParser):
    """The elements of a page, its visible text, and the text of its script."""

    def __init__(self, page):
        super().__init__()
        self.elements, self.script, self._texts = [], "", []
        self.feed(page)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.script += data
        elif self.cdata_elem != "style":
            self._texts.append(data)

    def find_all(self, tag_name):
        return [attributes for tag, attributes in self.elements if tag == tag_name]
