"""Page one of a confidence interval."""

from tailcert.model.guarantees.interval import IntervalGuarantee
from tailcert.reporting.mean_wording import MeanWording


class QuestionWording(MeanWording[IntervalGuarantee]):
    plan_label = "Confidence interval plan"

    def describe_plan(self) -> str:
        sample = self.facts.setting
        interval = "confidence interval" if sample.looks == "end" else "confidence sequence"
        regions = {"upper": "at most the upper confidence bound", "lower": "at least the lower confidence bound"}
        region = regions.get(sample.side, f"within the {interval}")
        target = self.describe_scope() + self.describe_target()
        return self.qualify_with_confidence(f"{target} is {region} computed {self.describe_looks()}")

    def list_estimate_symbols(self) -> list[str]:
        return {"upper": ["$U$ is its upper bound"], "lower": ["$L$ is its lower bound"]}.get(
            self.facts.setting.side, ["$[L, U]$ is the interval"]
        )

    def format_formula(self) -> str:
        quantifiers, target, subscript = self.format_indices(self.facts.setting.looks == "end")
        lower, upper = f"L{subscript}", f"U{subscript}"
        misses = {"upper": f"> {upper}", "lower": f"< {lower}", "both": rf"\notin [{lower}, {upper}]"}
        return self.format_probability_bound(f"{quantifiers}{target} {misses[self.facts.setting.side]}")
