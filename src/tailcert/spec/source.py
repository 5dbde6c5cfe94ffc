"""A spec with its source text."""

from dataclasses import dataclass, field

from tailcert.errors import Problem, Refusal
from tailcert.spec.models import Spec
from tailcert.spec.source_positions import SourceMap


@dataclass(frozen=True)
class Source:
    text: str  # with no byte-order mark, and with line feeds only
    name: str  # the file's name, without directory or suffix
    spec: Spec
    source_map: SourceMap = field(repr=False, compare=False)

    @property
    def title(self) -> str:
        return " ".join(self.spec.title.split()) or self.name

    @property
    def warnings(self) -> tuple[Problem, ...]:
        """Probable mistakes in `text` that leave the spec valid."""
        return tuple(self.source_map.warnings)

    def locate(self, refusal: Refusal) -> Refusal:
        """Return `refusal` with the source position of each problem's `key`, unless it names a file."""
        locate = self.source_map.locate_problem
        return Refusal(*(locate(problem) if problem.file is None else problem for problem in refusal.problems))
