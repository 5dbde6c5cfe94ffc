"""Rows whose numbers are aggregates of the adjacent rows: totals, subtotals, means and standard deviations.

Rows of one shape are tested as a group. They are refused if they match aggregates better than coincidence
explains. A deviation from the items' shape lowers the evidence required, but is never sufficient.
A captioned last row needs only to equal the sum, since a sum of 0 or 1 is never improbable.
"""

import math
from collections.abc import Iterator

import numpy as np

from tailcert.data.tables.aggregates import NumericColumn, combine_probabilities
from tailcert.data.tables.shapes import NUMBER, TEXT, BoolArray, Window
from tailcert.numerics.arrays import IntegerArray

_MAX_LABEL_COLUMNS = 8
_MAX_FOOTER_ROWS = 6
_MAX_SEARCHED_ROWS = 20_000  # for subtotals that have the shape of an item
# Thresholds on the probability of a coincidence, by the group's other evidence.
_CAPTIONED, _DISTINCT_SHAPE, _ITEM_SHAPE, _PARTIAL_MATCH = 0.5, 0.04, 1e-3, 1e-4
_CAPTION = r"(grand |sub-? ?)?totals?|sum|average|mean|summe|gesamt|totale|totaal|合计|总计|合計|總計|小计|итого"
_ONLY_CAPTION = rf"(?i)^\s*({_CAPTION})\s*[:：]?\s*$"
_STARTS_WITH_CAPTION = rf"(?i)^\s*({_CAPTION})([^\p{{Latin}}\p{{Cyrillic}}]|$)"
_HAS_CAPTION = rf"(?i)^(.{{0,40}}\s)?({_CAPTION})([\s:：].{{0,40}})?$"


def find_total_rows(window: Window) -> Iterator[IntegerArray]:
    """Yield groups of aggregate rows, lazily. The groups may overlap."""
    if window.is_last and _ends_with_captioned_total(window):
        yield np.array([window.row_count - 1])
    # Totals usually follow their items. For those that precede them, the rows are reversed.
    for direction in (1, -1):
        columns = [NumericColumn(values[::direction]) for values in _select_amounts(window)]
        if not columns:
            return
        for indices, threshold in _list_candidate_groups(window):
            if direction == -1:
                threshold = min(threshold, _DISTINCT_SHAPE) / 10
            yield from _test_group(window, columns, indices, threshold, direction)
        if window.is_first and (direction == 1 or window.row_count <= _MAX_SEARCHED_ROWS):
            yield from _search_runs(window, columns, direction)


def _ends_with_captioned_total(window: Window) -> bool:
    def has_unique_caption(pattern: str) -> bool:
        # A caption that other rows have too is a category.
        return any(
            cells.tail(1).str.contains(pattern).any() and (cells == cells[-1]).sum() == 1 for cells in window.cells
        )

    if has_unique_caption(_ONLY_CAPTION):
        return True
    if window.has_valid_key[-1] or not has_unique_caption(_STARTS_WITH_CAPTION):
        return False
    is_count_of_labels = ((window.classes[:, -1] == NUMBER) & (window.modal_classes == TEXT)).any()
    last_index = np.array([window.row_count - 1])
    return bool(is_count_of_labels) or any(
        np.isfinite(NumericColumn(values).match_sums(last_index, not window.is_first)).all()
        for values in _select_amounts(window)
    )


def _select_amounts(window: Window) -> Iterator[np.ndarray]:
    """Yield the numeric columns, except serial numbers and counters, in which 3 follows 1 and 2."""
    for index, values in enumerate(window.values):
        numbers = values[window.classes[index] == NUMBER]
        is_serial = index == window.key_index and window.has_key and (np.diff(numbers[:-1]) > 0).all()
        is_counter = len(numbers) > 7 and (np.diff(numbers) == 1).mean() > 0.6
        if len(numbers) > 2 and not is_serial and not is_counter:
            yield values


def _list_candidate_groups(window: Window) -> Iterator[tuple[IntegerArray, float]]:
    """Yield groups of rows that may be aggregates, each with the threshold for a match of all its rows."""
    row_count = window.row_count
    for index, cells in enumerate(window.cells[:, :_MAX_LABEL_COLUMNS]):
        if (window.classes[index] == TEXT).any():
            yield np.flatnonzero(cells.str.contains(_HAS_CAPTION).fill_null(False).to_numpy()), _CAPTIONED
        if window.is_last and window.modal_classes[index] == TEXT:
            # If every run has a subtotal, one of the last rows has their common word, in any language.
            for word in sorted({word for cell in cells.tail(2).drop_nulls() for word in _get_end_words(cell)}):
                indices = np.flatnonzero(cells.str.contains(word, literal=True).fill_null(False).to_numpy())
                if len(indices) > 1 and not window.has_valid_key[indices].any():
                    yield indices, _DISTINCT_SHAPE / 4
        indices = np.flatnonzero(window.deviates[index] & (window.classes[index] >= TEXT))
        if index == window.key_index and window.is_last and row_count - 1 in indices[-1:]:
            yield indices, math.inf  # rows without an identifier that close every run need only be consistent
        else:
            yield indices, _ITEM_SHAPE if window.has_valid_key[indices].any() else _DISTINCT_SHAPE
    edges = [np.arange(row_count - count, row_count) for count in range(1, _MAX_FOOTER_ROWS + 1)] * window.is_last
    for indices in edges + [np.array([0])] * window.is_first:
        if row_count - len(indices) >= 3:
            is_labelled = (window.has_text[indices] & ~window.has_valid_key[indices]).all()
            yield indices, (_DISTINCT_SHAPE if is_labelled else _ITEM_SHAPE) / len(indices) ** 2


