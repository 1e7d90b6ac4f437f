"""What the probes that look inside the network share: they read the heads again at the states of a trace."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from levtprobe.decode.trace import Trace
from levtprobe.inspection.states import State, states_of
from levtprobe.probes.base import Line, System
from levtprobe.text.ids import Ids

if TYPE_CHECKING:  # Whatever imports torch is imported when it is used, so that `probe --help` is quick.
    from levtprobe.decode.engine import Engine


ROUNDS = 2  # The first draft and its first revision hold most of the edits.
DECISIONS = {
    "delete": "Deletion",
    "placeholder": "Placeholders",
    "length": "Length",
    "token": "Tokens",
    "insert": "Insertion",
}


def decided_stages(system: System) -> list[str]:
    """The stages that a head decides."""
    return [stage for stage in system.stages if stage in DECISIONS]


def early_states(lines: Sequence[Line], traces: Iterable[Trace], rounds: int = ROUNDS) -> list[list[State]]:
    """For each line, the states of its first rounds."""
    config = lines[0].system.model.config
    return [list(states_of(config, line.sentence.source, own, rounds)) for line, own in zip(lines, traces, strict=True)]


def by_line[T](values: Iterable[T], states: Sequence[Sequence[State]]) -> Iterator[list[T]]:
    """Values that were computed for all lines' states in order, split up again."""
    remaining = iter(values)
    return ([next(remaining) for _ in own] for own in states)


def decisions_at(engine: "Engine", states: Sequence[Sequence[State]]) -> list[list[list[int]]]:
    """For each line and each of its states, the likeliest class of each decision."""
    from levtprobe.inspection.decisions import decisions

    return list(by_line(decisions(engine.networks[0], [state for own in states for state in own]), states))


def differing(
    stage: str, states: Sequence[State], ours: Sequence[Sequence[int]], theirs: Sequence[Sequence[int]]
) -> tuple[int, int]:
    """How many of one line's decisions in this stage differ, and how many there are."""
    own = [
        pair
        for state, *both in zip(states, ours, theirs, strict=True)
        if state.stage == stage
        for pair in zip(*both, strict=True)
    ]
    return sum(a != b for a, b in own), len(own)


def outputs(engine: "Engine", lines: Sequence[Line]) -> list[Ids]:
    """The system's own decoding, with this engine."""
    decoded = engine.decode([line.sentence for line in lines], [lines[0].system.condition()])
    return [trace.output for (trace,) in decoded]
