"""The record of one sentence's decoding: rounds, each made of labelled steps."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from levtprobe.text.ids import BOS, EOS, PLACEHOLDER, Ids

NEW = -1  # The origin of a token that a step has added, or has put in the place of another.


@dataclass(slots=True)
class Step:
    """What one stage did to a hypothesis. This shape covers deleting, inserting, rewriting and reordering."""

    stage: str
    before: Ids
    after: Ids
    origins: Sequence[int]  # For each token of `after`, its position in `before`, or NEW.
    scores: Any = None  # The scores of the stage's head, or None if the head did not run.
    cut: bool = False  # The step was cut short at the model's last position.

    @classmethod
    def unchanged(cls, stage: str, tokens: Ids, scores: Any = None) -> "Step":
        return cls(stage, tokens, tokens, range(len(tokens)), scores)


class Round:
    """One step for each of a decoder's stages. `state` is what the next round starts from; by default, the tokens.

    `score` is the result's mean log-probability, in the decoders that have a length beam.
    """

    def __init__(self, steps: Sequence[Step], state: Hashable = None, score: float = 0.0) -> None:
        self.steps = {step.stage: step for step in steps}
        self.before, self.after, self.score = steps[0].before, steps[-1].after, score
        self.state = self.after if state is None else state
        self.changed, self.cut = self.after != self.before, any([step.cut for step in steps])  # noqa: C419

    def repeats(self, other: "Round") -> bool:
        pairs = zip(self.steps.values(), other.steps.values(), strict=True)
        return self.before == other.before and all(ours.after == theirs.after for ours, theirs in pairs)

    # The rest reads the round as a LevT's edits: before -(deleted)-> kept -(gaps)-> placed -> after.
    # A token that is masked or rewritten counts as deleted, and its successor as inserted.

    delete_scores = property(lambda self: self._scores("delete", "mask"))
    gap_scores = property(lambda self: self._scores("placeholder", "length", "insert"))
    token_scores = property(lambda self: self._scores("token"))

    def _scores(self, *stages: str) -> Any:
        return next((self.steps[stage].scores for stage in stages if stage in self.steps), None)

    @cached_property
    def origins(self) -> Sequence[int]:
        """For each token of `after`, its position in `before`, or NEW."""
        origins: Sequence[int] = range(len(self.before))
        for step in self.steps.values():
            if step.origins != range(len(origins)):
                origins = [NEW if origin == NEW else origins[origin] for origin in step.origins]
        return origins

    @cached_property
    def kept(self) -> Ids:
        return tuple([self.before[origin] for origin in self.origins if origin != NEW])

    @cached_property
    def placed(self) -> Ids:
        return tuple([PLACEHOLDER if origin == NEW else self.before[origin] for origin in self.origins])

    @cached_property
    def deleted(self) -> list[bool]:
        """Whether each token of `before` was deleted."""
        survivors = set(self.origins)
        return [place not in survivors for place in range(len(self.before))]

    @cached_property
    def gaps(self) -> list[int]:
        """How many tokens were put into each gap of `kept`."""
        lengths = [0]
        for origin in self.origins:
            if origin == NEW:
                lengths[-1] += 1
            else:
                lengths.append(0)
        return lengths

    def inserted(self) -> list[Ids]:
        """The tokens that each gap was filled with."""
        found, start = [], 0
        for gap in self.gaps:
            found.append(self.after[start : start + gap])
            start += gap + 1
        return found


def without_markers(tokens: Ids) -> Ids:
    """Some decoders can write a sentence marker as if it were a word. As in fairseq, it is not part of the text."""
    return tuple(token for token in tokens if token not in (BOS, EOS)) if BOS in tokens or EOS in tokens else tokens


@dataclass(slots=True)
class Trace:
    start: Ids
    output: Ids
    history: Sequence[Round] = ()  # It is empty for a blank source, a teacher and a file of outputs.
    stages: tuple[str, ...] = ()
    output_scores: Round | None = None  # A round that scores the output and leaves it alone, if the condition asked.
    drafts: Sequence["Trace"] = ()  # All the traces that this one was chosen from, if there were several.
    hit_beam_limit: bool = False  # A beam search stopped at its limit on the output's length.

    @property
    def rounds(self) -> int:
        """The number of rounds, including the last one, even if it changes nothing."""
        return len(self.history)

    @property
    def cut(self) -> bool:
        return any(played.cut for played in self.history)

    @property
    def last(self) -> Round:
        """The last round that was played, or a round that changes nothing if there was none."""
        return self.round(max(1, self.rounds))

    def round(self, number: int) -> Round:
        """Round `number`, counted from 1. After the sentence has stopped, a round leaves its output alone."""
        if number <= len(self.history):
            return self.history[number - 1]
        return Round([Step.unchanged(stage, self.output) for stage in self.stages])

    def at(self, number: int, stage: str) -> Ids:
        """The hypothesis after a stage of a round."""
        if number > len(self.history):
            return self.output
        return without_markers(self.history[number - 1].steps[stage].after)

    def steps(self) -> Iterator[tuple[int, str, Ids]]:
        """The round's number, the stage and the hypothesis after it, for every step."""
        for number, played in enumerate(self.history, 1):
            for step in played.steps.values():
                yield number, step.stage, step.after
