import math
from fractions import Fraction
from functools import cache
from itertools import product

import mpmath
import pytest

from tailcert.model.sample import Group
from tests.methods.hypothesis_tests.build import solve_plan, to_fraction
from tests.methods.hypothesis_tests.reference import evaluate_table

CONTINUOUS = {"looks": "continuous"}
TABLES = {
    "toxicity": (("above", 0.2, 0.4), {"delta": 0.1, "power": 0.8, "horizon": 30, **CONTINUOUS}),
    "solved horizon": (("above", 0.2, 0.4), {"delta": 0.1, "power": 0.8, **CONTINUOUS}),
    "solved delta": (("below", 0.2, 0.05), {"delta": None, "horizon": 40, **CONTINUOUS}),
    "interpolated": (("below", 0.05, 0.01), {"power": 0.9, "horizon": 200, **CONTINUOUS}),
    "listed": (("below", 0.2, 0.1), {"looks": (40, 80, 120)}),
    "population": (("above", 0.5, 0.7), {"horizon": 60, "population": 100, **CONTINUOUS}),
    "listed in a population": (("below", 0.1, 0.02), {"looks": (30, 60, 90), "population": 150}),
    "census": (("above", 0.5, 0.6), {"horizon": "unlimited", "population": 50, **CONTINUOUS}),
    "tiny delta": (("below", 0.5, 0.1), {"delta": 1e-20, "horizon": 150, **CONTINUOUS}),
    "sprt": (("above", 0.5, 0.7), {"horizon": 60, "method": "sprt", **CONTINUOUS}),
    "sprt for a power": (("above", 0.2, 0.4), {"power": 0.8, "method": "sprt", **CONTINUOUS}),
    "sprt in a population": (("above", 0.5, 0.7), {"horizon": 70, "population": 70, "method": "sprt", **CONTINUOUS}),
    "mixture": (("below", 0.5, 0.2), {"horizon": 60, "method": "likelihood-mixture", **CONTINUOUS}),
    "mixture in a population": (
        ("below", 0.5, 0.2),
        {"horizon": 40, "population": 60, "method": "likelihood-mixture", **CONTINUOUS},
    ),
    "drifting": (("below", 0.5, 0.2), {"horizon": 60, "sampling": "drifting", **CONTINUOUS}),
    "bentkus": (("below", 0.5, 0.2), {"horizon": 40, "method": "bentkus", **CONTINUOUS}),
    "bentkus in a population": (
        ("below", 0.5, 0.2),
        {"horizon": 30, "population": 50, "method": "bentkus", **CONTINUOUS},
    ),
    "hoeffding": (("below", 0.5, 0.2), {"horizon": 40, "method": "hoeffding", **CONTINUOUS}),
}


@pytest.mark.parametrize("name", TABLES)
def test_table_characteristics_match_exact_recursion(name):
    (direction, limit, expected), options = TABLES[name]
    guarantee, population = solve_plan(direction, limit, expected, **options), options.get("population")
    error, _ = evaluate_table(guarantee, to_fraction(limit), population)
    power, length = evaluate_table(guarantee, to_fraction(expected), population)
    assert error <= guarantee.attained_error <= guarantee.delta
    assert power >= guarantee.power >= options.get("power", 0)
    assert guarantee.expected_length is None or length <= guarantee.expected_length
    if guarantee.method == "stopping-table":
        assert guarantee.attained_error < error * (1 + 1e-8)
        assert (guarantee.power, guarantee.expected_length) == pytest.approx((power, length), rel=1e-8)
        assert error > (0.97 if options["looks"] == "continuous" else 0.75) * guarantee.delta


def test_toxicity_table_is_shorter_than_pocock():
    arguments, options = TABLES["toxicity"]
    assert solve_plan(*arguments, **options).expected_length < 15.7


def test_small_table_matches_exhaustive_search():
    looks = (8, 16, 24)
    guarantee = solve_plan("below", 0.5, 0.2, looks=looks, delta=0.1, power=0.9)
    lengths = []
    for counts in product(range(3), range(2, 7), range(6, 10)):
        rows = [
            row.model_copy(update={"at": at, "count": count})
            for row, at, count in zip([guarantee.boundary[0]] * 3, looks, counts, strict=True)
        ]
        candidate = guarantee.model_copy(update={"boundary": rows})
        power, length = evaluate_table(candidate, Fraction(1, 5))
        if power >= 0.9 and evaluate_table(candidate, Fraction(1, 2))[0] <= 0.1:
            lengths.append(length)
    assert guarantee.expected_length == pytest.approx(min(lengths))


