"""What a training objective is, and those of a LevT and its teacher. A plugin subclasses one of them."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from levtprobe.model.network import EncoderOutput, Network
from levtprobe.model.packing import Index, Packed, Spans, to_device
from levtprobe.text.alignment import Flags
from levtprobe.text.ids import EOS, MAX_GAP, UNK
from levtprobe.train.cross_entropy import cross_entropy
from levtprobe.train.data import Split
from levtprobe.train.recipe import Recipe
from levtprobe.train.rollin import Batch, markers, oracle, roll_in, select

GAP_SMOOTHING = 0.01

Loss = tuple[Tensor, int]  # A loss summed over its predictions, and the number of those.


class Objective(nn.Module):
    """The network with its losses. They are one module so that DDP sees one forward pass for each backward pass."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe

    def roll_in(self, split: Split, pairs: Index, update: int) -> Batch:
        """The batch for these pairs, with the hypotheses that the model learns to edit."""
        return roll_in(split, pairs, self.recipe, update)

    def counts(self, batch: Batch) -> dict[str, int]:
        """What each loss is divided by. A loss that is not listed is divided by the number of target tokens."""
        return {}

    def forward(self, batch: Batch) -> dict[str, Loss]:
        """The losses by name. Every batch must give the same names, and all of them are trained on."""
        raise NotImplementedError

    def _tensor(self, values: NDArray[np.generic]) -> Tensor:
        return to_device(values, self.network.device)

    def _token_loss_at(self, rows: Index, state: Packed, batch: Batch, encoded: EncoderOutput) -> tuple[Loss, Tensor]:
        """The token head's loss at some rows of a state that has the targets' shape, and its probabilities there."""
        # With no such row, row 0 runs without a label, because DDP expects a gradient for every weight.
        features = self.network.decode("token", state, encoded, rows=rows if len(rows) else np.zeros(1, np.int64))
        labels = self._tensor(batch.targets.tokens[rows])
        loss, probabilities = cross_entropy(self.network.token_head(features), labels, self.recipe.label_smoothing)
        return (loss, len(rows)), probabilities

    def _missing(self, state: Packed, targets: Packed) -> Flags:
        wrong, missing = oracle(state, targets)
        if wrong.any():
            raise ValueError("Gap lengths are defined only for hypotheses that are subsequences of their targets.")
        return missing


class NextTokenObjective(Objective):
    def forward(self, batch: Batch) -> dict[str, Loss]:
        targets, rows = batch.targets, batch.targets.gap_rows()
        state = Packed(targets.tokens[rows], Spans.of(targets.spans.lengths - 1))
        state.tokens[state.spans.starts] = EOS
        logits = self.network.token_head(self.network.decode("token", state, self.network.encode(batch.sources)))
        loss, _ = cross_entropy(logits, self._tensor(targets.tokens[rows + 1]), self.recipe.label_smoothing)
        return {"token": (loss, len(rows))}


@dataclass(frozen=True)
class Draft:
    """Hypotheses that the deletion head has judged."""

    tokens: Packed
    wrong: Flags  # What the oracle deletes.
    probabilities: Tensor  # The model's, of keeping and of deleting each token.

    def after_deletion(self) -> Packed:
        """The hypotheses without what the model or the oracle deletes, so each is a subsequence of its target."""
        deleted = (self.probabilities[:, 1] > self.probabilities[:, 0]).cpu().numpy() & ~markers(self.tokens)
        return select(self.tokens, ~(self.wrong | deleted))


class LevenshteinObjective(Objective):
    """fairseq's three losses. With a translation memory, a fourth teaches the deletion head to edit the start."""

    def counts(self, batch: Batch) -> dict[str, int]:
        """With a memory, the model's own deletions later move some predictions from one loss to another."""
        rows, sentences = len(batch.targets.tokens), len(batch.sources)
        kept = started = len(batch.starts.tokens)
        if self.recipe.with_memory:
            kept -= int(oracle(batch.starts, batch.targets)[0].sum())
        return {"gap": kept - sentences, "token": rows - kept, "delete": rows, "start_delete": started}

    def forward(self, batch: Batch) -> dict[str, Loss]:
        encoded, state, targets = self.network.encode(batch.sources), batch.starts, batch.targets
        losses = {}
        if self.recipe.with_memory:
            losses["start_delete"], start = self.deletion_loss(state, targets, encoded)
            state = start.after_deletion()
        missing = self._missing(state, targets)
        token_loss, predicted = self._token_loss(batch, missing, encoded)
        losses["gap"] = self._gap_loss(state, missing, encoded)  # A GPU computes this while the CPU awaits `predicted`.
        losses["token"], filled = token_loss, targets.tokens.copy()
        filled[missing] = predicted.cpu().numpy()
        losses["delete"], draft = self.deletion_loss(replace(targets, tokens=filled), targets, encoded)
        return losses | self.extra_losses(batch, encoded, draft)

    def extra_losses(self, batch: Batch, encoded: EncoderOutput, draft: Draft) -> dict[str, Loss]:
        """Further losses, for a plugin to add. `draft` is the model's own fill of the placeholders."""
        return {}

    def placeholder_loss(self, state: Packed, targets: Packed, encoded: EncoderOutput) -> Loss:
        """The placeholder head's loss on hypotheses that are subsequences of their targets."""
        return self._gap_loss(state, self._missing(state, targets), encoded)

    def deletion_loss(self, state: Packed, targets: Packed, encoded: EncoderOutput) -> tuple[Loss, Draft]:
        """The deletion head's loss on any hypotheses, over all their tokens and markers."""
        logits = self.network.delete_head(self.network.decode("delete", state, encoded))
        wrong, _ = oracle(state, targets)
        loss, probabilities = cross_entropy(logits, self._tensor(wrong.astype(np.int64)))
        return (loss, len(wrong)), Draft(state, wrong, probabilities)

    def _gap_loss(self, state: Packed, missing: Flags, encoded: EncoderOutput) -> Loss:
        left = state.gap_rows()
        lengths = (np.diff(np.flatnonzero(~missing)) - 1)[left].clip(max=MAX_GAP)
        logits = self.network.gap_logits(self.network.decode("placeholder", state, encoded), left)
        return cross_entropy(logits, self._tensor(lengths), GAP_SMOOTHING)[0], len(left)

    def _token_loss(self, batch: Batch, missing: Flags, encoded: EncoderOutput) -> tuple[Loss, Tensor]:
        """The loss at the placeholders, and the model's token for each."""
        targets, rows = batch.targets, np.flatnonzero(missing)
        state = replace(targets, tokens=np.where(missing, UNK, targets.tokens))
        loss, probabilities = self._token_loss_at(rows, state, batch, encoded)
        words = probabilities[:, UNK:]  # As in decoding, a marker or padding is never written.
        if self.recipe.deletion_input == "argmax":
            return loss, UNK + words.argmax(1)
        return loss, UNK + sample(words, self._tensor(batch.draws[rows].astype(np.float32)))


def sample(weights: Tensor, draws: Tensor) -> Tensor:
    """For each row of (rows, classes), the class on which its draw from [0, 1) falls."""
    cumulative = weights.cumsum(1)
    chosen = torch.searchsorted(cumulative, draws[:, None] * cumulative[:, -1:], right=True)
    return chosen[:, 0].clamp_(max=weights.shape[1] - 1)
