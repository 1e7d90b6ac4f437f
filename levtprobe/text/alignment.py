"""The oracle: the fewest deletions and insertions that turn a hypothesis into its target.

Ties break as in fairseq's libnat. Walking back from the end, it prefers to insert, then to delete, then to keep.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levtprobe.compiling import compiled

Flags = NDArray[np.bool_]
Numbers = NDArray[np.int64]


@dataclass(frozen=True)
class Edits:
    delete: list[bool]  # One flag for each token of the hypothesis.
    gaps: list[int]  # How many tokens each gap lacks, after those deletions. There is one more gap than tokens.
    missing: list[int]  # The tokens that fill the gaps, in order.


def align(hypothesis: Sequence[int], target: Sequence[int]) -> Edits:
    """The edits for one pair of sentences, given without markers."""
    delete, missing = align_packed(hypothesis, [len(hypothesis)], target, [len(target)])
    flags = missing.tolist()
    gaps = [0]
    for flag in flags:
        if flag:
            gaps[-1] += 1
        else:
            gaps.append(0)
    return Edits(delete.tolist(), gaps, [token for token, flag in zip(target, flags, strict=True) if flag])


def align_packed(
    hypotheses: ArrayLike, hypothesis_lengths: ArrayLike, targets: ArrayLike, target_lengths: ArrayLike
) -> tuple[Flags, Flags]:
    """Align many pairs laid end to end, with or without markers.

    Returns a flag for each hypothesis token (delete it) and one for each target token (it is missing).
    """
    x, x_lengths, y, y_lengths = (
        np.array(values, np.int64) for values in (hypotheses, hypothesis_lengths, targets, target_lengths)
    )
    if len(x_lengths) != len(y_lengths) or x_lengths.sum() != len(x) or y_lengths.sum() != len(y):
        raise ValueError("The lengths do not describe these tokens.")
    return _unmatched(x, x_lengths, y, y_lengths)


@compiled
def _unmatched(xs: Numbers, x_lengths: Numbers, ys: Numbers, y_lengths: Numbers) -> tuple[Flags, Flags]:
    """Flag the tokens on each side that are outside a longest common subsequence."""
    delete, missing = np.ones(len(xs), np.bool_), np.ones(len(ys), np.bool_)
    x0 = y0 = 0
    for pair in range(len(x_lengths)):
        n, m = x_lengths[pair], y_lengths[pair]
        common = np.zeros((n + 1, m + 1), np.int32)  # [i, j]: the subsequence's length for prefixes of i and j tokens.
        for i in range(n):
            for j in range(m):
                if xs[x0 + i] == ys[y0 + j]:
                    common[i + 1, j + 1] = common[i, j] + 1
                else:
                    common[i + 1, j + 1] = max(common[i + 1, j], common[i, j + 1])
        i, j = n, m
        while i and j:
            if common[i, j - 1] == common[i, j]:
                j -= 1
            elif common[i - 1, j] == common[i, j]:
                i -= 1
            else:
                i, j = i - 1, j - 1
                delete[x0 + i] = missing[y0 + j] = False
        x0, y0 = x0 + n, y0 + m
    return delete, missing
