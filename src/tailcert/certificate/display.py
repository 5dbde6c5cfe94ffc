"""The notebook display of a certificate. Rendering is a higher layer, so the API injects the formatter."""

from collections.abc import Callable
from typing import Any

# By MIME type. Each takes a `Certificate`.
FORMATTERS: dict[str, Callable[[Any], str]] = {}
