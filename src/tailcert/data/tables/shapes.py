"""The shape of a row: the class of each of its cells, compared with the modal class of that column."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tailcert.data.tables.numerals import CURRENCY_SIGNS, DECIMAL_MARKS, normalize_numerals

NUMBER, CODE, TEXT, EMPTY = range(4)  # a code is an identifier or a date, such as INV-7 or 2026-03-01
MISSING_VALUES = ("nan", "na", "n/a", "#n/a", "null", "none")
_EMPTY = rf"(?i)^({'|'.join(MISSING_VALUES)}|[-–—.?]*|#[A-Z/0]+[!?])$"
_TEXT = r"^\D*$|\pL\pL[.:：]?\s|\s\pL{3}|\pL[:：]|[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]{2}"
BoolArray = NDArray[np.bool_]


class Window:
    """Consecutive non-empty rows and their shapes. Two-dimensional arrays are indexed by column, then row."""

    def __init__(self, cells: pl.DataFrame, follows_empty_row: BoolArray, is_first: bool, is_last: bool) -> None:
        self.cells, self.row_count, self.follows_empty_row = cells, cells.height, follows_empty_row
        self.is_first, self.is_last = is_first, is_last  # whether it has the sheet's first and last row
        classified = [_classify_column(column_cells) for column_cells in cells]
        self.classes = np.stack([classes for classes, _ in classified])
        self.values = np.stack([values for _, values in classified])  # NaN unless the class is NUMBER
        self.modal_classes = np.array([np.bincount(classes).argmax() for classes in self.classes])
        self.deviates = self.classes != self.modal_classes[:, None]
        self.has_text = (self.classes == TEXT).any(axis=0)
        # The first filled column is a key if it holds distinct numbers or codes, and other columns follow it.
        self.key_index = int((self.modal_classes != EMPTY).argmax())
        is_conforming = ~self.deviates[self.key_index]
        self.has_key = bool(
            self.modal_classes[self.key_index] <= CODE
            and (self.modal_classes[self.key_index + 1 :] != EMPTY).any()
            and cells.to_series(self.key_index).filter(is_conforming).n_unique() == is_conforming.sum()
        )
        self.has_valid_key = is_conforming & self.has_key


def _classify_column(cells: pl.Series) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    numbers = cells.cast(pl.Float64, strict=False)
    is_textual = np.zeros(len(cells), np.bool_)
    is_empty = cells.is_null().to_numpy()
    if numbers.null_count() > cells.null_count():
        cells = cells.str.strip_chars().fill_null("")
        is_textual, is_empty = (cells.str.contains(pattern).to_numpy() for pattern in (_TEXT, _EMPTY))
        texts = cells.filter(cells.str.contains(r"^[-+−(\s$€£¥₹]*[\d.,][\d.,\s'’]*([eE][-+]?\d+)?[-)%\s$€£¥₹]*$"))
        if len(texts):
            texts = texts.unique()
            parsed = min(
                (normalize_numerals(texts, mark, CURRENCY_SIGNS[1:-1], True) for mark in DECIMAL_MARKS),
                key=pl.Series.null_count,
            )
            numbers = cells.replace_strict(texts, parsed, default=None).cast(pl.Float64, strict=False)
    values = numbers.to_numpy()
    classes = np.select([np.isfinite(values), is_empty, is_textual], [NUMBER, EMPTY, TEXT], CODE).astype(np.int8)
    return classes, np.where(classes == NUMBER, values, np.nan)
