"""The objectives of the models that predict a length and then write all positions at once: CMLM and the two NATs."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from levtprobe.model.network import LENGTH_CLASSES, EncoderOutput, copy_source
from levtprobe.model.packing import Index, Packed
from levtprobe.text.ids import PAD, UNK
from levtprobe.train.cross_entropy import cross_entropy
from levtprobe.train.data import Split
from levtprobe.train.objectives import Loss, Objective
from levtprobe.train.rollin import Batch, Draws, markers, random_draws

DAMAGE = 0.11  # A token's probability of being replaced. Being repeated and being swapped are as likely.
OWN_OUTPUT = -1


class _LengthObjective(Objective):
    def _length_loss(self, batch: Batch, encoded: EncoderOutput) -> Loss:
        first = self.network.first_length_class(encoded.spans.lengths - 2)
        labels = (batch.targets.spans.lengths - 2 - first).clip(0, LENGTH_CLASSES - 1)
        logits = self.network.length_logits(encoded, self.recipe.detach_length)
        return self.recipe.length_loss_factor * cross_entropy(logits, self._tensor(labels))[0], len(labels)


class MaskedObjective(_LengthObjective):
    """CMLM's. From 1 to all of a target's tokens are masked, and the token loss covers those."""

    def roll_in(self, split: Split, pairs: Index, update: int) -> Batch:
        batch = super().roll_in(split, pairs, update)
        assert batch.kept is not None
        return replace(batch, starts=replace(batch.targets, tokens=np.where(batch.kept, batch.targets.tokens, UNK)))

    def counts(self, batch: Batch) -> dict[str, int]:
        return {"token": int((batch.starts.tokens == UNK).sum()), "length": len(batch.sources)}

    def forward(self, batch: Batch) -> dict[str, Loss]:
        encoded, rows = self.network.encode(batch.sources), np.flatnonzero(batch.starts.tokens == UNK)
        token_loss, _ = self._token_loss_at(rows, batch.starts, batch, encoded)
        return {"token": token_loss, "length": self._length_loss(batch, encoded)}


class NatObjective(_LengthObjective):
    """All of a target's tokens are masked, and the token loss covers the markers too."""

    def counts(self, batch: Batch) -> dict[str, int]:
        return {"token": len(batch.targets.tokens), "length": len(batch.sources)}

    def forward(self, batch: Batch) -> dict[str, Loss]:
        encoded = self.network.encode(batch.sources)
        return {"token": self._token_loss(batch, encoded), "length": self._length_loss(batch, encoded)}

    def _token_loss(self, batch: Batch, encoded: EncoderOutput) -> Loss:
        return self._first_pass(batch, encoded)[0], len(batch.targets.tokens)

    def _first_pass(self, batch: Batch, encoded: EncoderOutput) -> tuple[Tensor, Tensor]:
        targets = batch.targets
        if not self.network.config.copy_source:
            return self._pass(np.where(markers(targets), targets.tokens, UNK), batch, encoded)
        tokens = np.concatenate(list(map(copy_source, batch.sources, targets.spans.lengths)))
        loss, probabilities = self._pass(tokens, batch, encoded, copied=True)
        # This pass does not read an untied target embedding, and DDP expects a gradient for every weight.
        return loss + 0 * self.network.target_embedding[0, 0], probabilities

    def _pass(self, tokens: Index, batch: Batch, encoded: EncoderOutput, copied: bool = False) -> tuple[Tensor, Tensor]:
        """The summed loss at every position, and the probabilities."""
        features = self.network.decode("token", replace(batch.targets, tokens=tokens), encoded, copied=copied)
        labels = self._tensor(batch.targets.tokens)
        return cross_entropy(self.network.token_head(features), labels, self.recipe.label_smoothing)


@dataclass(frozen=True)
class IterativeBatch(Batch):
    # The input of each pass after the first, for each row: a damaged target's token, or OWN_OUTPUT.
    later_inputs: tuple[Index, ...] = ()


class IterativeNatObjective(NatObjective):
    """Each pass after the first reads the output of the pass before, or a damaged target."""

    def roll_in(self, split: Split, pairs: Index, update: int) -> Batch:
        batch, later = super().roll_in(split, pairs, update), []
        for number in range(1, self.recipe.train_rounds):
            (coins, _), (choices, draws) = random_draws(self.recipe.seed, update, pairs, batch.targets.spans, number)
            words = UNK + 1 + (draws * (self.network.config.target_vocabulary - UNK - 1)).astype(np.int64)
            chosen = (coins < self.recipe.denoising_probability).repeat(batch.targets.spans.lengths)
            later.append(np.where(chosen, damage(batch.targets, choices, words), OWN_OUTPUT))
        return IterativeBatch(**vars(batch), later_inputs=tuple(later))

    def counts(self, batch: Batch) -> dict[str, int]:
        return super().counts(batch) | {"token": self.recipe.train_rounds * len(batch.targets.tokens)}

    def _token_loss(self, batch: Batch, encoded: EncoderOutput) -> Loss:
        assert isinstance(batch, IterativeBatch)
        total, probabilities = self._first_pass(batch, encoded)
        for given in batch.later_inputs:
            own = probabilities.index_fill(1, self._tensor(np.array([PAD])), 0).argmax(1).cpu().numpy()
            loss, probabilities = self._pass(np.where(given == OWN_OUTPUT, own, given), batch, encoded)
            total = total + loss
        return total, self.counts(batch)["token"]


def damage(targets: Packed, choices: Draws, words: Index) -> Index:
    """From left to right, replace a token by its row's word, copy it over the next, or swap the two. Markers stay."""
    tokens, is_marker = targets.tokens.copy(), markers(targets)
    for row in np.flatnonzero((choices < 3 * DAMAGE) & ~is_marker).tolist():
        if choices[row] < DAMAGE:
            tokens[row] = words[row]
        elif not is_marker[row + 1]:
            is_repeat = choices[row] < 2 * DAMAGE
            tokens[row], tokens[row + 1] = tokens[row if is_repeat else row + 1], tokens[row]
    return tokens
