"""Comparing a CMLM, a NAT or an Insertion Transformer with fairseq's, pass by pass."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from levtprobe.decode.condition import members, pick
from levtprobe.decode.decoding import Decoding
from levtprobe.decode.edits import as_read, slots
from levtprobe.decode.engine import Engine
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.decode.trace import NEW, Step, Trace, without_markers
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.text.ids import BOS, EOS, PAD, UNK, Ids
from levtprobe.verify.compare import Difference, by_margin
from levtprobe.verify.process import Fairseq


def compare_passes(
    fairseq: Fairseq, models: Sequence[Model], sentences: Sequence[Sentence], decoding: Decoding
) -> list[Difference]:
    """`fairseq` has loaded the same models. Every length of a length beam is compared, and then the choice."""
    engine = Engine(models, Runtime("cpu"))
    decoding = decoding.fitted_to(engine.architecture)
    answers = fairseq.call(
        "iterate",
        sources=[sentence.source for sentence in sentences],
        starts=[sentence.start for sentence in sentences],
        eos_penalty=decoding.eos_penalty,
        max_rounds=decoding.rounds,
        length_beam=decoding.length_beam,
        forced="stop_early" in engine.architecture.settings and not decoding.stop_early,
    )
    entry, differences = decoding.condition(), []
    for sentence, traces, answer in zip(sentences, engine.decode(sentences, members(entry)), answers, strict=True):
        comparer = _Comparer(fairseq, engine, decoding, sentence, answer)
        if found := comparer.in_passes(traces) or comparer.in_output(traces, pick(entry, sentence, traces)):
            differences.append(found)
    return differences


def _hypothesis(row: Sequence[int]) -> Ids:
    """A row of fairseq's, as a step shows it."""
    tokens = tuple(token for token in row if token != PAD)
    return tokens[tokens[:1] == (BOS,) : len(tokens) - (tokens[-1:] == (EOS,))]


class _Comparer:
    def __init__(
        self, fairseq: Fairseq, engine: Engine, decoding: Decoding, sentence: Sentence, answer: dict[str, Any]
    ) -> None:
        self.fairseq, self.network, self.decoding = fairseq, engine.networks[0], decoding
        self.sentence, self.answer, self.line = sentence, answer, sentence.line + 1

    def in_passes(self, traces: Sequence[Trace]) -> Difference | None:
        """The first step that differs, under any length of the beam."""
        for trace, passes in zip(traces, self.answer["passes"], strict=True):
            for number, played in enumerate(trace.history, 1):
                *opening, writing = played.steps.values()
                if number > len(passes):
                    error = self.answer.get("error", "it had stopped")
                    verdict: Any = "length" if trace.cut else "disagreement"
                    return Difference(self.line, f"round {number}", played.after, (), verdict, error=error)
                read, written = map(_hypothesis, passes[number - 1])
                if opening and as_read(writing.before) != read:
                    return self._explain(number, opening[0 if number == 1 else -1], read, traces)
                # When fairseq's rule stops a CMLM, the last pass's tokens are masked again before the round ends.
                is_masked_again = self.decoding.stop_early and number == trace.rounds and writing.scores is None
                if PAD in passes[number - 1][1] and "mask" in played.steps:
                    return Difference(self.line, f"round {number}, token", writing.after, written, "marker")
                if writing.after != written and not is_masked_again:
                    return self._explain(number, writing, written, traces)
            if len(passes) > trace.rounds and "error" not in self.answer:
                return Difference(self.line, f"round {trace.rounds + 1}", trace.output, written, "disagreement")
        return None

    def in_output(self, traces: Sequence[Trace], chosen: Trace) -> Difference | None:
        theirs = without_markers(_hypothesis(self.answer.get("output", ())))
        if theirs == chosen.output and "error" not in self.answer:
            return None
        if not theirs and any(own.last.score == -np.inf for own in traces):  # It chose a row of nothing but padding.
            return Difference(self.line, "the output", chosen.output, theirs, "marker")
        margin = min((chosen.last.score - own.last.score for own in traces if own.output == theirs), default=None)
        verdict = "disagreement" if margin is None else by_margin(margin)
        return Difference(self.line, "the output", chosen.output, theirs, verdict, margin, self.answer.get("error"))

    def _explain(self, number: int, step: Step, theirs: Ids, traces: Sequence[Trace]) -> Difference:
        name = f"round {number}, {step.stage}"
        if step.cut and len(theirs) > len(step.after):
            return Difference(self.line, name, step.after, theirs, "length")
        margin = self._margin(step, theirs, traces)
        verdict = "disagreement" if margin is None else by_margin(margin)
        return Difference(self.line, name, step.after, theirs, verdict, margin)

    def _margin(self, step: Step, theirs: Ids, traces: Sequence[Trace]) -> float | None:
        """By how much fairseq's choice beats ours. None if no tie between scores can explain the difference."""
        ours, choices = as_read(step.after), []
        if step.stage == "mask":  # The masks rank scores from earlier passes, which only our side has kept.
            if ours.count(UNK) != theirs.count(UNK):
                return None
            if len(ours) != len(theirs):  # fairseq has masked a marker, whose score is 0.
                return -float(step.scores.log_probs[np.equal(ours, UNK)].max(initial=-np.inf))
            return float(np.ptp(step.scores.log_probs[np.not_equal(ours, theirs)]))
        if step.stage == "length":
            [first] = self.network.first_length_class(np.array([len(self.sentence.source)])).tolist()
            best = len(traces[len(traces) // 2].at(1, "length")) - first
            choices = [(0, best if best + first else 0, best)] if best >= 0 else []
        elif step.stage == "insert":
            words, gap = [PAD] * (len(step.before) + 1), 0
            for token, origin in zip(ours, step.origins, strict=True):
                if origin == NEW:
                    words[gap] = token
                else:
                    gap += 1
            choices = [(row, word, word) for row, word in enumerate(words)]
        elif len(ours) == len(theirs) == len(step.before):
            places = slots(step.before) if "mask" in traces[0].stages else range(len(ours))
            choices = [(row, ours[row], ours[row]) for row in places]
        if not choices:
            return None
        request = {"source": self.sentence.source, "tokens": as_read(step.before), "choices": choices}
        margin: float = self.fairseq.call("margin", stage=step.stage, eos_penalty=self.decoding.eos_penalty, **request)
        return margin
