from fractions import Fraction

import pytest

from tailcert.errors import VerificationError
from tailcert.model.sample import Hypotheses
from tailcert.questions import registry
from tailcert.reporting.registry import explain_guarantee
from tests.derivations import render_derivation_html
from tests.methods.hypothesis_tests.build import build_arms, solve_and_verify

SEQUENTIAL = {"horizon": 40, "looks": "continuous"}
PLANS = {
    "binomial": (("below", 0.2, 0.05), {"power": 0.8}),
    "hypergeometric": (("above", 0.8, 0.95), {"population": 200}),
    "data": (("below", 0.2), {"horizon": "data"}),
    "gaffke": (("below", 0.2, 0.05), {"binary": False}),
    "bentkus": (("above", 3, 4.5), {"binary": False, "value_range": (1, 5), "power": 0.8, **SEQUENTIAL}),
    "bentkus in a population": (("below", 0.3, 0.1), {"binary": False, "population": 90}),
    "hoeffding": (("below", 0.3, 0.1), {"method": "hoeffding", "population": 900}),
    "margin": (("below", 0.3, 0.1), {"hypotheses": Hypotheses(vc_dimension=2), "power": 0.8}),
    "betting": (("below", 0.3), {"binary": False, **SEQUENTIAL}),
    "table": (("below", 0.3, 0.1), SEQUENTIAL),
    "table in a population": (("below", 0.3, 0.1), {"population": 80, **SEQUENTIAL}),
    "sprt": (("below", 0.3, 0.1), {"sampling": "drifting", **SEQUENTIAL}),
    "unlimited": (("below", 0.3, 0.1), {"horizon": "unlimited", "looks": "continuous"}),
    "unlimited in a population": (("below", 0.3), {"horizon": "unlimited", "looks": "continuous", "population": 10**5}),
    "ratio": (("above", 1, 3), {"arms": build_arms("ratio", 0.1), "power": 0.8}),
    "sequential ratio": (("above", 1, 3), {"arms": build_arms("ratio", 0.1), "horizon": 150, "looks": "continuous"}),
    "difference": (("above", -0.2, 0), {"arms": build_arms("difference", 0.2), "looks": (100, 200)}),
}


def list_forgeries(guarantee):
    """Yield field updates that each claim more than `guarantee` proves."""
    lenient_sign = 1 if guarantee.side == "upper" else -1
    if guarantee.pass_count is not None:
        yield {"pass_count": guarantee.pass_count + lenient_sign}
    if guarantee.pass_mean is not None:
        yield {"pass_mean": guarantee.pass_mean + Fraction(lenient_sign, 1000)}
    for index in {0, len(guarantee.boundary) - 1} if guarantee.boundary else ():
        rows = list(guarantee.boundary)
        field = "threshold" if rows[index].count is None else "count"
        rows[index] = rows[index].model_copy(update={field: getattr(rows[index], field) + lenient_sign})
        yield {"boundary": tuple(rows)}
    if guarantee.boundary:
        yield {"boundary": guarantee.boundary[::-1] + guarantee.boundary[:1]}
        yield {"boundary": ()}
    yield {"attained_error": guarantee.attained_error * Fraction(999, 1000)}
    yield {"power": (guarantee.power or 0) + Fraction(1, 1000)}
    yield {"expected_length": (guarantee.expected_length or 1) * Fraction(999, 1000)}
    yield {"holds_from": (guarantee.holds_from or 2) - 1}
    yield {"method": "sprt" if guarantee.method == "binomial" else "binomial"}
    if guarantee.floor:
        yield {"floor": guarantee.floor.model_copy(update={"value": guarantee.floor.value + 1})}


@pytest.mark.parametrize("name", PLANS)
def test_forged_records_are_rejected(name):
    arguments, options = PLANS[name]
    facts, guarantee = solve_and_verify(*arguments, **options)
    for change in list_forgeries(guarantee):
        with pytest.raises(VerificationError):
            registry.verify_recorded_guarantee(facts, guarantee.model_copy(update=change))


@pytest.mark.parametrize("name", PLANS)
def test_derivations_render_and_power_curve_respects_delta(name):
    arguments, options = PLANS[name]
    explanation = explain_guarantee(*solve_and_verify(*arguments, **options), with_interval=False)
    assert all("<" in render_derivation_html(derivation) for derivation in explanation.derivations)
    for plot in explanation.plots:
        if plot.y_label == "Chance of passing":
            curve = dict(zip(plot.series[0].xs, plot.series[0].ys, strict=True))
            assert curve[arguments[1]] <= 0.0501 < 0.9 < max(curve.values())
