"""The common part of the bounds for a mean that have a derivation of their own."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from tailcert.methods.mean_bounds.requirements import get_range_width, get_sample_size, has_one_look
from tailcert.methods.tail_bounds.inequality import ParametersT, TailBound
from tailcert.model.explanation import Derivation, MethodInfo
from tailcert.model.sample import Sample
from tailcert.numerics.balls import bound_probability


@dataclass(frozen=True)
class ClosedFormMeanBound(TailBound[ParametersT]):
    """A bound for bounded observations. Its template is `margins/<the method's name>`."""

    method: MethodInfo
    sample: Sample

    def __post_init__(self) -> None:
        get_range_width(self.sample)
        get_sample_size(self.sample)

    @property
    def size(self) -> int:
        return get_sample_size(self.sample)

    @property
    def width(self) -> Fraction:
        return get_range_width(self.sample)

    @abstractmethod
    def get_template_context(self, level: Fraction, parameters: ParametersT) -> Mapping[str, object]:
        """Return the template values that are specific to this method."""

    def build_derivations(self, level: Fraction, parameters: ParametersT) -> tuple[Derivation, ...]:
        values = {
            "sample": self.sample,
            "has_one_look": has_one_look(self.sample),
            "n": self.size,
            "w": self.width,
            "epsilon": level,
            "t": level / self.width,
            "bound": bound_probability(self.compute_bound(level, parameters)),
            **self.get_template_context(level, parameters),
        }
        return (Derivation(f"margins/{self.method.name}", values=values, method=self.method),)