def _get_end_words(cell: str) -> list[str]:
    words = cell.split()
    return words[:1] + words[-1:]


def _test_group(
    window: Window, columns: list[NumericColumn], indices: IntegerArray, threshold: float, direction: int
) -> Iterator[IntegerArray]:
    """Yield the rows of `indices` that aggregate the rows above them (`direction` 1) or below them (-1)."""
    if not 0 < len(indices) <= 0.6 * window.row_count:
        return
    is_truncated = not (window.is_first if direction == 1 else window.is_last)
    oriented = indices if direction == 1 else window.row_count - 1 - indices[::-1]
    is_labelled = (window.has_text[indices] & ~window.has_valid_key[indices]).all()
    is_distinct = threshold > _DISTINCT_SHAPE or window.deviates[window.key_index, indices].all()
    results = []
    for column in columns:
        probabilities = sum_probabilities = column.match_sums(oriented, is_truncated)
        if is_labelled:
            moment_probabilities = column.match_moments(oriented)
            moment_probabilities[moment_probabilities >= 1] = np.inf
            combined = np.minimum(probabilities, moment_probabilities)
            # In a large group, some items always equal a mean.
            if len(indices) <= _MAX_FOOTER_ROWS or np.isfinite(combined).all():
                probabilities = combined
        # A value near the mean is typical of an item, so it is weaker evidence than a sum.
        penalty = 1 if is_distinct or (probabilities == sum_probabilities).all() else _DISTINCT_SHAPE / _ITEM_SHAPE
        results.append((np.isfinite(probabilities)[::direction], combine_probabilities(probabilities) * penalty))
    # Columns may be copies of each other, so their evidence is not multiplied.
    multiplicity = len(columns) / max(sum(is_match.all() for is_match, _ in results), 1)
    for is_match, probability in results:
        if probability * multiplicity < (threshold if is_match.all() else _PARTIAL_MATCH):
            yield indices[is_match]


def _search_runs(window: Window, columns: list[NumericColumn], direction: int) -> Iterator[IntegerArray]:
    """Find subtotals that have the shape of an item, or that only some runs of items have."""
    row_count = min(window.row_count, _MAX_SEARCHED_ROWS)
    is_candidate = ((window.has_text | window.deviates.any(axis=0)) & ~window.has_valid_key)[:row_count]
    lacks_key = is_candidate & window.deviates[window.key_index, :row_count]
    is_unnumbered = _flag_unnumbered_rows(window)[:row_count]
    for column in columns if is_candidate.any() else ():
        probabilities, starts = column.match_any_run(row_count)
        probabilities = probabilities[::direction]
        if direction == 1 and is_unnumbered.any() and np.isfinite(probabilities[is_unnumbered]).all():
            yield np.flatnonzero(is_unnumbered)
        for is_selected, threshold in ((is_candidate, _ITEM_SHAPE), (lacks_key, _DISTINCT_SHAPE / 4)):
            threshold /= len(columns) * (1 if direction == 1 else 10)
            if combine_probabilities(probabilities[is_selected]) < threshold:
                cutoff = max(probabilities[is_selected].min(), _DISTINCT_SHAPE)
                yield np.flatnonzero(is_selected & (probabilities <= cutoff))
        if direction == 1 and window.is_last and row_count == window.row_count:
            for last_index in (row_count - 1, row_count - 2):  # a grand total may follow
                chain = _trace_subtotals(np.isfinite(probabilities) & is_candidate, starts, last_index)
                probability = combine_probabilities(column.match_sums(chain, is_truncated=False))
                if len(chain) > 1 and probability * len(columns) < _DISTINCT_SHAPE / 10:
                    yield chain


def _flag_unnumbered_rows(window: Window) -> BoolArray:
    """If the other rows are numbered consecutively, flag those that the numbering skips."""
    keys = window.values[window.key_index]
    is_consecutive = window.has_key and (np.diff(keys[~np.isnan(keys)]) == 1).all()
    is_after_first = np.logical_or.accumulate(~np.isnan(keys))
    return np.asarray(
        np.isnan(keys) & is_after_first & is_consecutive & (window.modal_classes[window.key_index] == NUMBER)
    )


def _trace_subtotals(is_match: BoolArray, starts: IntegerArray, last_index: int) -> IntegerArray:
    """Return the subtotals whose runs partition the rows up to `last_index`, or no rows if there are none."""
    chain = []
    while last_index > 0 and is_match[last_index]:
        chain.append(last_index)
        last_index = int(starts[last_index]) - 1
    return np.array(chain[::-1] if last_index < 0 else [], np.int64)
