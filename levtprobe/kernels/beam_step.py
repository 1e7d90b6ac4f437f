"""The two parts of a beam search's step that are not matrix products."""

import numpy as np
from torch import Tensor

from levtprobe.compiling import compiled
from levtprobe.kernels.arrays import Array, as_array, padded_scores, row_maximum
from levtprobe.kernels.vectors import (
    LANES,
    above,
    exp,
    fma,
    lane_sum,
    load,
    load_repeated,
    lowest_bit,
    repeated,
    store,
)


def attend_to_rows(queries: Tensor, table: Tensor, rows: Array, heads: int) -> Tensor:
    """Query n attends to the keys and values `table[rows[n]]`. The results take the place of their queries."""
    _attend_to_rows(as_array(queries), as_array(table), rows, heads)
    return queries


@compiled
def _attend_to_rows(queries: Array, table: Array, rows: Array, heads: int) -> None:
    dim, length = queries.shape[1], rows.shape[1]
    size = dim // heads
    weights = np.empty((heads, length + -length % LANES), np.float32)
    for query, own in enumerate(rows):
        weights[:, length:] = -np.inf
        for place, row in enumerate(own):
            for head in range(heads):
                total = repeated(0)
                for column in range(head * size, (head + 1) * size, LANES):
                    total = fma(load(queries, query, column), load(table, row, column), total)
                weights[head, place] = lane_sum(total) * size**-0.5
        for head in range(heads):
            highest, total = repeated(row_maximum(weights, head)), repeated(0)
            for place in range(0, length, LANES):
                weight = exp(load(weights, head, place) - highest)
                store(weights, head, place, weight)
                total = total + weight
            share = repeated(1 / lane_sum(total))
            for column in range(head * size, (head + 1) * size, LANES):
                total = repeated(0)
                for place, row in enumerate(own):
                    total = fma(load_repeated(weights, head, place), load(table, row, dim + column), total)
                store(queries, query, column, total * share)


def best_continuations(logits: Tensor, sums: Array, end: int, count: int) -> tuple[Array, Array, Array]:
    """`logits` has a row for each of the (sentences, hypotheses) in `sums`, which are their log-probabilities so far.

    Returns each hypothesis's total if the word `end` follows. Then, for each sentence, the `count` best totals for
    the words after `end`, in descending order, and their places as hypothesis x words + word.
    """
    return _best_continuations(padded_scores(logits.float()), logits.shape[1], sums, end, count)


@compiled
def _best_continuations(logits: Array, words: int, sums: Array, end: int, count: int) -> tuple[Array, Array, Array]:
    sentences, width = sums.shape
    ends = np.empty((sentences, width), np.float32)
    best, places = np.full((sentences, count), -np.inf, np.float32), np.zeros((sentences, count), np.int64)
    for sentence in range(sentences):
        for hypothesis in range(width):
            row, total = sentence * width + hypothesis, repeated(0)
            highest = row_maximum(logits, row)
            for start in range(0, words, LANES):
                total = total + exp(load(logits, row, start) - repeated(highest))
            log_total, before = np.log(lane_sum(total)), sums[sentence, hypothesis]
            ends[sentence, hypothesis] = logits[row, end] - highest - log_total + before
            for start in range(0, words, LANES):
                totals = load(logits, row, start) - repeated(highest) - repeated(log_total) + repeated(before)
                bits = above(totals, repeated(best[sentence, -1]))
                while bits:
                    word, bits = start + lowest_bit(bits), bits & (bits - 1)
                    if word > end:
                        score = logits[row, word] - highest - log_total + before
                        _insert(best[sentence], places[sentence], score, hypothesis * words + word)
    return ends, best, places


@compiled
def _insert(best: Array, places: Array, score: float, place: int) -> None:
    """Insert a score into a list in descending order, and drop the last entry."""
    rank = len(best)
    while rank and score > best[rank - 1]:
        rank -= 1
        if rank + 1 < len(best):
            best[rank + 1], places[rank + 1] = best[rank], places[rank]
        best[rank], places[rank] = score, place
