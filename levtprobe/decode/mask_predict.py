"""CMLM's round (Ghazvininejad et al., 2019): mask the least confident tokens, and predict them again."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, cast

import numpy as np

from levtprobe.decode import edits
from levtprobe.decode.condition import Condition
from levtprobe.decode.decoder import Decoder, Move
from levtprobe.decode.head_cache import PADDING
from levtprobe.decode.length_stage import length_step
from levtprobe.decode.rule_inputs import Floats, MaskScores, Sentence, TokenScores
from levtprobe.decode.trace import Round, Step
from levtprobe.text.ids import Ids


class _State(NamedTuple):
    tokens: Ids
    log_probs: bytes  # Each token's, in fp32. Unlike an array, bytes can be hashed.
    done: int  # The rounds played so far.
    rounds: int  # The length of the schedule.
    stop_early: bool
    stopped: bool = False


def mask_count(length: int, done: int, rounds: int) -> int:
    """How many tokens are masked after `done` of the rounds. The product is in fp32, as fairseq's is."""
    return int(np.float32(length) * np.float32(1 - done / rounds))


class MaskPredictDecoder(Decoder):
    banned = PADDING

    def start(self, sentence: Sentence, tokens: Ids, condition: Condition) -> Hashable:
        return _State(tokens, b"", 0, condition.max_rounds, condition.stop_early)

    def has_settled(self, played: Round) -> bool:
        return cast(_State, played.state).stopped

    def play(self, moves: Sequence[Move]) -> list[Round]:
        opened = list(map(self._open, moves))
        inputs = [
            (self.numbers[move.sentence.source], mask.after) for move, (_, mask) in zip(moves, opened, strict=True)
        ]
        self.heads.score_tokens([own for own in inputs if edits.slots(own[1])], True, self.banned)
        scores = self.heads.tokens.gather_scores(inputs)
        return [self._fill(move, *opened[index], scores[index]) for index, move in enumerate(moves)]

    def _open(self, move: Move) -> tuple[Step, Step]:
        """Round 1 makes its placeholders by predicting the length, and later rounds make theirs by masking."""
        state = cast(_State, move.state)
        length = length_step(self, move, state.tokens, not state.done)
        return length, _mask(move, state) if state.done else Step.unchanged("mask", length.after)

    def _fill(self, move: Move, length: Step, mask: Step, scores: TokenScores | None) -> Round:
        state, tokens = cast(_State, move.state), mask.after
        log_probs = _log_probs(state).copy() if state.done else np.zeros(len(tokens), np.float32)
        fill = Step.unchanged("token", tokens)
        if scores is not None:
            fill = edits.fill(tokens, move.policy.fill(move.sentence, tokens, scores), scores)
            log_probs[edits.slots(tokens)] = scores.log_probs
        state = state._replace(tokens=fill.after, log_probs=log_probs.tobytes(), done=state.done + 1)
        if state.stop_early and state.done < state.rounds:
            # fairseq stops if the next round would read what this one read, and then outputs that, masks and all.
            again = _mask(move, state)
            if (unfilled := edits.as_read(again.after)) == edits.as_read(tokens):
                log_probs[np.array(again.origins, int) < 0] = 0
                fill, state = Step("token", tokens, unfilled, fill.origins), state._replace(stopped=True)
        return Round([length, mask, fill], state, float(log_probs.sum()) / (len(tokens) + 2))  # The markers score 0.


def _log_probs(state: _State) -> Floats:
    return np.frombuffer(state.log_probs, np.float32)


def _mask(move: Move, state: _State) -> Step:
    scores = MaskScores(_log_probs(state), max(0, mask_count(len(state.tokens), state.done, state.rounds)))
    return edits.mask(state.tokens, move.policy.mask(move.sentence, state.tokens, scores), scores)