def test_table_is_valid_for_groups_of_different_sizes():
    groups = (Group("north", 50), Group("south", 400))
    guarantee = solve_plan("below", 0.2, 0.04, horizon=45, groups=groups, sampling="without-replacement", **CONTINUOUS)
    assert all(evaluate_table(guarantee, to_fraction(0.2), size)[0] <= guarantee.delta / 2 for size in (50, 400))


def test_sprt_gives_the_ballot_polling_table():
    guarantee = solve_plan("above", 0.5, 0.6, delta=0.1, horizon=400, method="sprt", **CONTINUOUS)
    for row in guarantee.boundary:
        assert row.count == math.ceil((math.log(10) - row.at * math.log(0.8)) / math.log(1.5))
    assert [row.count for row in guarantee.boundary if row.at in (100, 200, 400)] == [61, 116, 226]


def test_a_likelihood_ratio_equal_to_its_threshold_passes():
    guarantee = solve_plan("above", "1/3", "2/3", delta=0.125, horizon=9, method="sprt", **CONTINUOUS)
    assert {int(row.at): row.count for row in guarantee.boundary}[5] == 4


def test_unlimited_table_matches_mixture_threshold():
    guarantee = solve_plan("below", 0.3, 0.2, horizon="unlimited", report_at=(50, 500, 5000), **CONTINUOUS)

    def compute_mixture(n, count):
        limit, expected = mpmath.mpf("0.3"), mpmath.mpf("0.2")
        uniform = mpmath.betainc(count + 1, n - count + 1, 0, limit) / limit
        point = expected**count * (1 - expected) ** (n - count)
        return (4 * point + uniform) / 5 / (limit**count * (1 - limit) ** (n - count))

    assert [row.at for row in guarantee.boundary] == [50, 500, 5000]
    assert all(
        compute_mixture(int(row.at), row.count) >= 20 > compute_mixture(int(row.at), row.count + 1)
        for row in guarantee.boundary
    )
    assert guarantee.boundary[-1].count > 0.27 * 5000  # rates between `expected` and the null eventually pass


def test_long_table_spends_delta_and_approaches_wald_bound():
    guarantee = solve_plan("above", 0.5, 0.52, horizon=40_000, **CONTINUOUS)
    lengths = {candidate.method: candidate.value for candidate in guarantee.candidates}
    assert guarantee.method == "stopping-table"
    assert guarantee.attained_error > 0.0495
    assert guarantee.expected_length < min(lengths["sprt"], 1.01 * math.log(20) / (2 * 0.02**2))


@pytest.mark.parametrize("method", ["sprt", "likelihood-mixture", "hoeffding-kl"])
def test_drifting_table_holds_for_adaptive_means(method):
    guarantee = solve_plan("below", 0.5, 0.1, delta=0.2, horizon=14, sampling="drifting", method=method, **CONTINUOUS)
    table = {int(row.at): row.count for row in guarantee.boundary}

    @cache
    def compute_max_error(step, count, mean_sum_in_quarters):
        if count <= table.get(step, -1) and mean_sum_in_quarters >= 2 * step:
            return 1
        if step == 14:
            return 0
        next_values = [
            [compute_max_error(step + 1, count + outcome, mean_sum_in_quarters + mean) for outcome in (0, 1)]
            for mean in range(5)
        ]
        return max(
            ((4 - mean) * value_at_0 + mean * value_at_1) / 4
            for mean, (value_at_0, value_at_1) in enumerate(next_values)
        )

    assert 0.02 < compute_max_error(0, 0, 0) <= guarantee.attained_error


@pytest.mark.parametrize(
    ("limit", "expected", "power", "delta", "looks"),
    [(0.5, 0.1, None, 0.05, (84, 123)), (0.8, 0.16, 0.6, 0.01, (31, 41)), (0.5, 0.25, 0.6, 0.1, (15, 30, 54))],
)
def test_raising_any_critical_count_exceeds_delta(limit, expected, power, delta, looks):
    guarantee = solve_plan("below", limit, expected, power=power, delta=delta, looks=looks)
    for index, row in enumerate(guarantee.boundary):
        rows = list(guarantee.boundary)
        rows[index] = row.model_copy(update={"count": row.count + 1})
        error, _ = evaluate_table(guarantee.model_copy(update={"boundary": tuple(rows)}), Fraction(str(limit)))
        assert error > guarantee.delta
