"""The numbers in the proofs of lower bounds, recomputed from the process and the level that they print."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest
from mpmath import exp, mpf, sqrt
from scipy.stats import binom

from tests.derivation_text.corpus import render_case
from tests.derivation_text.printed import assert_prints, read_number
from tests.derivation_text.references import (
    assert_prints_all,
    compute_binomial_pmf,
    compute_crossing_probabilities,
    compute_normal_tail,
    compute_tilted_tail_bound,
    compute_truncated_crossing_probability,
    convert_to_mpf,
    read_mpf,
)

pytestmark = pytest.mark.usefixtures("high_precision")


def load_lower_bound(case_name):
    """Return the last section of the derivation, which is the proof of the lower bound."""
    lines = render_case(case_name).derivation.splitlines()
    # A heading has no final punctuation and precedes a numbered step.
    heading_indices = [
        index
        for index, line in enumerate(lines[:-1])
        if re.fullmatch(r"[A-Z][^|.]*", line) and re.match(r"\d+\. ", lines[index + 1])
    ]
    return "\n".join(lines[heading_indices[-1] :])


@pytest.mark.parametrize(
    ("case_name", "decrement", "increment", "step_count", "level"),
    [
        ("sum-bennett", 1, 2, 50, None),
        ("lower-bound-stopped", 1, 2, 10, None),
        ("lower-bound-horizon", 1, 2, 10, 9 + Fraction(1, 10**30)),
        ("lower-bound-delta", 2, 1, 10, 9 + Fraction(1, 10**30)),
    ],
)
def test_two_point_process_without_overshoot(case_name, decrement, increment, step_count, level):
    text = load_lower_bound(case_name)
    level = level or read_number(text, "x =")
    probability = compute_truncated_crossing_probability(decrement, increment, step_count, level)
    assert_prints_all(text, probability, step_count, -decrement, Fraction(1, 3), Fraction(2, 3), rel=1e-9)


@pytest.mark.parametrize(
    ("case_name", "pmf", "unit", "step_count", "two_sided"),
    [
        ("sum-exact-walk", {-3: 0.7, 7: 0.3}, "0.1", 50, False),
        ("exact-walk-forward", {-3: 0.7, 7: 0.3}, "0.1", 400, False),
        ("sum-chernoff-worst-law", {-4: 0.7, 6: 0.3}, "0.1", 50, False),
        ("reflection-fair-two-sided", {-1: 0.5, 1: 0.5}, "1", 60, True),
    ],
)
def test_exact_crossing_probability(case_name, pmf, unit, step_count, two_sided):
    text = load_lower_bound(case_name)
    level = int(read_number(text, "x =") / Fraction(unit))
    probability = compute_crossing_probabilities(pmf, step_count, level, two_sided)[-1]
    assert_prints_all(text, probability, step_count, *(value * Fraction(unit) for value in pmf), rel=1e-9)


def test_two_point_process_with_periodic_looks():
    text = load_lower_bound("lower-bound-strided")
    level, stride = read_number(text, "x ="), 977
    kernel = binom.pmf(np.arange(20), stride, 1 / 10_001)
    surviving, probability = np.ones(1), 0.0  # indexed by the number of increments equal to -1
    for step_count in range(stride, 10**6 + 1, stride):
        surviving = np.convolve(surviving, kernel)[:400]
        crossing_count = max(math.floor((step_count - 10**4 * level) / 10_001) + 1, 0)
        probability += surviving[:crossing_count].sum()
        surviving[:crossing_count] = 0
    assert_prints_all(text, stride, probability, rel=1e-7)


def test_exact_final_sum():
    assert_prints_all(load_lower_bound("sum-exact-tail"), sum(compute_binomial_pmf(50, Fraction(3, 10))[20:]), x=5)


def test_function_of_independent_inputs():
    assert_prints_all(load_lower_bound("sum-mcdiarmid"), 2 * sum(compute_binomial_pmf(1000, 0.5)[531:]), x=0.062)
    assert_prints_all(load_lower_bound("lower-bound-function"), Fraction(1, 4) ** 2, x=0.75 * (1 + 2))


def test_single_jump_process():
    text = load_lower_bound("lower-bound-single-jump")
    level, total_decrement = read_mpf(text, "x ="), 0
    for _ in range(5):
        total_decrement += 2 / (level + total_decrement)
    assert_prints_all(text, total_decrement / (level + total_decrement), L=total_decrement)


def test_symmetric_jump_process():
    text = load_lower_bound("lower-bound-symmetric-jump")
    assert_prints_all(text, 1 - (1 - 2 / read_mpf(text, "x =") ** 2) ** 5, n=5)
    assert_prints(text, 2, after="min (1,")


def test_normal_process():
    text = load_lower_bound("lower-bound-normal")
    level = read_mpf(text, "x =")
    reversal_probability = 4 * compute_normal_tail(2 * level / 20)
    probability = max(
        2
        * compute_normal_tail((level + 2 * z_score) / 20)
        / (0.5 + compute_normal_tail(z_score) + reversal_probability)
        for z_score in (mpf(2), mpf(4))
    )
    assert_prints_all(text, probability, m=0)


def compute_overshoot_margin(pmf):
    third_moment, variance = (sum(abs(value) ** order * mass for value, mass in pmf) for order in (3, 2))
    return max(abs(value) for value, _ in pmf) + 2 * third_moment / variance


@pytest.mark.parametrize("two_sided", [False, True])
def test_long_sum(two_sided):
    text = load_lower_bound("lower-bound-long-sum" + "-two-sided" * two_sided)
    level, pmf = read_mpf(text, "x ="), [(-1, mpf(2) / 3), (2, mpf(1) / 3)]
    margin = compute_overshoot_margin(pmf)
    tails = sum(
        compute_tilted_tail_bound([(sign * value, mass) for value, mass in pmf], 10**12, level + margin)
        for sign in ((1, -1) if two_sided else (1,))
    )
    reversal_probability = two_sided * exp(-((2 * level) ** 2) / (2 * (2 * 10**12 + 2 * 2 * level / 3)))
    assert_prints_all(text, tails / (0.5 + reversal_probability), 0.56, 2 * 0.56, b=2, **{"b + c": margin})


def test_long_sum_with_one_look():
    text = load_lower_bound("lower-bound-long-sum-one-look")
    pmf = [(count - mpf("0.8"), mpf(mass)) for count, mass in enumerate(("0.35", "0.5", "0.15"))]
    assert_prints_all(text, compute_tilted_tail_bound(pmf, 10**12, read_mpf(text, "x =")), 2 * 0.56)


def test_long_sum_with_negative_drift():
    text = load_lower_bound("lower-bound-drift")
    drift, margin = Fraction(10**6, 10**4), compute_overshoot_margin([(-0.3, 0.7), (0.7, 0.3)])
    count = math.floor(300_000 + read_number(text, "x =") + drift + Fraction(f"{margin:.10f}"))
    assert_prints_all(text, drift, b=0.7, **{"b + c": margin})
    assert_prints(text, 2 * binom.sf(count, 10**6, 0.3), rel=1e-8)


def test_long_uniform_sum():
    text = load_lower_bound("lower-bound-uniform")
    level, remainder = read_mpf(text, "x ="), read_mpf(text, "r =")
    pmf = [((index - mpf("63.5")) / 64, mpf(1) / 128) for index in range(128)]
    margin, failure_probability = compute_overshoot_margin(pmf), exp(-6 * remainder**2 * 64**2 / 10**6)
    assert remainder == pytest.approx(3 * sqrt(mpf(10**6) / 12) / 64, rel=1e-4)
    assert_prints(text, failure_probability)
    assert_prints_all(text, 128, b=pmf[-1][0], **{"b + c": margin})
    tail = compute_tilted_tail_bound(pmf, 10**6, level + remainder + margin)
    assert_prints(text, 2 * tail * (1 - failure_probability), rel=1e-8)


def test_process_with_final_run():
    text = load_lower_bound("lower-bound-final-run")
    level, run_length = read_number(text, "x ="), int(read_number(text, "J ="))
    trigger = math.ceil(level) - run_length
    probability = previous_success = 0
    times = [int(numeral.replace(",", "")) for numeral in re.search(r"times t_j: ([\d,; ]+)", text)[1].split(";")]
    assert times == [math.floor(5000 * (1 - Fraction(index, 32) ** 2)) for index in range(1, 32)]
    for time in times:
        success = convert_to_mpf(Fraction(5000 - time, 5000 - time + run_length)) ** run_length
        probability += 2 * binom.sf((time + trigger) // 2, time, 0.5) * (success - previous_success)
        previous_success = success
    assert_prints_all(text, probability, 31, 2 * 0.56, v=5000, b=1, rel=1e-9)
