"""A critical value whose error probability is proved by a margin of error, which the question solves."""

from typing import Self

from tailcert.errors import NotApplicableError
from tailcert.methods.hypothesis_tests.fixed.critical_value import CriticalValuePlan, compute_power
from tailcert.methods.hypothesis_tests.hypothesis import Hypothesis
from tailcert.methods.hypothesis_tests.plan import OperatingCharacteristics, get_sample_size, require_one_look
from tailcert.model.explanation import MethodInfo


class MarginPlan(CriticalValuePlan):
    template = "margin"
    info = MethodInfo(
        name="margin",
        display_name="Test by deviation bound",
        hypotheses="A fixed sample, and the conditions of the deviation bound, such as a known variance.",
        statement="Reject H₀ if the sample mean lies beyond the null value by more than the margin of error",
        citation="",
    )

    @classmethod
    def check_assumptions(cls, hypothesis: Hypothesis) -> None:
        require_one_look(hypothesis)
        if hypothesis.events:
            raise NotApplicableError("does not apply to the events of `compare`", "sampling")

    @classmethod
    def design_plan(cls, hypothesis: Hypothesis) -> Self:
        raise NotApplicableError("requires a solved margin of error", "question")

    def compute_characteristics(self) -> OperatingCharacteristics:
        hypothesis, power = self.hypothesis, None
        if hypothesis.is_binary and not hypothesis.counts_violations and self.total is not None:
            power = compute_power(hypothesis, get_sample_size(self.horizon), self.total, uses_counts=True)
        return OperatingCharacteristics(hypothesis.alpha, power, pass_total=self.total)
