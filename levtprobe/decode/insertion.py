"""The Insertion Transformer's round (Stern et al., 2019): put one token, or nothing, into every gap at once."""

from collections.abc import Sequence
from typing import cast

from levtprobe.decode import edits
from levtprobe.decode.decoder import Decoder, Move
from levtprobe.decode.rule_inputs import InsertionScores, TokenScores
from levtprobe.decode.trace import NEW, Round
from levtprobe.text.ids import Ids


class InsertionDecoder(Decoder):
    def play(self, moves: Sequence[Move]) -> list[Round]:
        states = [(self.numbers[move.sentence.source], cast(Ids, move.state)) for move in moves]
        self.heads.score_insertions(states)
        return [self._insert(move, self.heads.insertions[state]) for move, state in zip(moves, states, strict=True)]

    def _insert(self, move: Move, scores: InsertionScores) -> Round:
        """The `insert` rule chooses the gaps, and the `fill` rule their tokens. An unknown word stays as it is."""
        sentence, policy, tokens = move.sentence, move.policy, cast(Ids, move.state)
        gaps = [min(1, length) for length in policy.insert(sentence, tokens, scores)]
        step = edits.open_gaps_within_limit(tokens, gaps, self.longest, scores, "insert")
        new = [place for place, origin in enumerate(step.origins) if origin == NEW]
        if new:
            assert scores.tokens is not None
            best = {place: int(scores.tokens[place - earlier]) for earlier, place in enumerate(new)}
            slots, result = edits.slots(step.after), list(step.after)
            words = policy.fill(sentence, step.after, TokenScores([best.get(place, result[place]) for place in slots]))
            for place, word in zip(slots, words, strict=True):
                result[place] = word if place in best else result[place]
            step.after = tuple(result)
        return Round([step])
