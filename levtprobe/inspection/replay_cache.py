"""A stand-in for the beam search's cache, for a teacher whose decoder has been changed."""

import copy
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from levtprobe.model.network import Network
from levtprobe.model.packing import Index, Packed
from levtprobe.text.ids import Ids


class ReplayCache:
    """It reads each hypothesis again at every step. That is slow, but a change then sees the whole hypothesis."""

    def __init__(self, network: Network, sources: Sequence[Ids]) -> None:
        self.network, self.encoder_output = network, network.encode(sources)
        self.owners = np.arange(len(sources))
        self.hypotheses = np.empty((len(sources), 1, 0), np.int64)

    def step(self, parents: Index, tokens: Index) -> Tensor:
        earlier = self.hypotheses[np.arange(len(parents))[:, None], parents]
        self.hypotheses = np.concatenate([earlier, tokens[:, :, None]], 2)
        packed = Packed.of(self.hypotheses.reshape(tokens.size, -1).tolist(), None, None)
        owners, last_rows = self.owners.repeat(tokens.shape[1]), packed.spans.starts + packed.spans.lengths - 1
        return self.network.decode("token", packed, self.encoder_output, owners, last_rows)

    def rows_wanted(self, beam: int) -> int:
        return 0

    def keep(self, sentences: Index) -> None:
        self.owners, self.hypotheses = self.owners[sentences], self.hypotheses[sentences]

    def part(self, sentences: Index) -> "ReplayCache":
        part = copy.copy(self)
        part.keep(sentences)
        return part
