"""An autoregressive teacher that chooses among a sentence's drafts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from levtprobe.decode.condition import BestOf, Condition, pick
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.decode.trace import Trace
from levtprobe.errors import InputError
from levtprobe.model.model import Model
from levtprobe.model.packing import Packed, batches, row_tensor
from levtprobe.model.runtime import Runtime
from levtprobe.text.ids import EOS, Ids
from levtprobe.text.languages import base_language
from levtprobe.text.side import Side

Pair = tuple[Ids, Ids]  # A source and an output, in the ids of the model that made the drafts.

_LOGIT_ROWS = 256


def check_reranker(teacher: Model, model: Model) -> None:
    if not teacher.config.architecture.autoregressive:
        raise InputError(f"The reranker must be autoregressive, and its architecture is {teacher.config.arch}.")
    theirs, ours = (
        "-".join(base_language(side.lang) for side in (own.pipeline.source, own.pipeline.target))
        for own in (teacher, model)
    )
    if theirs != ours:
        raise InputError(f"The reranker translates {theirs}, and the model translates {ours}.")


class Reranker:
    """If the teacher has other subwords than the model, the sentences reach it as text."""

    def __init__(self, teacher: Model, model: Model, runtime: Runtime) -> None:
        check_reranker(teacher, model)
        self.teacher, self.pipeline, self.pass_tokens = teacher, model.pipeline, runtime.pass_tokens
        self.network = teacher.network(runtime)
        self.converts = teacher.pipeline.fingerprint != self.pipeline.fingerprint

    def scores(self, pairs: Sequence[Pair]) -> dict[Pair, float]:
        """Each output's mean log-probability, with its `</s>`. An output that the teacher cannot take gets -inf."""
        config, converted = self.teacher.config, {pair: self._converted(pair) for pair in dict.fromkeys(pairs)}
        usable = [
            (source, output)
            for source, output in dict.fromkeys(converted.values())
            if len(source) <= config.longest_source and len(output) <= config.longest_target
        ]
        found = dict(zip(usable, self._mean_log_probs(usable), strict=True))
        return {pair: found.get(own, -np.inf) for pair, own in converted.items()}

    def _converted(self, pair: Pair) -> Pair:
        def convert(ids: Ids, ours: Side, theirs: Side) -> Ids:
            return theirs.vocabulary.encode(theirs.tokenize(ours.detokenize(ours.vocabulary.decode(ids))))

        if not self.converts:
            return pair
        ours, theirs = self.pipeline, self.teacher.pipeline
        return convert(pair[0], ours.source, theirs.source), convert(pair[1], ours.target, theirs.target)

    def _mean_log_probs(self, pairs: Sequence[Pair]) -> Iterator[float]:
        if not pairs:
            return
        network, numbers = self.network, {source: n for n, source in enumerate(dict.fromkeys(own for own, _ in pairs))}
        encoded = network.encode_in_batches(list(numbers), self.pass_tokens)
        for batch in batches(pairs, (len(output) + 1 for _, output in pairs), self.pass_tokens):
            outputs, owners = [output for _, output in batch], np.array([numbers[source] for source, _ in batch])
            wanted = Packed.of(outputs, None, EOS)
            features = network.decode("token", Packed.of(outputs, EOS, None), encoded, owners)
            pieces = zip(
                features.split(_LOGIT_ROWS), row_tensor(wanted.tokens, network.device).split(_LOGIT_ROWS), strict=True
            )
            log_probs = torch.cat(
                [network.token_head(x).float().log_softmax(1).gather(1, y[:, None]) for x, y in pieces]
            )
            sums = np.add.reduceat(
                log_probs[: len(wanted.tokens), 0].cpu().numpy().astype(np.float64), wanted.spans.starts
            )
            yield from (sums / wanted.spans.lengths).tolist()


def choose_drafts(
    sentences: Sequence[Sentence],
    entries: Sequence[Condition | BestOf],
    rerankers: Sequence[Reranker | None],
    drafts: Sequence[Sequence[Sequence[Trace]]],
) -> list[list[Trace]]:
    """One of the drafts for each sentence and entry. A reranker scores all of its outputs together."""
    pairs: dict[Reranker, list[Pair]] = {}
    for sentence, own in zip(sentences, drafts, strict=True):
        for reranker, traces in zip(rerankers, own, strict=True):
            if reranker and len({trace.output for trace in traces}) > 1:
                pairs.setdefault(reranker, []).extend((sentence.source, trace.output) for trace in traces)
    scores = {reranker: reranker.scores(own) for reranker, own in pairs.items()}

    def choose(
        sentence: Sentence, entry: Condition | BestOf, reranker: Reranker | None, traces: Sequence[Trace]
    ) -> Trace:
        if reranker:
            best = max(traces, key=lambda trace: scores.get(reranker, {}).get((sentence.source, trace.output), 0))
        else:
            best = pick(entry, sentence, traces)
        return replace(best, drafts=traces) if len(traces) > 1 else best

    return [
        list(map(partial(choose, sentence), entries, rerankers, own))
        for sentence, own in zip(sentences, drafts, strict=True)
    ]
