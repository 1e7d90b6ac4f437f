"""What becomes of each pair: the set that it joins, or the reason that it is dropped."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from levtprobe.errors import InputError

DEFAULT_HELD_OUT = {"test": 1000, "valid": 200}  # For each domain, but at most a twentieth of it.


class Destination(IntEnum):
    train = 0
    valid = 1
    test = 2
    empty = 3
    too_long = 4
    uneven = 5
    duplicate = 6
    held_out_source = 7


def filter_pairs(facts: np.ndarray, longest: int, ratio: float) -> np.ndarray:
    """Each pair's Destination, with all that are kept in `train`. Of equal pairs the first is kept."""
    shorter, longer = facts["words"].min(1), facts["words"].max(1)
    repeated = np.ones(len(facts), bool)
    repeated[np.unique(facts["pair"], return_index=True)[1]] = False
    # The two words of slack keep "Go!" and "Allez-y, je vous en prie !".
    reasons = [shorter == 0, longer > longest, longer > ratio * (shorter + 2), repeated]
    return np.select(
        reasons, [Destination.empty, Destination.too_long, Destination.uneven, Destination.duplicate], Destination.train
    ).astype(np.int8)


def hold_out(
    destinations: np.ndarray,
    facts: np.ndarray,
    domains: Sequence[str],
    sizes: dict[str, int | None],
    excluded: np.ndarray,
) -> None:
    """Move pairs of each domain into `valid` and `test`, and drop every other pair that has one of their sources.

    The sources with the lowest hashes are taken, so the choice is random but does not depend on the corpus's order.
    `excluded` holds the keys of further sources to drop.
    """
    keys = facts["key"]
    destinations[(destinations == Destination.train) & np.isin(keys, excluded)] = Destination.held_out_source
    rows = np.flatnonzero(destinations == Destination.train)
    rows = rows[np.unique(keys[rows], return_index=True)[1]]  # Each source's first pair, by hash.
    rows = rows[np.argsort(facts["domain"][rows], kind="stable")]
    bounds = np.searchsorted(facts["domain"][rows], np.arange(1, len(domains)))
    for domain, candidates in zip(domains, np.split(rows, bounds), strict=True):
        test, valid = (
            min(most, len(candidates) // 20) if (size := sizes[name]) is None else size
            for name, most in DEFAULT_HELD_OUT.items()
        )
        if 0 < len(candidates) <= test + valid:
            raise InputError(
                f"The domain {domain} has {len(candidates):,} different sources, too few to hold out {test + valid:,} "
                "and still train. Lower --valid-size and --test-size."
            )
        destinations[candidates[:test]] = Destination.test
        destinations[candidates[test : test + valid]] = Destination.valid
    held = keys[(destinations == Destination.valid) | (destinations == Destination.test)]
    destinations[(destinations == Destination.train) & np.isin(keys, held)] = Destination.held_out_source
