"""Word alignment by IBM Model 2 with a preference for the diagonal, as in fast_align (Dyer et al., 2013)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from levtprobe.compiling import compiled

Numbers = NDArray[np.int64]

ITERATIONS = 5
NULL_PROBABILITY = 0.08  # That a target word translates no source word.
TENSION = 4.0  # How strongly a word prefers source words at the same relative position.


def align_words(sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> Numbers:
    """(links, 2): a source word and a target word for each target word that has a source. Words are numbers from 1."""
    arrays = []
    for sentences, null in ((sources, [0]), (targets, [])):
        arrays.append(np.array([word for sentence in sentences for word in (*null, *sentence)], np.int64))
        arrays.append(np.cumsum([0, *(len(null) + len(sentence) for sentence in sentences)]))
    source_words, _, target_words, _ = arrays
    aligned = source_words[_best_links(*arrays)]
    return np.column_stack([aligned, target_words])[aligned > 0]


@compiled
def _word_pairs(xs: Numbers, x_ends: Numbers, ys: Numbers, y_ends: Numbers) -> tuple[NDArray[np.int32], Numbers]:
    """A number for the two words of every possible link, in order, and the source word of each such number."""
    numbers, links, link = {-1: -1}, np.empty((np.diff(x_ends) * np.diff(y_ends)).sum(), np.int32), 0
    for pair in range(len(x_ends) - 1):
        for y in ys[y_ends[pair] : y_ends[pair + 1]]:
            for x in xs[x_ends[pair] : x_ends[pair + 1]]:
                links[link] = numbers.setdefault(x << 32 | y, len(numbers) - 1)
                link += 1
    return links, np.array([key >> 32 for key in numbers if key >= 0])


@compiled
def _best_links(xs: Numbers, x_ends: Numbers, ys: Numbers, y_ends: Numbers) -> Numbers:
    """Train by expectation maximisation, and give each target word's likeliest place in `xs`."""
    links, owners = _word_pairs(xs, x_ends, ys, y_ends)
    table, best = np.ones(len(owners)), np.zeros(len(ys), np.int64)  # The probability of a target given its source.
    for _ in range(ITERATIONS + 1):
        counts, link = np.zeros(len(owners)), 0
        for pair in range(len(x_ends) - 1):
            n, m = x_ends[pair + 1] - x_ends[pair] - 1, y_ends[pair + 1] - y_ends[pair]
            for j in range(m):
                weights = np.exp(-TENSION * np.abs(np.arange(n + 1) / max(n, 1) - (j + 1) / m))
                weights *= (1 - NULL_PROBABILITY) / max(weights[1:].sum(), 1e-9)
                weights[0] = NULL_PROBABILITY
                own = links[link : link + n + 1]
                weights *= table[own]
                best[y_ends[pair] + j], total = x_ends[pair] + weights.argmax(), weights.sum()
                for i in range(n + 1):
                    counts[own[i]] += weights[i] / total
                link += n + 1
        table = (counts / np.bincount(owners, counts)[owners]).clip(1e-30, 1)
    return best
