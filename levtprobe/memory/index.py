"""An exact search for the most similar sentence.

Two sentences that share s words, repeats counted, have a similarity of at most s / the longer length. An inverted index
gives s for every sentence at once, and the edit distance is computed only where that bound could beat the best so far.
A *term* is the k-th occurrence of a word in a sentence, so that shared terms count repeats correctly.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levtprobe.compiling import compiled
from levtprobe.memory.distance import SIDE_BY_SIDE, Words, distances

Numbers = NDArray[np.int64]
Counts = NDArray[np.uint8]

_COMMON = 48  # A term that one sentence in this many holds is quicker to add as a row of flags than as a list.
_MOST_TERMS = 255  # Shared terms are counted in bytes. A longer query's other terms are assumed to be shared.
_STRIDE = 256  # Sentences that one vector comparison rules out.


class Index(NamedTuple):
    """Sentences in order of length, then of row."""

    words: Words
    starts: Numbers  # Sentence i is words[starts[i] : starts[i + 1]].
    rows: Numbers  # Each sentence's row in the memory.
    lengths: Numbers  # The distinct lengths.
    groups: Numbers  # Sentences groups[g] to groups[g + 1] have lengths[g] words.
    terms: Numbers  # Word w's terms are terms[w] to terms[w + 1].
    holders: Words  # Term t is in the sentences holders[lists[t] : lists[t + 1]].
    lists: Numbers
    flag_rows: Numbers  # A common term's row in `flags`, else -1.
    flags: Counts  # (common terms, sentences)


def pack(sentences: Sequence[bytes]) -> tuple[Words, Numbers]:
    """Sentences, each the bytes of its 32-bit word numbers, as one array and the offsets into it."""
    sizes = np.fromiter(map(len, sentences), np.int64, len(sentences)) // 4
    return np.frombuffer(bytearray().join(sentences), np.uint32), _offsets(sizes)


def build(rows: dict[bytes, int], vocabulary: int) -> Index:
    """Index distinct, non-empty sentences, given in order of row."""
    sentences = sorted(rows, key=len)
    words, starts = pack(sentences)
    lengths, sizes = np.unique(np.diff(starts), return_counts=True)
    repeats, most = _repeats(words, starts, vocabulary)
    terms = _offsets(most)
    term_at = terms[words] + repeats
    owners = np.arange(len(sentences), dtype=np.uint32).repeat(np.diff(starts))
    frequencies = np.bincount(term_at, minlength=terms[-1])
    holders, lists = owners[term_at.argsort(kind="stable")], _offsets(frequencies)
    common = np.flatnonzero(frequencies > max(_COMMON, len(sentences) // _COMMON))
    flag_rows = np.full(len(frequencies), -1, np.int64)
    flag_rows[common] = np.arange(len(common))
    flags = np.zeros((len(common), len(sentences)), np.uint8)
    for row, term in zip(flags, common, strict=True):
        row[holders[lists[term] : lists[term + 1]]] = 1
    names = np.fromiter(map(rows.__getitem__, sentences), np.int64, len(sentences))
    return Index(words, starts, names, lengths, _offsets(sizes), terms, holders, lists, flag_rows, flags)


def _offsets(sizes: Numbers) -> Numbers:
    return np.concatenate([np.zeros(1, np.int64), sizes.cumsum()])


@compiled
def _repeats(words: Words, starts: Numbers, vocabulary: int) -> tuple[Numbers, Numbers]:
    """How often each word has already occurred in its sentence, and each word's highest count in a sentence."""
    repeats, most, seen = np.empty(len(words), np.int64), np.zeros(vocabulary, np.int64), np.zeros(vocabulary, np.int64)
    for sentence in range(len(starts) - 1):
        for at in range(starts[sentence], starts[sentence + 1]):
            repeats[at] = seen[words[at]]
            seen[words[at]] += 1
            most[words[at]] = max(most[words[at]], repeats[at] + 1)
        for at in range(starts[sentence], starts[sentence + 1]):
            seen[words[at]] = 0
    return repeats, most


