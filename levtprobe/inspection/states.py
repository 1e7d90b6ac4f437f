"""The states of a trace: each input that the network read, with the decisions that were made on it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from levtprobe.decode.edits import slots
from levtprobe.decode.trace import Round, Step, Trace, without_markers
from levtprobe.model.config import Head, ModelConfig
from levtprobe.text.ids import BOS, EOS, MAX_GAP, PAD, Ids

GAP_STAGES = ("placeholder", "insert")


@dataclass(frozen=True)
class State:
    """One stage's input. A decision is about a token, a gap or the length, and its classes are the head's."""

    source: Ids
    stage: str
    row: Ids  # What the decoder reads: the hypothesis with its markers. A teacher reads `</s>` and then the output.
    round: int = 1
    choices: Ids = ()  # The class that the trace took for each decision, if that is known.
    copied: bool = False  # A NAT reads a copy of the source in the place of `row`.

    @property
    def tokens(self) -> Ids:
        """The hypothesis, without markers."""
        return without_markers(self.row)

    @property
    def head(self) -> Head:
        """Whose exit and stack the decoder runs."""
        return "delete" if self.stage == "delete" else "placeholder" if self.stage == "placeholder" else "token"

    def places(self, config: ModelConfig) -> list[int]:
        """For each decision, its position in `row`. That of a gap is the position on its left."""
        architecture = config.architecture
        if self.stage == "length":
            return [0]
        if self.stage in GAP_STAGES or architecture.autoregressive:
            return list(range(len(self.row) - (self.stage in GAP_STAGES)))
        fills_slots = self.stage == "token" and "gap-filling" in architecture.offers
        return slots(self.row) if fills_slots else list(range(1, len(self.row) - 1))


def states_of(config: ModelConfig, source: Ids, trace: Trace, rounds: int | None = None) -> Iterator[State]:
    """The states of the first `rounds` rounds, or of all. A CMLM's masking has none, because no head decides it."""
    if config.architecture.autoregressive and source:
        yield State(source, "token", (EOS, *trace.output), 1, (*trace.output, EOS))
    row = None  # A NAT can rewrite its markers, so its state holds the whole row.
    for number, played in enumerate(trace.history[:rounds], 1):
        for step in played.steps.values():
            if step.scores is not None and step.stage != "mask" and row != ():
                copied = config.copy_source and number == 1 and not trace.start and step.stage == "token"
                state = State(
                    source, step.stage, row or (BOS, *step.before, EOS), number, _choices(step, config), copied
                )
                yield state if len(state.choices) == len(state.places(config)) else replace(state, choices=())
        row = getattr(played.state, "row", None)


def _choices(step: Step, config: ModelConfig) -> Ids:
    alone = Round([step])
    if step.stage == "delete":
        return tuple(map(int, alone.deleted))
    if step.stage == "insert":
        return tuple(tokens[0] if tokens else PAD for tokens in alone.inserted())
    if step.stage != "token":
        return tuple(min(gap, MAX_GAP) for gap in alone.gaps) if step.stage == "placeholder" else (len(step.after),)
    return (
        tuple(step.after[place] for place in slots(step.before))
        if "gap-filling" in config.architecture.offers
        else step.after
    )
