"""What a rule sees: the sentence being translated, and one head's scores for the current hypothesis."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from levtprobe.text.ids import Ids

Floats = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Sentence:
    source: Ids
    line: int = 0  # From 0. It seeds every random choice.
    start: Ids = ()  # The user's own initial hypothesis.
    reference: Ids = ()
    terms: tuple[Ids, ...] = ()  # Constraints, in order.


@dataclass(slots=True)
class DeleteScores:
    """One score for each token."""

    log_odds: Floats

    @property
    def probabilities(self) -> NDArray[np.float64]:
        return np.exp(-np.logaddexp(0.0, -self.log_odds.astype(np.float64)))


@dataclass(slots=True)
class MaskScores:
    """What a CMLM knows when it chooses the tokens to mask."""

    log_probs: Floats  # For each token, its log-probability at the time when it was written.
    count: int  # How many tokens the schedule masks in this round.

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """Of being wrong, so that they compare with a LevT's probabilities of deletion."""
        return -np.expm1(self.log_probs.astype(np.float64))

    @property
    def log_odds(self) -> NDArray[np.float64]:
        return np.log(self.probabilities.clip(min=1e-30)) - self.log_probs


@dataclass(slots=True)
class GapScores:
    """One score for each gap: a hypothesis of n tokens has n + 1."""

    nothing: Floats  # The log-probability of inserting nothing.
    best: NDArray[np.int64]  # The likeliest length above 0.
    best_log_prob: Floats  # The log-probability of that length.
    log_probs: Floats | None = None  # (gaps, 256). It is left out for a rule whose `reads_distribution` is false.

    @classmethod
    def of(cls, log_probs: Floats) -> "GapScores":
        """From a (gaps, lengths) table."""
        return cls(log_probs[:, 0], 1 + log_probs[:, 1:].argmax(1), log_probs[:, 1:].max(1), log_probs)

    def distribution(self, eos_penalty: float = 0.0) -> NDArray[np.float64]:
        """(gaps, 256) log-probabilities, less the penalty on length 0."""
        assert self.log_probs is not None, "this rule said that it does not read the distribution"
        scores = self.log_probs.astype(np.float64)
        scores[:, 0] -= eos_penalty
        return scores


@dataclass(slots=True)
class TokenScores:
    """One score for each slot. The slots are the placeholders and the unknown words, in order."""

    best: list[int]
    log_probs: Floats | None = None  # Of `best`, for a policy that asks for confidences.


@dataclass(slots=True)
class InsertionScores(GapScores):
    """An Insertion Transformer's scores. A gap's length is 0 or 1, and 1 has the score of the gap's likeliest token."""

    tokens: NDArray[np.int64] | None = None  # That token, for each gap.