@compiled
def search(
    index: Index, words: Words, starts: Numbers, floor: float, fewest_edits: int
) -> tuple[Numbers, NDArray[np.float64]]:
    """Each query's earliest best row and its similarity, or -1 and 0 if none is above 0 and at least `floor`.

    With `fewest_edits` at 1, a sentence with the query's own words is no match.
    """
    vocabulary = len(index.terms) - 1
    rows, similarities = np.full(len(starts) - 1, -1, np.int64), np.zeros(len(starts) - 1)
    repeats, _ = _repeats(words, starts, vocabulary)
    shared, places = np.empty(len(index.rows), np.uint8), np.zeros(vocabulary, np.uint64)
    for query in range(len(rows)):
        first, last = starts[query], starts[query + 1]
        common, uncounted = _count_rare(index, words[first:last], repeats[first:last], shared)
        rows[query], best = _best(index, words[first:last], shared, common, uncounted, floor, fewest_edits, places)
        similarities[query] = best if rows[query] >= 0 else 0.0
    return rows, similarities


@compiled
def _count_rare(index: Index, query: Words, repeats: Numbers, shared: Counts) -> tuple[Numbers, int]:
    """Count each sentence's rare shared terms. Return the common terms' flag rows, and how many were left out."""
    shared[:] = 0
    common, found, counted, holders = np.empty(_MOST_TERMS, np.int64), 0, 0, index.holders
    for at in range(len(query)):
        term = index.terms[query[at]] + repeats[at]
        if term >= index.terms[query[at] + 1]:
            continue
        counted += 1
        if counted > _MOST_TERMS:
            continue
        if index.flag_rows[term] >= 0:
            common[found] = index.flag_rows[term]
            found += 1
        else:
            for holder in holders[index.lists[term] : index.lists[term + 1]]:
                shared[holder] += 1
    return common[:found], max(0, counted - _MOST_TERMS)


@compiled
def _best(
    index: Index,
    query: Words,
    shared: Counts,
    common: Numbers,
    uncounted: int,
    floor: float,
    fewest_edits: int,
    places: NDArray[np.uint64],
) -> tuple[int, float]:
    """Go through the lengths, the most promising first, until no sentence of the next could be good enough."""
    row, best, rows, flags, starts = -1, floor, index.rows, index.flags, index.starts
    ceilings = np.minimum(index.lengths, len(query)) / np.maximum(index.lengths, len(query))
    candidates, candidate_starts = (
        np.empty(_STRIDE + SIDE_BY_SIDE, np.int64),
        np.empty(_STRIDE + SIDE_BY_SIDE, np.uint64),
    )
    for group in np.argsort(-ceilings):
        if ceilings[group] < best:
            break
        length, first, last = index.lengths[group], index.groups[group], index.groups[group + 1]
        longer, counts, waiting = max(length, len(query)), shared[first:last], 0
        for flag_row in common:
            _add(counts, flags[flag_row, first:last])
        for start in range(first, last, _STRIDE):
            end = min(start + _STRIDE, last)
            # A later row has to beat the best; an earlier one only has to equal it.
            margin = 1e-9 if 0 <= row < rows[start] else -1e-9
            needed = max(1, math.ceil(best * longer + margin)) - uncounted
            if _highest(shared[start:end]) >= needed:
                for sentence in range(start, end):
                    candidates[np.uint64(waiting)] = sentence
                    waiting += shared[np.uint64(sentence)] >= needed
            if waiting >= SIDE_BY_SIDE or (waiting and end == last):
                for slot in range(waiting):
                    candidate_starts[slot] = starts[candidates[slot]]
                for slot, distance in enumerate(
                    distances(query, index.words, candidate_starts[:waiting], length, places)
                ):
                    similarity, name = (longer - distance) / longer, rows[candidates[slot]]
                    is_better = similarity > best or (similarity == best and not 0 <= row < name)
                    if fewest_edits <= distance < longer and is_better:
                        row, best = name, similarity
                waiting = 0
    return row, best


@compiled
def _add(counts: Counts, flags: Counts) -> None:
    for at in range(len(counts)):
        counts[at] += flags[at]


@compiled
def _highest(counts: Counts) -> np.uint8:
    highest = np.uint8(0)
    for at in range(len(counts)):
        highest = max(highest, counts[at])
    return highest
