"""The base class of inequalities whose bound has a closed form."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from flint import arb

from tailcert.methods.tail_bounds.inequality import ParametersT, TailBound
from tailcert.model.explanation import Derivation, MethodInfo
from tailcert.model.sum_process import SumProcess
from tailcert.numerics.balls import bound_probability, get_upper_bound, to_ball
from tailcert.numerics.exact import round_up


@dataclass(frozen=True)
class ClosedFormBound(TailBound[ParametersT]):
    """A bound for a process, whose derivation is the template named `method.name`."""

    method: MethodInfo
    process: SumProcess

    @abstractmethod
    def get_template_context(self, level: Fraction, parameters: ParametersT) -> Mapping[str, object]:
        """Return the template context for `level` and `parameters`, besides `sum_process`, `x` and `bound`."""

    def build_derivations(self, level: Fraction, parameters: ParametersT) -> tuple[Derivation, ...]:
        bound = bound_probability(self.compute_bound(level, parameters))
        values = {
            "sum_process": self.process,
            "x": level,
            "bound": bound,
            **self.get_template_context(level, parameters),
        }
        return (Derivation(self.method.name, values=values, method=self.method),)


def compute_log_inverse(delta: Fraction) -> arb:
    return -to_ball(delta).log()


def round_ball_up(value: arb) -> Fraction:
    return round_up(get_upper_bound(value))
