"""Numbers as spreadsheets format them, with a decimal point or a decimal comma."""

from typing import Literal

import polars as pl

DecimalMark = Literal[".", ","]
DECIMAL_MARKS: tuple[DecimalMark, ...] = (".", ",")
CURRENCY_SIGNS = "[$€£¥₹]"
# NFKC would also turn 10⁶ into 106.
_ASCII_EQUIVALENTS = dict(zip("０１２３４５６７８９．，＋－％−", "0123456789.,+-%-", strict=True))
_GROUP_SEPARATORS = {".": r"[,\s'’]", ",": r"[.\s'’]"}


def _build_pattern(mark: DecimalMark) -> str:
    separator = _GROUP_SEPARATORS[mark]
    # Groups of two digits are the Indian lakh and crore.
    grouped = rf"[1-9][0-9]{{0,2}}({separator}[0-9]{{3}})+|[1-9][0-9]?({separator}[0-9]{{2}})+{separator}[0-9]{{3}}"
    return rf"^[-+]?(({grouped})([{mark}][0-9]*)?|([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)?)$"


def normalize_numerals(cells: pl.Series, mark: DecimalMark, currency: str | None, percentages: bool) -> pl.Series:
    """Rewrite each cell as a float literal, or as null if it is not a number with decimal mark `mark`."""
    text = cells.str.replace_many(_ASCII_EQUIVALENTS).str.replace(r"^'\s*([-+])", "${1}")
    if currency:
        text = text.str.replace(rf"^([-+(]?)\s*[{currency}]\s*|\s*[{currency}](\)?)$", "${1}${2}")
    # Accounting formats put a negative amount in parentheses, or the sign last.
    text = text.str.replace(r"^\(\s*([^()]*?)\s*\)$|^([^-]+)-$", "-${1}${2}")
    is_percent = text.str.ends_with("%") & percentages
    text = text.zip_with(~is_percent, text.str.strip_suffix("%").str.strip_chars())
    digits = text.str.replace_all(_GROUP_SEPARATORS[mark], "").str.replace(",", ".")
    scaled = pl.when(is_percent).then(digits + "e-2").otherwise(digits)
    return pl.select(pl.when(text.str.contains(_build_pattern(mark))).then(scaled)).to_series()
