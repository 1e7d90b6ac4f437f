"""Decoding the same sentences in levtprobe and in fairseq, and explaining each difference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from levtprobe.decode import edits
from levtprobe.decode.beam import beam_search
from levtprobe.decode.condition import Condition
from levtprobe.decode.engine import Engine
from levtprobe.decode.levenshtein import compute_insertion_caps
from levtprobe.decode.policy import BestLength, Policy
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.decode.trace import Trace
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.text.ids import BOS, EOS, MAX_GAP, UNK, Ids
from levtprobe.verify.process import Fairseq

TIE = 1e-4  # In log-probability. Rounding moves the two programs' scores by about a tenth of this.

# `marker`: fairseq wrote <s>, <pad> or </s> as a word. `length`: it went past the model's last position.
Verdict = Literal["tie", "marker", "length", "disagreement"]


@dataclass(frozen=True)
class Difference:
    """The first step of a sentence at which the two programs differ."""

    line: int  # From 1.
    step: str
    ours: Ids
    theirs: Ids
    verdict: Verdict
    margin: float | None = None  # By how much fairseq's own scores prefer its choice to ours.
    error: str | None = None  # Why fairseq has no such step.


def compare_refinement(
    fairseq: Fairseq, models: Sequence[Model], sentences: Sequence[Sentence], eos_penalty: float, max_rounds: int
) -> list[Difference]:
    """`fairseq` has loaded the same models."""
    condition = Condition(policy=Policy(insert=BestLength(eos_penalty)), max_rounds=max_rounds)
    traces = Engine(models, Runtime("cpu")).decode(sentences, [condition])
    sources, starts = [sentence.source for sentence in sentences], [sentence.start for sentence in sentences]
    answers = fairseq.call("refine", sources=sources, starts=starts, eos_penalty=eos_penalty, max_rounds=max_rounds)
    found = (
        _first_difference(fairseq, sentence, trace, answer, eos_penalty)
        for sentence, (trace,), answer in zip(sentences, traces, answers, strict=True)
    )
    return [difference for difference in found if difference]


def compare_search(fairseq: Fairseq, model: Model, sentences: Sequence[Sentence], beam: int) -> list[Difference]:
    sources = [sentence.source for sentence in sentences]
    outputs = beam_search(model, sources, Runtime("cpu"), beam), fairseq.call("search", sources=sources, beam=beam)
    differences = []
    for sentence, ours, theirs in zip(sentences, *outputs, strict=True):
        if list(ours) != theirs:
            scores = [fairseq.call("mean_score", source=sentence.source, tokens=tokens) for tokens in (theirs, ours)]
            margin = scores[0] - scores[1]
            verdict = "marker" if _has_marker(theirs) else by_margin(margin)
            differences.append(Difference(sentence.line + 1, f"beam {beam}", ours, tuple(theirs), verdict, margin))
    return differences


def _has_marker(tokens: Sequence[int]) -> bool:
    return min(tokens, default=UNK) < UNK


def by_margin(margin: float) -> Verdict:
    return "tie" if abs(margin) < TIE else "disagreement"


def _first_difference(
    fairseq: Fairseq, sentence: Sentence, trace: Trace, answer: dict[str, Any], eos_penalty: float
) -> Difference | None:
    line, steps = sentence.line + 1, answer["steps"]
    for index, (number, stage, ours) in enumerate(trace.steps()):
        step, played = f"round {number}, {stage}", trace.round(number)
        if index == len(steps):
            return Difference(line, step, ours, (), "disagreement", error=answer.get("error", "it had stopped"))
        if steps[index] == [BOS, *edits.as_read(ours), EOS]:
            continue
        theirs = tuple(steps[index][1:-1])
        if stage == "token" and _has_marker(theirs):
            return Difference(line, step, ours, theirs, "marker")
        if stage == "placeholder" and played.cut and len(theirs) > len(ours):
            return Difference(line, step, ours, theirs, "length")
        if stage == "delete":
            choices = [(row, int(flag), int(flag)) for row, flag in enumerate(played.deleted)]
        elif stage == "placeholder":  # A gap at the cap stands for every longer one.
            cap = int(compute_insertion_caps(np.array(len(sentence.source))))
            choices = [(row, gap, MAX_GAP if gap == cap else gap) for row, gap in enumerate(played.gaps)]
        else:
            choices = [(row, ours[row], ours[row]) for row in edits.slots(played.placed)]
        tokens = edits.as_read(played.steps[stage].before)
        request = {"stage": stage, "source": sentence.source, "tokens": tokens, "eos_penalty": eos_penalty}
        margin = fairseq.call("margin", choices=choices, **request) if choices else None
        return Difference(line, step, ours, theirs, "disagreement" if margin is None else by_margin(margin), margin)
    if (answer.get("output"), answer.get("rounds")) == (list(trace.output), trace.rounds):
        return None
    step = f"the end, after {trace.rounds} rounds"
    return Difference(
        line, step, trace.output, tuple(answer.get("output", ())), "disagreement", None, answer.get("error")
    )
