"""Policies: how scores become deletions, gap lengths and tokens.

A rule is a hashable callable of (sentence, hypothesis, scores), and its answer must depend on nothing else:
the engine plays each distinct (sentence, policy, hypothesis) once.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from levtprobe.decode.rule_inputs import DeleteScores, GapScores, MaskScores, Sentence, TokenScores
from levtprobe.text.ids import Ids

DeleteRule = Callable[[Sentence, Ids, DeleteScores], Sequence[bool]]
InsertRule = Callable[[Sentence, Ids, GapScores], Sequence[int]]
FillRule = Callable[[Sentence, Ids, TokenScores], Sequence[int]]
MaskRule = Callable[[Sentence, Ids, MaskScores], Sequence[int]]


@dataclass(frozen=True)
class Threshold:
    """Delete the tokens whose probability of deletion is strictly above this. 0.5 is the argmax; 1 keeps all."""

    probability: float = 0.5

    def __call__(self, sentence: Sentence, tokens: Ids, scores: DeleteScores) -> list[bool]:
        flags: list[bool] = self.decide_rows(scores).tolist()
        return flags

    def decide_rows(self, scores: DeleteScores) -> NDArray[np.bool_]:
        p = self.probability
        min_log_odds = math.log(p / (1 - p)) if 0 < p < 1 else math.copysign(math.inf, p - 0.5)
        return scores.log_odds > np.float64(min_log_odds)


KEEP_ALL = Threshold(1.0)


@dataclass(frozen=True)
class NoInsertion:
    """Leave every gap closed, for when only the scores are wanted."""

    reads_distribution: ClassVar[bool] = False

    def __call__(self, sentence: Sentence, tokens: Ids, scores: GapScores) -> list[int]:
        return [0] * (len(tokens) + 1)


@dataclass(frozen=True)
class BestLength:
    """Each gap's likeliest length, after a penalty on the log-probability of inserting nothing."""

    eos_penalty: float = 0.0
    reads_distribution: ClassVar[bool] = False

    def __call__(self, sentence: Sentence, tokens: Ids, scores: GapScores) -> list[int]:
        lengths: list[int] = self.decide_rows(scores).tolist()
        return lengths

    def decide_rows(self, scores: GapScores) -> NDArray[np.int64]:
        return scores.best * (scores.best_log_prob > scores.nothing - self.eos_penalty)


@dataclass(frozen=True)
class RankedLength:
    """Each gap's `rank`-th likeliest length, counted from 1."""

    rank: int
    eos_penalty: float = 0.0

    def __call__(self, sentence: Sentence, tokens: Ids, scores: GapScores) -> list[int]:
        ranking = (-scores.distribution(self.eos_penalty)).argsort(kind="stable")
        lengths: list[int] = ranking[:, self.rank - 1].tolist()
        return lengths


@dataclass(frozen=True)
class SampledLength:
    """Each gap's length drawn from the softmax. The draws depend on the seed and the line alone."""

    seed: int
    eos_penalty: float = 0.0

    def __call__(self, sentence: Sentence, tokens: Ids, scores: GapScores) -> list[int]:
        cumulative = np.exp(scores.distribution(self.eos_penalty)).cumsum(1)
        draws = np.random.default_rng([self.seed, sentence.line]).random(len(cumulative)) * cumulative[:, -1]
        lengths: list[int] = (cumulative < draws[:, None]).sum(1).tolist()
        return lengths


@dataclass(frozen=True)
class ForcedLength:
    """For an empty hypothesis: `slope * source length + intercept`, to the nearest length and at least 1."""

    slope: float
    intercept: float = 0.0
    reads_distribution: ClassVar[bool] = False

    def __call__(self, sentence: Sentence, tokens: Ids, scores: GapScores) -> list[int]:
        return [max(1, math.floor(self.slope * len(sentence.source) + self.intercept + 0.5))]


@dataclass(frozen=True)
class BestToken:
    """Each slot's likeliest token."""

    def __call__(self, sentence: Sentence, tokens: Ids, scores: TokenScores) -> list[int]:
        return self.decide_rows(scores)

    def decide_rows(self, scores: TokenScores) -> list[int]:
        return scores.best


def is_elementwise(rule: object) -> bool:
    """Whether `rule.decide_rows` can decide for the rows of many hypotheses at once.

    A subclass does not qualify, because it may override `__call__`.
    """
    return type(rule) in (Threshold, BestLength, BestToken)


def least_confident(sentence: Sentence, tokens: Ids, scores: MaskScores) -> list[int]:
    """The positions that a CMLM masks. Of equal scores, the leftmost goes first."""
    places: list[int] = scores.log_probs.argsort(kind="stable")[: scores.count].tolist()
    return places


@dataclass(frozen=True)
class Policy:
    """One round's rules. The default is plain decoding, and a decoder ignores the rules that it has no stage for."""

    delete: DeleteRule = Threshold()
    insert: InsertRule = BestLength()
    fill: FillRule = BestToken()
    capped: bool = True  # Whether fairseq's cap of max(10, 2 x source length) limits insertion.
    confidences: bool = False  # Whether fills come with their log-probabilities, which costs a softmax.
    mask: MaskRule = least_confident

    @property
    def reads_distribution(self) -> bool:
        return bool(getattr(self.insert, "reads_distribution", True))
