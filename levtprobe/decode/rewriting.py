"""The round of the vanilla and the iterative NAT: write every position again, in one pass.

These models also rewrite the two sentence markers, so the state is the whole row that the network reads.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, cast

import numpy as np

from levtprobe.decode.condition import Condition
from levtprobe.decode.decoder import Decoder, Move
from levtprobe.decode.length_stage import length_step
from levtprobe.decode.policy import BestToken
from levtprobe.decode.rule_inputs import Sentence, TokenScores
from levtprobe.decode.trace import NEW, Round, Step
from levtprobe.model.network import copy_source
from levtprobe.text.ids import BOS, EOS, PAD, PLACEHOLDER, Ids


class _State(NamedTuple):
    row: Ids
    is_first_round: bool = False
    stopped: bool = False


def _inner(row: Ids) -> range:
    """The places of the hypothesis: all but a leading `<s>` and a final `</s>`."""
    return range(row[:1] == (BOS,), len(row) - (row[-1:] == (EOS,)))


def _hypothesis(row: Ids) -> Ids:
    return tuple(row[place] for place in _inner(row))


class RewritingDecoder(Decoder):
    def start(self, sentence: Sentence, tokens: Ids, condition: Condition) -> Hashable:
        return _State((BOS, *tokens, EOS), is_first_round=True)

    def has_settled(self, played: Round) -> bool:
        return cast(_State, played.state).stopped

    def play(self, moves: Sequence[Move]) -> list[Round]:
        jobs = []
        for move in moves:
            state, source = cast(_State, move.state), move.sentence.source
            length = length_step(self, move, _hypothesis(state.row), state.is_first_round)
            row = (BOS, *length.after, EOS) if state.is_first_round else state.row
            copied = self.heads.networks[0].config.copy_source and state.is_first_round and not length.before
            read = self.numbers[source], tuple(copy_source(source, len(row))) if copied else row
            jobs.append((length, row, copied, read))
        scores = {
            kind: self.heads.rewrite([read for _, _, copied, read in jobs if copied == kind and read[1]], kind)
            for kind in (False, True)
        }
        nothing = TokenScores([], np.empty(0, np.float32))  # For a row that padding has emptied.
        return [
            _rewrite(move, length, row, scores[copied].get(read, nothing))
            for move, (length, row, copied, read) in zip(moves, jobs, strict=True)
        ]


def _rewrite(move: Move, length: Step, row: Ids, scores: TokenScores) -> Round:
    """A `fill` rule other than the default gets every inner position as a placeholder, and the markers then stay."""
    assert scores.log_probs is not None
    written, inner = scores.best, TokenScores(scores.best[1:-1], scores.log_probs[1:-1])
    if move.policy.fill != BestToken():
        written = [BOS, *move.policy.fill(move.sentence, (PLACEHOLDER,) * len(inner.best), inner), EOS]
    places = [place for place, token in enumerate(written) if token != PAD]  # As in fairseq, padding leaves the row.
    new_row, old = tuple(written[place] for place in places), _inner(row)
    shown = [places[place] for place in _inner(new_row)]
    origins = [
        place - old.start if place in old and row[place] in (written[place], PLACEHOLDER) else NEW for place in shown
    ]
    own_scores = TokenScores([scores.best[place] for place in shown], scores.log_probs[shown])
    step = Step("token", length.after, _hypothesis(new_row), origins, own_scores)
    score = float(scores.log_probs[places].mean()) if places else -float("inf")
    return Round([length, step], _State(new_row, stopped=new_row == row), score)
