"""The first stage of the decoders that predict a length once and never change it."""

import numpy as np

from levtprobe.decode import edits
from levtprobe.decode.decoder import Decoder, Move
from levtprobe.decode.rule_inputs import GapScores
from levtprobe.decode.trace import Step
from levtprobe.text.ids import Ids


def length_step(decoder: Decoder, move: Move, tokens: Ids, is_first_round: bool) -> Step:
    """In round 1, the policy's `insert` rule opens the gaps.

    The length head scores only an empty hypothesis. Any other gets gaps only from a rule that ignores the scores.
    """
    if not is_first_round:
        return Step.unchanged("length", tokens)
    predicted = None if tokens else decoder.heads.lengths[decoder.numbers[move.sentence.source]]
    scores = predicted or GapScores.of(np.full((len(tokens) + 1, 2), [0, -np.inf], np.float32))
    gaps = move.policy.insert(move.sentence, tokens, scores)
    return edits.open_gaps_within_limit(tokens, gaps, decoder.longest, predicted, "length")
