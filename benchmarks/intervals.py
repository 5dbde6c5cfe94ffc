"""Widths and times of tailcert's intervals, beside those of ville (`pip install ville`).

Widths are means of two-sided 95% intervals over `default_rng(0..29)`. Times are CPU times of
`api.evaluate` on an array, with the checks of the data and the plot.
"""

import time
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from ville import BettingCS

from tailcert import api
from tailcert.certificate.issue import Certificate
from tailcert.numerics.arrays import FloatArray

DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, int], FloatArray]] = {
    "Bernoulli(0.5)": lambda rng, n: rng.binomial(1, 0.5, n) * 1.0,
    "Bernoulli(0.05)": lambda rng, n: rng.binomial(1, 0.05, n) * 1.0,
    "Beta(10, 30)": lambda rng, n: rng.beta(10, 30, n),
}
QUESTIONS = {
    "One look": "sampling: iid\nhorizon: data",
    "Continuous, to a horizon": "sampling: iid\nhorizon: {n}\nlooks: continuous",
    "Unlimited, focus [100, 1000]": "sampling: iid\nhorizon: unlimited\nfocus: [100, 1000]",
    "Unlimited, default focus": "sampling: iid\nhorizon: unlimited",
    "Drifting, one look": "sampling: drifting\nhorizon: data",
}
WidthFunction = Callable[[FloatArray], float]


@cache
def solve_plan(question: str, n: int) -> Certificate:
    spec = "variables:\n  X:\n    range: [0, 1]\nmean: X\ndelta: 0.05\n" + question.format(n=n)
    return api.solve(api.parse(spec))


def measure_width(question: str, values: FloatArray) -> float:
    outcome = api.evaluate(solve_plan(question, len(values)), values).outcome
    return float(outcome.upper - outcome.lower)


def measure_ville_width(values: FloatArray) -> float:
    lower, upper = BettingCS().update(values).interval()
    return float(upper - lower)


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_widths(methods: dict[str, WidthFunction]) -> None:
    print_row("Width at n = 100, 1000", *DISTRIBUTIONS)
    print_row(*["---"] * (1 + len(DISTRIBUTIONS)))
    for name, measure in methods.items():
        means = [
            [np.mean([measure(sampler(np.random.default_rng(seed), n)) for seed in range(30)]) for n in (100, 1000)]
            for sampler in DISTRIBUTIONS.values()
        ]
        print_row(name, *(f"{small:.4f}, {large:.4f}" for small, large in means))


def print_times(methods: dict[str, WidthFunction], n: int) -> None:
    print_row(f"Seconds for {n:,} values", *DISTRIBUTIONS)
    print_row(*["---"] * (1 + len(DISTRIBUTIONS)))
    samples = [sampler(np.random.default_rng(0), n) for sampler in DISTRIBUTIONS.values()]
    for name, measure in methods.items():
        print_row(name, *(f"{measure_seconds(measure, values):.2f}" for values in samples))


def measure_seconds(measure: WidthFunction, values: FloatArray) -> float:
    start = time.process_time()
    measure(values)
    return time.process_time() - start


def main() -> None:
    tailcert_methods: dict[str, WidthFunction] = {
        name: partial(measure_width, question) for name, question in QUESTIONS.items()
    }
    all_methods = tailcert_methods | {"ville BettingCS (unlimited)": measure_ville_width}
    print_widths(all_methods)
    for methods, n in ((all_methods, 10**6), (tailcert_methods, 10**7)):
        for question in QUESTIONS.values():
            solve_plan(question, n)
        print()
        print_times(methods, n)


if __name__ == "__main__":
    main()
