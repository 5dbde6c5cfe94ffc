"""The width of the order-independent default at one look, relative to a pinned order-dependent method.

Each cell is a ratio of mean widths of two-sided 95% intervals over `default_rng(0..9)`, on rows in random
order. The last column is the CPU time of the default on a million rows.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from tailcert import api
from tailcert.certificate.issue import Certificate
from tailcert.numerics.arrays import FloatArray

SIZES = (100, 1000, 10_000)
SEED_COUNT = 10
BINARY, BOUNDED = "values: [0, 1]", "range: [0, 1]"
Sampler = Callable[[np.random.Generator, int], FloatArray]


def sample_revenue(rng: np.random.Generator, n: int) -> FloatArray:
    return rng.binomial(1, 0.1, n) * np.minimum(rng.lognormal(3.5, 1, n), 500) / 500


DISTRIBUTIONS: dict[str, tuple[str, Sampler]] = {
    "Rate 5%": (BINARY, lambda rng, n: rng.binomial(1, 0.05, n) * 1.0),
    "Rate 50%": (BINARY, lambda rng, n: rng.binomial(1, 0.5, n) * 1.0),
    "Rate 90%": (BINARY, lambda rng, n: rng.binomial(1, 0.9, n) * 1.0),
    "Revenue": (BOUNDED, sample_revenue),
    "Beta(40, 5)": (BOUNDED, lambda rng, n: rng.beta(40, 5, n)),
    "Uniform": (BOUNDED, lambda rng, n: rng.random(n)),
}


@dataclass(frozen=True)
class Setting:
    keys: str
    variables: str = ""
    shares: tuple[float, ...] = ()
    sampling_fraction: float = 1.0
    has_exact_binary_method: bool = False


ARMS = "compare: {outcome: Y, treated: A}\nsampling: iid"
POPULATION = "mean: Y\nsampling: without-replacement\npopulation: POPULATION"
SETTINGS = {
    "Arms, share 50%": Setting(ARMS, "A: {distribution: bernoulli(0.5)}", (0.5,)),
    "Arms, share 20%": Setting(ARMS, "A: {distribution: bernoulli(0.2)}", (0.2,)),
    "Arms, varying share": Setting(
        ARMS, "q: {values: [0.4, 0.5], predictable: true}, A: {distribution: bernoulli(q)}", (0.4, 0.5)
    ),
    "Adaptive `count_when`": Setting(
        "mean: Y\nsampling: iid\ncount_when: G == 1", "G: {values: [0, 1], predictable: true}"
    ),
    "`same-mean`": Setting("mean: Y\nsampling: same-mean", has_exact_binary_method=True),
    **{
        f"Without replacement, {fraction:.1%}": Setting(POPULATION, "", (), fraction, True)
        for fraction in (0.001, 0.02, 0.5, 0.9)
    },
}


@cache
def solve_plan(setting: Setting, domain: str, n: int, method: str) -> Certificate:
    keys = setting.keys.replace("POPULATION", str(round(n / setting.sampling_fraction)))
    variables = f"variables: {{Y: {{{domain}}}, {setting.variables}}}"
    return api.solve(api.parse(f"{variables}\n{keys}\nhorizon: data\ndelta: 0.05\nmethod: {method}"))


def sample_columns(setting: Setting, sampler: Sampler, n: int, seed: int) -> dict[str, FloatArray]:
    rng = np.random.default_rng(seed)
    shares = rng.choice(setting.shares or (0.5,), n)
    return {"Y": sampler(rng, n), "q": shares, "A": rng.binomial(1, shares) * 1.0, "G": np.ones(n)}


def measure_width(plan: Certificate, columns: dict[str, FloatArray]) -> float:
    outcome = api.evaluate(plan, columns).outcome
    return float(outcome.upper - outcome.lower)


def measure_ratio(setting: Setting, domain: str, sampler: Sampler, n: int) -> float:
    samples = [sample_columns(setting, sampler, n, seed) for seed in range(SEED_COUNT)]
    default_width, betting_width = (
        sum(measure_width(solve_plan(setting, domain, n, method), columns) for columns in samples)
        for method in ("auto", "betting")
    )
    return default_width / betting_width


def measure_seconds(setting: Setting) -> float:
    domain, sampler = DISTRIBUTIONS["Beta(40, 5)"]
    plan, columns = solve_plan(setting, domain, 10**6, "auto"), sample_columns(setting, sampler, 10**6, 0)
    start = time.process_time()
    measure_width(plan, columns)
    return time.process_time() - start


def main(name_filter: str = "") -> None:
    print("| Ratio at n = 100, 1,000, 10,000 |", " | ".join(DISTRIBUTIONS), "| Seconds |")
    print("|---" * (len(DISTRIBUTIONS) + 2) + "|")
    for name, setting in SETTINGS.items():
        if name_filter in name:
            cells = [
                "exact"
                if domain == BINARY and setting.has_exact_binary_method
                else ", ".join(f"{measure_ratio(setting, domain, sampler, n):.2f}" for n in SIZES)
                for domain, sampler in DISTRIBUTIONS.values()
            ]
            print(f"| {name} |", " | ".join(cells), f"| {measure_seconds(setting):.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
