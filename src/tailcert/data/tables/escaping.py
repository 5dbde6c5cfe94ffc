"""The apostrophe prefix that stops a spreadsheet from evaluating a CSV cell as a formula."""

import re

_FORMULA_START = re.compile(r"\s*[-+=@－＋＝＠]")
_SIGNED_NUMBER = re.compile(r"[-+][$€£¥₹]?[0-9][0-9.,\s]*([eE][-+]?[0-9]+)?[%$€£¥₹]?")


def escape_formula(cell: str) -> str:
    return f"'{cell}" if _FORMULA_START.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:].strip() if cell.startswith("'") and _FORMULA_START.match(cell, 1) else cell
