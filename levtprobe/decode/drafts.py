"""Decoding several drafts of a sentence: the rules that vary their first length, and the choice among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from levtprobe.decode.policy import InsertRule
from levtprobe.decode.rule_inputs import GapScores, Sentence
from levtprobe.decode.trace import Trace
from levtprobe.text.ids import Ids


@dataclass(frozen=True)
class FirstLength:
    """An empty hypothesis gets `rule`'s length, scaled, and then moved by `steps` of 5% or one token."""

    usual: InsertRule
    rule: InsertRule
    scale: float
    steps: int
    reads_distribution: ClassVar[bool] = False

    def __call__(self, sentence: Sentence, tokens: Ids, scores: GapScores) -> Sequence[int]:
        if tokens:
            return self.usual(sentence, tokens, scores)
        length = self.rule(sentence, tokens, scores)[0] * self.scale
        return [max(1, math.floor(length + self.steps * max(1, length / 20) + 0.5))]


@dataclass(frozen=True)
class NearbyLength:
    """One candidate of a length beam: an empty hypothesis gets `rule`'s length plus `offset`."""

    rule: InsertRule
    offset: int

    def __call__(self, sentence: Sentence, tokens: Ids, scores: GapScores) -> Sequence[int]:
        gaps = self.rule(sentence, tokens, scores)
        return gaps if tokens else [max(0, gaps[0] + self.offset)]


def likeliest(sentence: Sentence, traces: Sequence[Trace]) -> Trace:
    """The output with the highest mean log-probability. The first wins a tie."""
    return max(traces, key=lambda trace: trace.last.score)


def rerank(sentence: Sentence, traces: Sequence[Trace]) -> Trace:
    """The output that the model is likeliest to leave alone: to delete none of its tokens and open none of its gaps."""

    def score(trace: Trace) -> float:
        scored = trace.output_scores or trace.last  # A blank source is not decoded, so it has no scores.
        keep = 0.0 if scored.delete_scores is None else -np.logaddexp(0, scored.delete_scores.log_odds).sum()
        return float(keep + (0.0 if scored.gap_scores is None else scored.gap_scores.nothing.sum()))

    return max(traces, key=score)
