"""Choosing the sentence pairs of each update. The choice depends only on the seed and the update's number."""

import logging

import numpy as np

from levtprobe.errors import InputError
from levtprobe.model.config import ModelConfig
from levtprobe.model.packing import Index
from levtprobe.train.data import Split

log = logging.getLogger(__name__)


def fitting(split: Split, config: ModelConfig, name: str) -> Index:
    """The pairs that the model has positions for. The others are counted and reported."""
    pairs = np.flatnonzero(
        (split.source.lengths <= config.longest_source) & (split.target.lengths <= config.longest_target)
    )
    limit = f"{config.longest_source:,} source or {config.longest_target:,} target tokens"
    if not len(pairs):
        raise InputError(f"The {name} set has no pair within the model's limit of {limit}. Raise max_positions.")
    if left_out := len(split.source) - len(pairs):
        log.warning(f"Leaving out {left_out:,} of {len(split.source):,} {name} pairs that have more than {limit}.")
    return pairs


def sizes(split: Split, pairs: Index) -> Index:
    """Each pair's size in a batch, which is the length of its longer side with the markers."""
    return np.maximum(split.source.lengths[pairs], split.target.lengths[pairs]).astype(np.int64) + 2


def cut(split: Split, pairs: Index, count: int) -> Index:
    """The boundaries that cut the pairs into `count` parts of similar size. With enough pairs, none is empty."""
    steps = np.arange(count + 1)
    if len(pairs) < count:
        return np.minimum(steps, len(pairs))
    totals = sizes(split, pairs).cumsum()
    edges = totals.searchsorted(totals[-1] * steps // count, side="right")
    return np.maximum.accumulate(edges - steps).clip(0, len(pairs) - count) + steps


def divide(split: Split, pairs: Index, count: int) -> list[Index]:
    """Divide pairs into `count` batches by length, so that each batch needs few shapes of attention."""
    pairs = pairs[np.lexsort((split.source.lengths[pairs], split.target.lengths[pairs]))]
    return np.split(pairs, cut(split, pairs, count)[1:-1])


class Schedule:
    """Each epoch is a fresh shuffle, cut into updates of about `update_tokens`.

    Packed rows have no padding to save, so an update is a uniform sample and not a bucket of one length.
    """

    def __init__(self, split: Split, pairs: Index, update_tokens: int, seed: int) -> None:
        self.split, self.pairs, self.seed = split, pairs, seed
        self.epoch_updates = min(len(pairs), -(-int(sizes(split, pairs).sum()) // update_tokens))
        self._epoch = -1

    def __getitem__(self, update: int) -> Index:
        """The pairs of an update, counted from 1."""
        epoch, place = divmod(update - 1, self.epoch_updates)
        if epoch != self._epoch:
            self._order = np.random.default_rng([self.seed, epoch]).permutation(self.pairs)
            self._edges, self._epoch = cut(self.split, self._order, self.epoch_updates), epoch
        return self._order[self._edges[place] : self._edges[place + 1]]
