"""One test sentence, and the measurements that probes make on its hypotheses."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any, cast

from levtprobe.decode.rule_inputs import Sentence
from levtprobe.errors import InputError
from levtprobe.metrics.catalog import NORMALIZED, CorpusMetric, References
from levtprobe.study.encoded_test_set import Origin
from levtprobe.study.system import System
from levtprobe.text import words
from levtprobe.text.ids import Ids
from levtprobe.text.outputs import Output
from levtprobe.text.segments import Tokens

# Ids, as in a trace; or tokens, which keep the spelling of words outside the vocabulary.
Hypothesis = Ids | Tokens
Numbers = tuple[float, ...]


def _cached[T](method: Callable[["Line", Hypothesis], T]) -> Callable[["Line", Hypothesis], T]:
    """Many conditions end in the same hypothesis, so each measurement is cached."""

    @wraps(method)
    def cached(line: "Line", hypothesis: Hypothesis) -> T:
        key = method, hypothesis
        if key not in line.cache:
            line.cache[key] = method(line, hypothesis)
        return cast(T, line.cache[key])

    return cached


class Line:
    def __init__(self, system: System, number: int, cache: dict[Any, Any] | None = None) -> None:
        """`cache` may be shared among the systems of one model."""
        self.system, self.data, self.number = system, system.data, number
        self.cache = {} if cache is None else cache
        self.side = self.data.side
        self.source, self.reference = self.data.sources[number], self.data.references[number]

    @property
    def sentence(self) -> Sentence:
        """The line as ids."""
        if "sentence" not in self.cache:
            self.cache["sentence"] = self.data.sentence(self.number)
        return cast(Sentence, self.cache["sentence"])

    @property
    def similarity(self) -> float | None:
        values = self.data.test.similarities
        return None if values is None else values[self.number]

    def start(self, origin: Origin | None = None) -> Tokens:
        """The tokens behind `System.start`."""
        if origin is None:
            return self.data.matches[self.number] if self.system.from_matches else ()
        return self.data.start(origin, self.number)[0]

    @_cached
    def tokens(self, hypothesis: Hypothesis) -> Sequence[str]:
        if isinstance(hypothesis, str):
            raise InputError("A probe must measure a hypothesis as ids or tokens, such as trace.output, not as text.")
        if hypothesis and not isinstance(hypothesis[0], str):
            return self.side.vocabulary.decode(hypothesis)
        return cast(Tokens, hypothesis)

    @_cached
    def text(self, hypothesis: Hypothesis) -> str:
        return hypothesis.text if isinstance(hypothesis, Output) else self.side.detokenize(self.tokens(hypothesis))

    @property
    def source_text(self) -> str:
        sources = self.data.test.sources
        return self.data.pipeline.source.detokenize(self.source) if sources.encoded else sources.lines[self.number]

    @property
    def reference_text(self) -> str:
        """The first reference."""
        return self._reference_texts()[0]

    def score(self, metric: str, hypothesis: Hypothesis) -> Numbers:
        """The sentence's statistics for a metric of `--metrics`, against all its references."""
        if (metric, hypothesis) not in self.cache:
            score_together(metric, [(self, hypothesis)])
        return cast(Numbers, self.cache[metric, hypothesis])

    def _scored_text(self, metric: str, hypothesis: Hypothesis) -> str:
        on_words = self.system.scoring.named(metric).on_words
        text = self._words(self.tokens(hypothesis), on_words) if on_words else self.text(hypothesis)
        return self._normalized(metric, text)

    def bleu(self, hypothesis: Hypothesis) -> Numbers:
        return self.score("bleu", hypothesis)

    def chrf(self, hypothesis: Hypothesis) -> Numbers:
        return self.score("chrf", hypothesis)

    def _references(self, metric: str) -> References:
        if metric not in self.cache:
            if on_words := self.system.scoring.named(metric).on_words:
                # As in fairseq-generate, an unknown word in a reference matches nothing.
                words = (self._words(tokens[self.number], on_words) for tokens in self.data.all_references)
                texts = [text.replace("<unk>", "<<unk>>") for text in words]
            else:
                texts = [self._normalized(metric, text) for text in self._reference_texts()]
            self.cache[metric] = References(self.system.scoring.sacrebleu(metric), texts)
        return cast(References, self.cache[metric])

    def _reference_texts(self) -> list[str]:
        files = zip(self.data.test.all_references, self.data.all_references, strict=True)
        return [self.text(tokens[self.number]) if file.encoded else file.lines[self.number] for file, tokens in files]

    def _words(self, tokens: Sequence[str], rewrite: Callable[[str], str]) -> str:
        if isinstance(tokens, Output) and tokens.words is not None:
            return rewrite(tokens.words)
        return rewrite(" ".join(self.side.subwords.join(tokens)))

    def _normalized(self, metric: str, text: str) -> str:
        normal_form = self.system.scoring.normal_form
        return normal_form(text) if normal_form and metric.endswith(NORMALIZED) else text

    @_cached
    def stop_flags(self, hypothesis: Hypothesis) -> list[bool]:
        """Whether each token is a stop word. Only a whole word can be."""
        tokens, flags = self.tokens(hypothesis), [False] * len(hypothesis)
        for word, (start, end) in zip(self.side.words(tokens), self.side.word_spans(tokens), strict=True):
            flags[start] = end - start == 1 and words.is_stop_word(self.side.unescape(word), self._stop_words)
        return [flag and not piece for flag, piece in zip(flags, self.side.is_subword(tokens), strict=True)]

    @property
    def _stop_words(self) -> frozenset[str]:
        assert self.data.stop_words is not None
        return self.data.stop_words

    @_cached
    def invalid_words(self, hypothesis: Hypothesis) -> list[str]:
        """The words that are in neither the lexicon, the source nor the reference."""
        assert self.data.lexicon is not None
        if "words" not in self.cache:
            around = self.data.pipeline.source.moses_words(self.source) + self.side.moses_words(self.reference)
            self.cache["words"] = set(map(words.fold, around))
        found = self.side.moses_words(self.tokens(hypothesis))
        return [word for word in found if words.is_invalid(word, self.data.lexicon, self.cache["words"])]


def score_together(metric: str, requests: Sequence[tuple[Line, Hypothesis]]) -> None:
    """Cache a metric for several hypotheses at once. A neural metric is much faster on a batch."""
    if not (new := [(line, own) for line, own in dict.fromkeys(requests) if (metric, own) not in line.cache]):
        return
    scorer, texts = new[0][0].system.scoring.named(metric), [line._scored_text(metric, own) for line, own in new]
    if isinstance(scorer, CorpusMetric):
        found = [line._references(metric).statistics(text) for (line, _), text in zip(new, texts, strict=True)]
    else:
        references = [[line._normalized(metric, text) for text in line._reference_texts()] for line, _ in new]
        scores = scorer.score_batch([line.source_text for line, _ in new], texts, references)
        found = [(_check_score(metric, score), 1) for score in scores]
        if len(found) != len(new):
            raise InputError(f"The metric {metric} gave {len(found)} scores for {len(new)} sentences.")
    for (line, hypothesis), numbers in zip(new, found, strict=True):
        line.cache[metric, hypothesis] = numbers


def _check_score(metric: str, score: float) -> float:
    with suppress(TypeError, ValueError):
        if math.isfinite(score):
            return score
    raise InputError(f"The metric {metric} gave {score!r:.40} for a sentence. It must give a finite number.")
