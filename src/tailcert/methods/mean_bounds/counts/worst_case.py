"""The count of ones among 0/1 observations, and the rate that maximizes the failure probability."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from tailcert.methods.mean_bounds.counts.zubkov_serov import bound_count_tail
from tailcert.numerics.balls import ProvedValue, add_values, get_lower_bound, get_upper_bound
from tailcert.numerics.counts import CountDistribution


@dataclass(frozen=True)
class WorstCase:
    """`bound` holds for all rates. The failure probability at or just above `rate` is at least `attained`."""

    bound: Fraction = Fraction(0)
    attained: Fraction = Fraction(0)
    rate: Fraction = Fraction(0)
    counts: tuple[int, int] | None = None  # at that rate, the failures are the counts up to and from these

    def select_worse(self, other: "WorstCase") -> "WorstCase":
        return other if other.bound > self.bound else self


@dataclass(frozen=True)
class CountModel(ABC):
    """A failure is a sample proportion more than `radius` below the rate or, if `is_two_sided`, above it."""

    is_two_sided: bool
    population: int | None = field(default=None, kw_only=True)

    def compute_lower_tail(self, count: int, size: int, rate: Fraction) -> ProvedValue:
        distribution = CountDistribution(rate, self.population)
        return distribution.compute_lower_tail(count, min(size, self.population or size))

    @abstractmethod
    def find_worst_case(self, size: int, radius: Fraction, target: Fraction | None = None) -> WorstCase:
        """Maximize over the rate. Stop early once `attained` exceeds `target` or `bound` does not."""

    @abstractmethod
    def get_scan_budget(self, size: int) -> int:
        """Return the work limit on the number of sizes that are evaluated near `size`."""

    def get_scan_limit(self, size: int, delta: Fraction) -> int:
        """Reduce that limit for `delta` above 1/2, where most rates are almost the worst."""
        return self.get_scan_budget(size) // (1 if 2 * delta <= 1 else 20)

    def allows_rate(self, rate: Fraction) -> bool:
        return 0 <= rate <= 1

    def get_denominator(self, size: int) -> int | None:
        """Return the common denominator of all differences between a proportion and a rate, if any."""
        return None

    @abstractmethod
    def filter_sizes(self, sizes: Sequence[int], radius: Fraction, delta: Fraction) -> Iterable[int]:
        """Return the `sizes`, which are just below a feasible size, that may be feasible too."""

    def compute_monotone_bound(self, size: int, radius: Fraction) -> ProvedValue:
        """Return a bound on the worst failure probability that is nonincreasing in `size`."""
        return (1 + self.is_two_sided) * bound_count_tail(size, radius)

    def bound_failure(self, size: int, rate: Fraction, radius: Fraction, *, inclusive: bool = False) -> ProvedValue:
        """Return the failure probability at `rate`. If `inclusive`, a distance equal to `radius` fails."""

        def compute_tail(mean: Fraction) -> ProvedValue:
            threshold = size * (mean - radius)
            count = math.floor(threshold) if inclusive else math.ceil(threshold) - 1
            return self.compute_lower_tail(count, size, mean)

        if inclusive and self.is_two_sided and radius == 0:
            return Fraction(1)
        tail = compute_tail(rate)
        return add_values(tail, compute_tail(1 - rate)) if self.is_two_sided else tail

    def evaluate_rate(
        self, size: int, rate: Fraction, low: int, high: int
    ) -> tuple[WorstCase, ProvedValue, ProvedValue]:
        """Return P(Z <= `low` or Z >= `high`) at `rate`, and the two tails."""
        lower = self.compute_lower_tail(low, size, rate)
        upper = self.compute_lower_tail(size - high, size, 1 - rate) if self.is_two_sided else Fraction(0)
        total = add_values(lower, upper)
        return WorstCase(get_upper_bound(total), get_lower_bound(total), rate, (low, high)), lower, upper
