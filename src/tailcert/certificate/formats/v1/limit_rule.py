"""The decision rule of a limit on a sum, and of a margin of error."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import groupby

from tailcert.certificate.formats.v1.guarantee import FlatGuarantee
from tailcert.model.decision_rule import MarginRule
from tailcert.model.sample import Sample
from tailcert.model.sum_process import Block, SumProcess
from tailcert.numerics.exact import format_exact, format_number, round_up


def describe_sum_rule(process: SumProcess, guarantee: FlatGuarantee) -> Iterator[str]:
    if guarantee.kind == "boundary":
        crossing = {"upper": "is above", "lower": "is below minus", "both": "is further from zero than"}
        yield f"Signal at the first step at which the sum {crossing[process.side]} the boundary."
        yield (
            "Between two rows of the table the later row's threshold is safe to use. When tailcert evaluates"
            " data, it uses the curve itself."
        )
    elif process.quantity == "increments" and guarantee.threshold is not None:
        limit = format_number(guarantee.threshold)
        crossing = {"upper": f"above {limit}", "lower": f"below −{limit}", "both": f"further than {limit} from zero"}
        times = "if, at the last step," if process.at_end else "at the first step at which"
        yield f"Signal {times} the sum is {crossing[process.side]}. A sum equal to the limit is no signal."
    if guarantee.indexed_by == "squares":
        yield "The boundary follows Q, the sum of the squares of the increments so far."
    if process.variance_budget is not None or (guarantee.kind == "boundary" and guarantee.indexed_by != "squares"):
        yield _describe_variance_process(process)


def _describe_variance(block: Block) -> str:
    process = block.step.variance_process
    return "the step's conditional variance" if process.tree is None else process.text


def _describe_variance_process(process: SumProcess) -> str:
    parts, last_step = [], 0
    for text, blocks in groupby(process.blocks, key=_describe_variance):
        last_step += sum(block.step_count or 0 for block in blocks)
        parts.append((text, f"{text} up to step {last_step:,}"))
    amounts = parts[0][0] if len(parts) == 1 else ", then by ".join(part for _, part in parts)
    return f"V starts at zero and grows at each step by {amounts}."


def describe_margin_rule(sample: Sample, guarantee: FlatGuarantee, rule: MarginRule) -> Iterator[str]:
    size, epsilon, items = guarantee.horizon, guarantee.epsilon, f"{sample.unit_name}s"
    scope = " in each group" if sample.groups else ""
    if not isinstance(size, int) or epsilon is None:
        yield f"Look as often as you like, and use the radius for the number of {items} so far{scope}."
    elif not rule.covers_earlier_steps:
        yield f"Take {size:,} {items}{scope}, and look once, at the end."
    else:
        radius = f"{_format_up(size * epsilon, 6)}/k"
        if sample.sampling == "without-replacement":
            radius += " times (N − k)/(N − n), for a population of N and the horizon n"
        yield f"Stop at any look up to step {size:,}{scope}. After k {items} the radius is {radius}."
    if isinstance(size, int) and any((group.population or size) < size for group in sample.groups):
        yield "Examine a smaller group in full."
    if rule.score_centre is not None:
        yield (
            f"Score each unit by its outcome minus {format_number(rule.score_centre)}, divided by the"
            " chance of"
            " the arm that it received, with the sign reversed for a control. The radius is around the"
            " average score."
        )
    if rule.selection:
        yield (
            "If the observations are losses, the hypothesis with the smallest average has a true mean within"
            f" {_format_up(rule.selection.excess_risk)} of the best in the class. One whose losses are all"
            f" the least possible has a true mean within {_format_up(rule.selection.realisable_risk)} of"
            " that. Each of these two statements, taken on its own, fails with probability at most"
            f" {format_number(guarantee.delta)}."
        )


def _format_up(value: Fraction, digits: int = 4) -> str:
    return format_exact(round_up(value, digits))
