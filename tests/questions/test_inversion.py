import math
from fractions import Fraction

import pytest

from tailcert import api
from tailcert.errors import Refusal
from tailcert.numerics.search import find_feasible_root, find_first_true, find_minimum
from tests.examples import build_sum_spec


def solve_guarantee(text):
    return api.solve(api.parse(text)).guarantee


@pytest.mark.parametrize(("side", "side_count"), [("upper", 1), ("lower", 1), ("both", 2)])
def test_each_unknown_matches_hoeffdings_closed_form(side, side_count):
    threshold = solve_guarantee(build_sum_spec(500, side=side, method="hoeffding")).threshold
    assert 0 <= threshold - math.sqrt(2 * 500 * math.log(side_count / 0.05)) < 1e-7

    delta = solve_guarantee(build_sum_spec(500, side=side, method="hoeffding", delta=None, threshold=70)).delta
    assert 0 <= delta - side_count * math.exp(-(70**2) / 1000) < 1e-10

    horizon = solve_guarantee(build_sum_spec(None, side=side, method="hoeffding", threshold=70)).horizon
    assert horizon == math.floor(70**2 / (2 * math.log(side_count / 0.05)))


def test_bound_equal_to_delta_holds():
    # Chebyshev gives 100 / 50^2 = 0.04 exactly.
    text = "increments: {variance: 1}\nhorizon: 100\nthreshold: 50\nmethod: chebyshev\ndelta: "
    assert solve_guarantee(text + "0.04").holds is True
    failed_guarantee = solve_guarantee(text + "0.0399999999999")
    assert (failed_guarantee.holds, failed_guarantee.delta) == (False, Fraction(1, 25))


def test_variance_budget_allows_unlimited_horizon():
    text = "increments: {range: [-inf, 1]}\nvariance_budget: 4\nthreshold: 20\ndelta: 0.05\nside: upper"
    assert solve_guarantee(text).horizon == "unlimited"


def test_asymmetric_sides_split_delta_unequally_unless_method_is_set():
    text = "increments: {range: [-0.01, 0.99]}\nvariance_budget: 9.9\ndelta: 0.01\n"
    upper, lower = solve_guarantee(text).proofs
    assert upper.delta + lower.delta == Fraction(1, 100)
    assert upper.delta > 2 * lower.delta
    assert [proof.delta for proof in solve_guarantee(text + "method: bennett").proofs] == [Fraction(1, 200)] * 2


def test_asymmetric_sides_support_min_delta():
    guarantee = solve_guarantee("increments: {range: [-0.5, 2]}\nvariance_budget: 50\ndelta: 1e-300")
    assert sum(proof.delta for proof in guarantee.proofs) == Fraction(1, 10**300)


def test_candidates_are_ranked_and_the_best_is_chosen():
    guarantee = solve_guarantee(build_sum_spec(200))
    values = [candidate.value for candidate in guarantee.candidates if candidate.refused is None]
    assert values == sorted(values)
    assert (guarantee.method, guarantee.threshold) == (guarantee.candidates[0].method, values[0])
    assert guarantee.textbook.method == "hoeffding"
    assert guarantee.hints and all(hint.value < guarantee.threshold for hint in guarantee.hints)


def test_threshold_at_max_sum_is_vacuous():
    certificate = api.solve(api.parse(build_sum_spec(3, delta=1e-9)))
    assert (certificate.guarantee.threshold, certificate.guarantee.vacuous) == (3, True)
    assert "vacuous" in certificate.statement.cautions[0]


@pytest.mark.parametrize(("method", "code"), [("hoefding", "invalid"), ("sprt", "not-applicable")])
def test_invalid_method_is_refused_with_line_number(method, code):
    with pytest.raises(Refusal) as refusal:
        solve_guarantee(build_sum_spec(method=method))
    (problem,) = refusal.value.problems
    assert (problem.code, problem.line) == (code, 6)


def test_searches_return_feasible_points():
    assert 0 <= find_feasible_root(lambda x: 2 - x * x, 2, 0) - math.sqrt(2) < 1e-11
    assert find_feasible_root(lambda n: n**3 - 10**9, 1, 10**6, integers=True) == 1000
    assert find_feasible_root(lambda x: 1 if x < 0.3 else -math.inf, 1, 0) == pytest.approx(0.3)
    assert find_first_true(lambda n: n * n >= 50, 0, 100) == 8
    assert find_minimum(lambda x: abs(x - math.e), 0, 10) == pytest.approx(math.e, abs=1e-5)
