"""Roll-ins: the hypotheses that a model learns to edit.

Each random number is a hash of the seed, the update, the pair and the position. So a pair gets the same roll-in
in whichever batch or process it lands, and a resumed run has no generator to restore.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from levtprobe.model.packing import Index, Packed, Spans
from levtprobe.text.alignment import Flags, align_packed
from levtprobe.text.ids import BOS, EOS
from levtprobe.train.data import Split
from levtprobe.train.databin import Sentences
from levtprobe.train.recipe import Recipe

Draws = NDArray[np.float64]


@dataclass(frozen=True)
class Batch:
    sources: Sequence[Sequence[int]]
    targets: Packed
    starts: Packed  # The reference with random tokens dropped, or the translation-memory match.
    draws: Draws  # For each row of `targets`: the number that samples a token there.
    kept: Flags | None = None  # For each row of `targets`: whether it was among those that were not dropped.


def random_draws(seed: int, update: int, pairs: Index, spans: Spans, stream: int = 0) -> tuple[Draws, Draws]:
    """Two numbers for each pair and two for each row, as (2, pairs) and (2, rows). Streams are independent."""
    keys = np.random.SeedSequence([seed, update]).generate_state(4 * stream + 4, np.uint64)[-4:, None]
    by_pair = _mix(keys + _mix(pairs.astype(np.uint64)))
    by_row = _mix(by_pair[2:].repeat(spans.lengths, 1) + spans.positions().astype(np.uint64))
    return _uniform(by_pair[:2]), _uniform(by_row)


def roll_in(split: Split, pairs: Index, recipe: Recipe, update: int) -> Batch:
    targets = Packed.of(pack_sentences(split.target, pairs), BOS, EOS)
    (shares, coins), (scores, draws) = random_draws(recipe.seed, update, pairs, targets.spans)
    kept = thin(targets, shares, scores)
    starts = select(targets, kept)
    if recipe.with_memory and split.matches is not None:
        lengths = split.matches.lengths[pairs]
        chosen = (coins < recipe.match_probability) & (lengths > 0) & (lengths <= recipe.model.longest_target)
        matches = Packed.of(pack_sentences(split.matches, pairs), BOS, EOS)
        starts = choose_sentences(chosen, matches, starts)
    return Batch(pack_sentences(split.source, pairs), targets, starts, draws, kept)


def pack_sentences(sentences: Sentences, indices: Index) -> Packed:
    """Return the sentences at `indices`, without markers."""
    spans = Spans(sentences.offsets[indices], sentences.lengths[indices].astype(np.int64))
    return Packed(sentences.ids[spans.rows()].astype(np.int64), Spans.of(spans.lengths))


def choose_sentences(condition: Flags, if_true: Packed, if_false: Packed) -> Packed:
    """Return sentence i of `if_true` where `condition[i]` holds, and otherwise sentence i of `if_false`."""
    starts = np.where(condition, if_true.spans.starts, len(if_true.tokens) + if_false.spans.starts)
    lengths = np.where(condition, if_true.spans.lengths, if_false.spans.lengths)
    return Packed(np.concatenate([if_true.tokens, if_false.tokens])[Spans(starts, lengths).rows()], Spans.of(lengths))


def thin(targets: Packed, shares: Draws, scores: Draws) -> Flags:
    """The rows to keep: the markers, and of each sentence's n tokens the floor(n x share) with the lowest scores."""
    lengths = targets.spans.lengths
    ranks = np.empty(len(scores), np.int64)
    # Scores are in [0, 1) and have 24 bits, so one float64 holds the sentence index and the score exactly.
    order = (np.arange(0, 2 * len(lengths), 2).repeat(lengths) + np.where(markers(targets), -1, scores)).argsort(
        kind="stable"
    )
    ranks[order] = targets.spans.positions()
    return ranks < (2 + np.floor((lengths - 2) * shares)).repeat(lengths)


def markers(sentences: Packed) -> Flags:
    places = sentences.spans.positions()
    return (places == 0) | (places == (sentences.spans.lengths - 1).repeat(sentences.spans.lengths))


def select(sentences: Packed, keep: Flags) -> Packed:
    rows = np.flatnonzero(keep)
    return Packed(sentences.tokens[rows], Spans.of(sentences.spans.count(rows)))


def oracle(states: Packed, targets: Packed) -> tuple[Flags, Flags]:
    """Which rows of `states` to delete, and which rows of `targets` are then missing."""
    return align_packed(states.tokens, states.spans.lengths, targets.tokens, targets.spans.lengths)


def _mix(x: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The output function of the SplitMix64 generator, on its x-th state."""
    x = x * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def _uniform(hashes: NDArray[np.uint64]) -> Draws:
    """Numbers in [0, 1), with no more bits than fp32 holds."""
    return (hashes >> np.uint64(40)) / 2.0**24
