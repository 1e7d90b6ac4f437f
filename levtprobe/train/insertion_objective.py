"""The Insertion Transformer's objective."""

import numpy as np
import torch
from numpy.typing import NDArray

from levtprobe.model.packing import Index, Spans
from levtprobe.text.ids import PAD
from levtprobe.train.objectives import Loss, Objective
from levtprobe.train.rollin import Batch


class InsertionObjective(Objective):
    """Each gap's label is a distribution over its missing tokens, and the loss is the KL divergence from it."""

    def counts(self, batch: Batch) -> dict[str, int]:
        return {"token": len(batch.starts.tokens) - len(batch.sources)}

    def forward(self, batch: Batch) -> dict[str, Loss]:
        network, state, left = self.network, batch.starts, batch.starts.gap_rows()
        missing = self._missing(state, batch.targets)
        lengths = (np.diff(np.flatnonzero(~missing)) - 1)[left]
        gaps, tokens, shares = gap_labels(batch.targets.tokens[missing], lengths, self.recipe.label_temperature)
        places, weights = (self._tensor(gaps), self._tensor(tokens)), self._tensor(shares)
        features = network.gap_features(network.decode("token", state, network.encode(batch.sources)), left)
        log_probs = network.token_head(features)[: len(left)].log_softmax(1, dtype=torch.float32)
        divergence = (weights.xlogy(weights) - weights * log_probs[places]).sum()
        smoothing = self.recipe.label_smoothing
        return {"token": ((1 - smoothing) * divergence - smoothing * log_probs.mean(1).sum(), len(left))}


def gap_labels(missing: Index, lengths: Index, temperature: float | None) -> tuple[Index, Index, NDArray[np.float32]]:
    """The gap, the token and the weight of each label. `missing` holds the gaps' tokens end to end.

    A gap that lacks nothing has the label PAD. With a temperature, the tokens in the middle of a gap weigh more.
    As in fairseq, a token that a gap lacks twice has one weight, which is the later one.
    """
    sizes = lengths.clip(min=1)
    spans, gaps = Spans.of(sizes), np.arange(len(sizes)).repeat(sizes)
    tokens, weights = np.full(len(gaps), PAD), np.ones(len(gaps))
    tokens[lengths[gaps] > 0] = missing
    if temperature is not None:
        weights = np.exp(-np.floor(np.abs(spans.positions() - (sizes[gaps] - 1) / 2)) / temperature)
    weights /= np.bincount(gaps, weights)[gaps]
    last = len(gaps) - 1 - np.unique((gaps << 32 | tokens)[::-1], return_index=True)[1]
    return gaps[last], tokens[last], weights[last].astype(np.float32)
