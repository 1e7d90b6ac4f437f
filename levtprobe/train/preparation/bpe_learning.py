"""Learning BPE codes. They equal subword-nmt's, but a heap finds each merge, where that library scans every pair."""

import heapq
from array import array
from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

from levtprobe.progress import Progress, silent
from levtprobe.text.codes import END_OF_WORD

MOST_WORDS = 1_000_000  # Only this many of the most frequent words are learned from, which bounds memory.

_Pair = tuple[str, str]


class _Reversed(tuple[str, str]):
    """A pair that sorts backwards: among equally frequent pairs, subword-nmt merges the last in alphabetical order."""

    __slots__ = ()
    __lt__ = tuple.__gt__


def learn_codes(counts: Mapping[str, int], merges: int, progress: Progress = silent) -> bytes:
    """Version 0.2 codes. There are fewer than `merges` if no pair of pieces is left that occurs twice."""
    kept = sorted(counts, key=counts.__getitem__, reverse=True)[:MOST_WORDS]
    words = [[*word[:-1], word[-1] + END_OF_WORD] for word in kept]
    weights = [counts[word] for word in kept]
    frequency: dict[_Pair, int] = defaultdict(int)
    holders: dict[_Pair, array[int]] = defaultdict(lambda: array("i"))  # The words that hold, or once held, a pair.
    for index, word in enumerate(words):
        for pair in pairwise(word):
            frequency[pair] += weights[index]
            holders[pair].append(index)
    heap = [(-count, _Reversed(pair)) for pair, count in frequency.items() if count > 1]
    heapq.heapify(heap)

    lines = ["#version: 0.2\n"]
    while heap and len(lines) <= merges:
        noted, best = heapq.heappop(heap)
        if frequency[best] != -noted:  # It has become rarer since it was pushed.
            if frequency[best] > 1:
                heapq.heappush(heap, (-frequency[best], best))
            continue
        lines.append(f"{best[0]} {best[1]}\n")
        joined, grown = best[0] + best[1], set()
        for index in set(holders.pop(best)):
            old, weight = words[index], weights[index]
            new = words[index] = _merge(old, best, joined)
            if len(new) == len(old):
                continue
            for pair in pairwise(old):
                frequency[pair] -= weight
            for pair in pairwise(new):
                frequency[pair] += weight
                if joined in pair:
                    holders[pair].append(index)
                    grown.add(pair)
        for pair in grown:
            if frequency[pair] > 1:
                heapq.heappush(heap, (-frequency[pair], _Reversed(pair)))
        if len(lines) % 100 == 0:
            progress("Learning BPE", len(lines), merges)
    return "".join(lines).encode()


def _merge(word: list[str], pair: _Pair, joined: str) -> list[str]:
    left, right = pair
    merged = [word[0]]
    for piece in word[1:]:
        if piece == right and merged[-1] == left:
            merged[-1] = joined
        else:
            merged.append(piece)
    return merged
