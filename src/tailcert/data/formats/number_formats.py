"""Workbook number formats under which the stored number is not the value that the cell displays."""

import math
import re
from collections.abc import Callable
from decimal import Decimal

Formatter = Callable[[float], str]
BUILTIN_FORMATS = {9: "0%", 10: "0.00%", 46: "[h]:mm:ss"} | dict.fromkeys((18, 19, 20, 21, 45, 47), "h:mm:ss")


def find_formatter(format_code: str) -> Formatter | None:
    """Return the function that renders a percentage or a duration as text, or None for any other format."""
    tokens = re.sub(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]', "", format_code.lower())
    if "%" in tokens:
        return format_percentage
    is_duration = re.search(r"\[[hms]+\]|h:m|m:s", tokens) and not re.search("[dy]", tokens)
    return format_duration if is_duration else None


def format_percentage(value: float) -> str:
    return f"{Decimal(repr(value)).scaleb(2).normalize():f}%"


def format_duration(days: float) -> str:
    if not math.isfinite(milliseconds := abs(days) * 86_400_000):
        return "#NUM!"
    seconds, fraction = divmod(round(milliseconds), 1000)
    text = f"{'-' * (days < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:03}"
    return text.removesuffix(".000")
