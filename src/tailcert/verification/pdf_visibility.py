"""Whether the text on a PDF page can be seen: not cropped, clipped, invisible or painted over."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pypdf import mult
from pypdf.generic import ContentStream

_MIN_MEAN_ADVANCE = 0.3  # in em, so that the estimated end of a run is not past its true end
_MIN_COVER_SIZE = 4  # in points; fraction bars and rules are thinner
_MAX_TRANSLUCENT_ALPHA = 0.7
_MAX_FORM_DEPTH = 8
_FILL_OPERATORS = {b"f", b"F", b"f*", b"B", b"B*", b"b", b"b*"}
_PATH_END_OPERATORS = {*_FILL_OPERATORS, b"n", b"S", b"s"}
_INVISIBLE_TEXT_MODES = (3, 7)


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def enclose(cls, coordinates: Sequence[float]) -> "Box":
        """Return the bounding box of the points (x, y, x, y, ...) in `coordinates`."""
        xs, ys = list(map(float, coordinates[::2])), list(map(float, coordinates[1::2]))
        return cls(min(xs), min(ys), max(xs), max(ys))

    def intersect(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def contains(self, other: "Box") -> bool:
        return self.intersect(other) == other

    def overlaps(self, other: "Box") -> bool:
        common = self.intersect(other)
        return common.left <= common.right and common.bottom <= common.top


@dataclass(frozen=True)
class _GraphicsState:
    clip: Box
    font_size: float = 0
    is_text_invisible: bool = False


class VisibilityTracker:
    """A pypdf operand visitor. It empties text that cannot be seen, so that it is not extracted."""

    def __init__(self, page: Any) -> None:
        self._states = [_GraphicsState(Box.enclose(page.mediabox).intersect(Box.enclose(page.cropbox)))]
        self._form_matrices: list[list[float]] = []
        self._path: list[float] = []
        self._rectangle_count = 0
        self._baselines: list[Box] = []
        self.is_painted_over = False

    def covers_text(self, box: Box) -> bool:
        is_large = min(box.right - box.left, box.top - box.bottom) >= _MIN_COVER_SIZE
        return is_large and any(map(box.overlaps, self._baselines))

    def visit_operation(self, operator: bytes, operands: list[Any], matrix: Any, text_matrix: Any) -> None:
        state = self._states[-1]
        if self._form_matrices:
            matrix = mult(matrix, self._form_matrices[-1])
        if operator == b"Do":  # pypdf visits a form's operations with a matrix relative to the form
            self._form_matrices.append(list(matrix))
        elif operator in (b"Tj", b"TJ"):
            self._visit_text(operands, matrix, text_matrix)
        elif operator == b"q":
            self._states.append(state)
        elif operator == b"Q" and len(self._states) > 1:
            self._states.pop()
        elif operator == b"Tf":
            self._states[-1] = replace(state, font_size=float(operands[1]))
        elif operator == b"Tr":
            self._states[-1] = replace(state, is_text_invisible=operands[0] in _INVISIBLE_TEXT_MODES)
        elif operator == b"re":
            x, y, width, height = map(float, operands)
            self._path += _transform_points([x, y, x + width, y + height], matrix)
            self._rectangle_count += 1
        elif operator in (b"m", b"l", b"c"):
            self._path += _transform_points(operands, matrix)
        elif operator in (b"W", b"W*") and self._path:
            self._states[-1] = replace(state, clip=state.clip.intersect(Box.enclose(self._path)))
        elif operator in _PATH_END_OPERATORS:
            if operator in _FILL_OPERATORS and self._rectangle_count == 1:  # a border is two rectangles
                self.is_painted_over |= self.covers_text(Box.enclose(self._path).intersect(state.clip))
            self._path, self._rectangle_count = [], 0

    def leave_operation(self, operator: bytes, *_: Any) -> None:
        if operator == b"Do":
            self._form_matrices.pop()

    def _visit_text(self, operands: list[Any], matrix: Any, text_matrix: Any) -> None:
        state, strings = self._states[-1], operands[0] if isinstance(operands[0], list) else operands
        glyph_count = sum(len(getattr(string, "original_bytes", b"")) for string in strings) // 2
        length = _MIN_MEAN_ADVANCE * state.font_size * glyph_count
        baseline = Box.enclose(_transform_points(_transform_points([0, 0, length, 0], text_matrix), matrix))
        if state.is_text_invisible or not state.clip.contains(baseline):
            operands[0] = [] if strings is operands[0] else b""
        else:
            self._baselines.append(baseline)


def _transform_points(coordinates: Sequence[Any], matrix: Sequence[float]) -> list[float]:
    a, b, c, d, e, f = matrix
    points = zip(map(float, coordinates[::2]), map(float, coordinates[1::2]), strict=True)
    return [value for x, y in points for value in (a * x + c * y + e, b * x + d * y + f)]


def is_opaque(form: Any, alpha: float = 1, depth: int = 0) -> bool:
    """Return whether the XObject `form`, painted with `alpha`, fills an area through which no text shows."""
    if form.get("/Subtype") == "/Image" or depth > _MAX_FORM_DEPTH:
        return alpha > _MAX_TRANSLUCENT_ALPHA
    resources, alphas = form["/Resources"] if "/Resources" in form else {}, [alpha]
    for operands, operator in ContentStream(form, None).operations:
        if operator == b"q":
            alphas.append(alphas[-1])
        elif operator == b"Q" and len(alphas) > 1:
            alphas.pop()
        elif operator == b"gs":
            alphas[-1] = float(resources["/ExtGState"][operands[0]].get("/ca", alphas[-1]))
        elif operator == b"Do":
            if is_opaque(resources["/XObject"][operands[0]], alphas[-1], depth + 1):
                return True
        elif operator in (*_FILL_OPERATORS, b"sh", b"INLINE IMAGE") and alphas[-1] > _MAX_TRANSLUCENT_ALPHA:
            return True
    return False
