"""Rewrites the OpenDocument cells that the workbook library misreads as text cells."""

import re
from html import escape, unescape

from tailcert.data.formats.number_formats import format_duration, format_percentage
from tailcert.data.tables.sheet import UNCALCULATED

_START_TAG = re.compile(
    rb'<table:table-cell\b(?=[^<]*(?:table:formula|value-type="(?:percentage|time|error)"|string-value=""))'
    rb'((?:\s+[\w:-]+="[^"]*")*+)\s*(/?)>(?=\s*(?:<text:p>([^<]*))?)'
)
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


def rewrite_content(xml: bytes) -> bytes:
    return _START_TAG.sub(_rewrite_start_tag, xml)


def _rewrite_start_tag(tag: re.Match[bytes]) -> bytes:
    attributes = dict(re.findall(r'([\w:-]+)="([^"]*)"', tag[1].decode()))
    value_type, displayed_text = attributes.get("office:value-type"), unescape((tag[3] or b"").decode())
    if attributes.get("calcext:value-type") == "error" or attributes.get("office:string-value") == "":
        text = displayed_text
    elif value_type == "percentage" and "office:value" in attributes:
        text = format_percentage(float(attributes["office:value"]))
    elif duration := _DURATION.fullmatch(attributes.get("office:time-value", "")):
        days, hours, minutes, seconds = (float(field or 0) for field in duration.groups()[1:])
        text = format_duration((-1 if duration[1] else 1) * (days + hours / 24 + minutes / 1440 + seconds / 86400))
    elif value_type is None and tag[3] is None and tag[2]:
        text = UNCALCULATED
    else:
        return tag[0]
    repeat_count = attributes.get("table:number-columns-repeated", "1")
    return (
        f'<table:table-cell table:number-columns-repeated="{repeat_count}" office:value-type="string" '
        f'office:string-value="{escape(text)}"{tag[2].decode()}>'
    ).encode()
