"""What a family of decoders gives the engine: its first state, its round and its stop rule."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from levtprobe.decode.condition import Condition
from levtprobe.decode.head_cache import HeadCache
from levtprobe.decode.policy import Policy
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.decode.trace import Round
from levtprobe.model.network import Network
from levtprobe.text.ids import Ids


class Move(NamedTuple):
    """One round that is to be played."""

    sentence: Sentence
    policy: Policy
    state: Hashable  # The hypothesis, together with anything else that the decoder carries from round to round.


class Decoder:
    """The engine makes one for each group of sentences, so it can cache their encoder outputs and scores."""

    banned = slice(0)  # The tokens that its token head never writes.

    def __init__(self, networks: Sequence[Network], sources: Sequence[Ids], batch_tokens: int, longest: int) -> None:
        """`sources` are the group's distinct sources, and `longest` is the most tokens that a hypothesis may have."""
        self.heads, self.longest = HeadCache(networks, sources, batch_tokens), longest
        self.numbers = {source: number for number, source in enumerate(sources)}

    def start(self, sentence: Sentence, tokens: Ids, condition: Condition) -> Hashable:
        """The state before the first round. `tokens` is the initial hypothesis, which is often empty."""
        return tokens

    def play(self, moves: Sequence[Move]) -> list[Round]:
        """One round for each move. A round may depend on nothing but its move, because the engine reuses it."""
        raise NotImplementedError

    def has_settled(self, played: Round) -> bool:
        """Whether a sentence stops after this round."""
        return not played.changed
