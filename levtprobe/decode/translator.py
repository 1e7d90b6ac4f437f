"""Translating text: the engine, with a model's tokeniser before it and its detokeniser after it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from levtprobe.checkpoint.load import LoadOptions, Models
from levtprobe.decode import constraints, trace_json
from levtprobe.decode.applicable import check_options, check_start, this_model
from levtprobe.decode.decoding import DEFAULT_BEAM, Decoding
from levtprobe.decode.engine import Engine
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.decode.trace import Trace
from levtprobe.errors import InputError
from levtprobe.model.runtime import Runtime
from levtprobe.text.checks import check_segmented
from levtprobe.text.ids import UNK, Ids
from levtprobe.text.segments import Segments, Tokens, check_aligned
from levtprobe.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Translation:
    text: str
    tokens: list[str]
    trace: Trace
    vocabulary: Vocabulary
    source: Ids = ()

    @property
    def rounds(self) -> int:
        return self.trace.rounds

    def as_json(self) -> dict[str, Any]:
        record = {"output": self.text, "rounds": self.rounds, "steps": trace_json.steps(self.trace, self.vocabulary)}
        if start := self.trace.start:
            record |= {"start": self.vocabulary.decode(start), "unknown": start.count(UNK)}
        return record | {"cut": True} if self.trace.cut else record


class Translator:
    """Several models decode as an ensemble. With `confidences`, traces hold each inserted token's probability."""

    def __init__(
        self,
        models: Models,
        decoding: Decoding | None = None,
        runtime: Runtime | None = None,
        beam: int | None = None,
        confidences: bool = False,
        loading: LoadOptions | None = None,
    ) -> None:
        self.engine = Engine(models, runtime, beam or DEFAULT_BEAM, loading)
        self._force = loading is not None and loading.force
        self.model, architecture = self.engine.models[0], self.engine.architecture
        check_options(decoding, beam, [architecture], this_model(self.model))
        self.decoding = (decoding or Decoding()).fitted_to(architecture)
        if self.decoding.reranker:
            self.engine.reranker(self.decoding.reranker)  # A wrong one is refused before any input is read.
        self.condition = self.decoding.condition(self.model.lengths, confidences=confidences)
        self.longest_source, self.longest_target = self.engine.longest_source, self.engine.longest_target

    def translate(
        self,
        sources: Sequence[str],
        init: Sequence[str] | None = None,
        terms: Sequence[Sequence[str]] | None = None,
        encoded: bool = False,
    ) -> list[Translation]:
        """Translate sentences, each from its `init` (blank for none) or keeping its `terms`."""
        if isinstance(sources, str) or isinstance(init, str) or any(isinstance(own, str) for own in terms or ()):
            raise TypeError("Give a list of sentences, a list of starts, and a list of terms for each sentence.")
        starts = None if init is None else Segments("init", list(init), encoded)
        kept = None if terms is None else Segments("terms", ["\t".join(own) for own in terms], encoded)
        return list(self.stream(Segments("the input", list(sources), encoded), starts, kept, encoded_output=encoded))

    def stream(
        self, sources: Segments, init: Segments | None = None, terms: Segments | None = None, *, encoded_output: bool
    ) -> Iterator[Translation]:
        """Check all the lines, then yield their translations in order. Tabs separate the terms of a line."""
        if init is not None and terms is not None:
            raise InputError("--init and --constraints both set the start. Give one of them.")
        if init is not None or terms is not None:
            check_start(self.model, "--init" if terms is None else "--constraints")
        check_aligned([sources, init, terms])
        source_side, side = self.model.pipeline.source, self.model.pipeline.target
        for file, file_side in ((sources, source_side), (init, side)):
            if file is not None and not file.encoded and not self._force:
                check_segmented(file.lines, file.name, file_side)
        ids = map(source_side.vocabulary.encode, sources.tokens(source_side, self.longest_source))
        starts = [()] * len(sources.lines) if init is None else init.tokens(side, self.longest_target)
        kept = [[]] * len(sources.lines) if terms is None else self._terms(terms, sources)
        encode = side.vocabulary.encode
        sentences = [
            Sentence(source, line, encode(start), terms=tuple(encode(tokens) for _, tokens in own))
            for line, (source, start, own) in enumerate(zip(ids, starts, kept, strict=True), sources.first_line - 1)
        ]
        condition = self.condition if terms is None else constraints.constrained(self.condition)
        for sentence, (trace,), own in zip(sentences, self.engine.decode(sentences, [condition]), kept, strict=True):
            tokens = constraints.spell(trace.output, [tokens for _, tokens in own], side)
            if encoded_output:
                text = " ".join(tokens)
            else:
                text = constraints.restore(side.detokenize(tokens), [term for term, _ in own], side)
            yield Translation(text, tokens, trace, side.vocabulary, sentence.source)

    def _terms(self, terms: Segments, sources: Segments) -> list[list[tuple[str, Tokens]]]:
        """Each line's terms, as typed and as tokens."""
        side, found = self.model.pipeline.target, []
        for number, (line, source) in enumerate(zip(terms.lines, sources.lines, strict=True), terms.first_line):
            split = str.split if terms.encoded else side.tokenize
            typed = (entry.rpartition("|||")[2].strip() for entry in line.split("\t"))  # Or `source|||target`.
            found.append(own := [(term, tuple(tokens)) for term in typed if (tokens := split(term))])
            if sum(len(tokens) for _, tokens in own) > self.longest_target:
                raise InputError(
                    f"{terms.name}, line {number}: the terms exceed the model's {self.longest_target} tokens."
                )
            if own and not source.strip():
                raise InputError(f"{terms.name}, line {number}: terms for a blank source line. Do the files line up?")
        return found
