"""A condition is a start and a policy: one way to run the decoder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from levtprobe.decode.policy import Policy
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.decode.trace import Trace
from levtprobe.text.ids import Ids

Start = Callable[[Sentence], Ids]


def empty_start(sentence: Sentence) -> Ids:
    return ()


def given_start(sentence: Sentence) -> Ids:
    return sentence.start


@dataclass(frozen=True)
class Condition:
    """`altered` gives some rounds (counted from 1) a policy of their own.

    A sentence does not stop before or in an altered round, unless `policy` would stop it there too and the altered
    round left it unchanged.
    """

    start: Start = given_start
    policy: Policy = field(default_factory=Policy)
    altered: Mapping[int, Policy] = field(default_factory=dict)
    max_rounds: int = 10
    score_output: bool = False  # Whether the trace gets the deletion and placeholder heads' scores for its output.
    stop_early: bool = False  # Whether a CMLM stops by fairseq's default rule. Otherwise it plays every round.


@dataclass(frozen=True)
class BestOf:
    """Run several conditions, and keep the trace that `choose` picks."""

    conditions: tuple[Condition, ...]
    choose: Callable[[Sentence, Sequence[Trace]], Trace]
    reranker: str | None = None  # The name of a teacher. It then chooses, by its mean log-probability of each output.


def members(entry: Condition | BestOf) -> tuple[Condition, ...]:
    """The conditions that have to run for this entry."""
    return entry.conditions if isinstance(entry, BestOf) else (entry,)


def pick(entry: Condition | BestOf, sentence: Sentence, traces: Sequence[Trace]) -> Trace:
    """The entry's trace by its own `choose`, given one for each of its `members`."""
    return entry.choose(sentence, traces) if isinstance(entry, BestOf) else traces[0]
