"""Random integers from SHA-256. Stored samples depend on this algorithm, so it never changes."""

import hashlib
from collections.abc import Iterator
from itertools import count

ALGORITHM = "SHA-256 of `seed,counter` for counter = 1, 2, ..., as a big-endian number, modulo the number of units"


def generate_uniform_integers(seed: str, bound: int) -> Iterator[int]:
    """Yield independent uniform integers from 0 to `bound` - 1, determined by `seed`."""
    # The last, incomplete block of `bound` hash values would cause modulo bias.
    rejection_limit = 2**256 - 2**256 % bound
    for counter in count(1):
        number = int.from_bytes(hashlib.sha256(f"{seed},{counter}".encode()).digest(), "big")
        if number < rejection_limit:
            yield number % bound


def generate_distinct_integers(seed: str, bound: int) -> Iterator[int]:
    """Yield the integers of `seed` without repeats: a uniform permutation of `range(bound)`."""
    seen: set[int] = set()
    for number in generate_uniform_integers(seed, bound):
        if number not in seen:
            seen.add(number)
            yield number
            if len(seen) == bound:
                return
