import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from tailcert.methods.hypothesis_tests.fixed.larger_sizes import compute_sufficient_size
from tailcert.methods.hypothesis_tests.hypothesis import build_hypothesis
from tests.methods.hypothesis_tests.build import solve_and_verify, solve_plan


@pytest.mark.parametrize("power", [None, 0.8])
@pytest.mark.parametrize(("claim_value", "expected_mean"), [(0.05, 0.01), (0.9, 0.8), (0.4, 0.3)])
def test_holds_from_matches_scan_beyond_sufficient_size(claim_value, expected_mean, power):
    facts, guarantee = solve_and_verify("below", claim_value, expected_mean, power=power)
    sizes = np.arange(1, 3 * compute_sufficient_size(build_hypothesis(facts)))
    critical_counts = (
        -(-sizes * round(100 * expected_mean) // 100) if power is None else stats.binom.ppf(power, sizes, expected_mean)
    )
    assert guarantee.holds_from == sizes[stats.binom.cdf(critical_counts, sizes, claim_value) > 0.05][-1] + 1


@pytest.mark.parametrize("population", [61, 400, 1500])
def test_holds_from_matches_scan_up_to_census(population):
    guarantee = solve_plan("below", 0.1, 0.05, power=0.8, population=population)
    sizes = np.arange(1, population + 1)
    critical_counts = stats.hypergeom.ppf(0.8, population, math.ceil(Fraction(population, 20)), sizes)
    error_probabilities = stats.hypergeom.cdf(critical_counts, population, math.ceil(Fraction(population, 10)), sizes)
    assert guarantee.holds_from == sizes[error_probabilities > 0.05][-1] + 1


def test_holds_from_is_none_when_not_proved():
    assert solve_plan("below", 0.5, 0.499, power=0.8).holds_from is None
