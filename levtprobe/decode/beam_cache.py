"""The teacher's decoder, run one token at a time for several hypotheses of each sentence.

Each layer has one table of keys and values, to which every step adds a row for each hypothesis. A hypothesis lists the
rows of its own earlier tokens, so choosing new beams and dropping finished sentences copy nothing.
"""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np
from torch import Tensor

from levtprobe.kernels.arrays import kernels_take
from levtprobe.kernels.beam_step import attend_to_rows
from levtprobe.model.attention import Pattern, attend_block
from levtprobe.model.network import Network
from levtprobe.model.packing import Index, Spans, row_tensor, to_device
from levtprobe.text.ids import Ids

_STEPS_OF_ROOM = 12  # New tables have room for at least this many steps.


def _capacity(live_rows: int, step_rows: int) -> int:
    return 2 * live_rows + _STEPS_OF_ROOM * step_rows


class BeamCache:
    def __init__(self, network: Network, sources: Sequence[Ids]) -> None:
        self.network, self.layers = network, network.layers("token")
        self.encoder_output = network.encode(sources)
        self.sources = self.encoder_output.spans
        self.ancestors = np.empty((len(sources), 1, 0), np.int64)  # (sentences, hypotheses, length): rows of a table.
        self.tables = [self.encoder_output.states.new_empty(0, 2 * network.config.decoder.dim) for _ in self.layers]
        self.used = 0  # Rows of each table.

    def step(self, parents: Index, tokens: Index) -> Tensor:
        """Extend the hypotheses `parents` by `tokens`, both (sentences, hypotheses). Returns (padded rows, dim)."""
        network, (sentences, width), position = self.network, tokens.shape, self.ancestors.shape[2]
        self.ancestors = self.ancestors[np.arange(sentences)[:, None], parents]
        if self.used + tokens.size > len(self.tables[0]):
            self._make_room(tokens.size)
        new = np.arange(self.used, self.used + tokens.size).reshape(sentences, width, 1)
        self.ancestors, self.used = np.concatenate([self.ancestors, new], 2), self.used + tokens.size

        rows = row_tensor(tokens.ravel(), network.device)
        x = network.decoder_input(network.target_embedding, rows, rows.new_full((1,), position))
        across = Pattern(Spans.of(np.full(sentences, width)), self.sources, network.device)
        ancestors = to_device(self.ancestors.reshape(tokens.size, -1), network.device)
        for layer, table in zip(self.layers, self.tables, strict=True):
            x = layer(x, partial(self._attend, table, ancestors), (across, self.encoder_output.keys_values(layer)))
        return network.decoder_norm(x)

    def rows_wanted(self, beam: int) -> int:
        """At most how many rows each table will have after the next step."""
        step_rows = len(self.ancestors) * beam
        if self.used + step_rows <= len(self.tables[0]):
            return len(self.tables[0])
        return _capacity(len(np.unique(self.ancestors)), step_rows)

    def keep(self, sentences: Index) -> None:
        self.sources, self.ancestors = self.sources.take(sentences), self.ancestors[sentences]

    def part(self, sentences: Index) -> "BeamCache":
        """A cache for some of the sentences. It shares the tables until its first step, which copies its rows."""
        part = copy.copy(self)
        part.keep(sentences)
        part.tables = [table[: self.used] for table in self.tables]
        return part

    def _make_room(self, step_rows: int) -> None:
        """Allocate new tables, and copy only the rows that some hypothesis still uses."""
        live, renumbered = np.unique(self.ancestors, return_inverse=True)
        self.ancestors, self.used = renumbered.reshape(self.ancestors.shape), len(live)
        rows, capacity = to_device(live, self.network.device), _capacity(len(live), step_rows)
        for number, old in enumerate(self.tables):
            self.tables[number] = old.new_empty(capacity, old.shape[1])
            self.tables[number][: len(live)] = old.index_select(0, rows)

    def _attend(
        self, table: Tensor, ancestors: Tensor, queries: Tensor, keys_values: Tensor, heads: int, dropout: float
    ) -> Tensor:
        """The results take the place of their queries, which leaves the padding rows as they are."""
        count = len(ancestors)
        table[self.used - count : self.used] = keys_values[:count]
        if kernels_take(queries, queries.shape[1] // heads):
            return attend_to_rows(queries, table, ancestors.numpy(), heads)
        earlier = table.index_select(0, ancestors.flatten()).unflatten(0, ancestors.shape)
        queries[:count] = attend_block(queries[:count, None], earlier, heads)
        return queries
