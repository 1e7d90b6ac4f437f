"""A test set in one model's tokens, with the word lists and the damage that go with it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from levtprobe import limits
from levtprobe.checkpoint.length_fit import fit_lengths
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.errors import InputError
from levtprobe.files.hashing import digest, digest_lines
from levtprobe.files.reading import iter_lines
from levtprobe.model.config import ModelConfig
from levtprobe.output_files.output_file import Translations
from levtprobe.study.damage import Damage, Damaged
from levtprobe.study.test_set import TestSet
from levtprobe.text import words
from levtprobe.text.ids import Ids
from levtprobe.text.languages import base_language
from levtprobe.text.lengths import LengthFit
from levtprobe.text.outputs import Output, Outputs, as_outputs
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.sampling import sample
from levtprobe.text.segments import Segments, Tokens
from levtprobe.text.side import Side
from levtprobe.text.unspaced import has_unspaced_script

Origin = Damage | Literal["custom", "other-system"]  # Where a probe's own start comes from. The last two read --init.


@dataclass(frozen=True)
class Resources:
    """Files that replace the target language's standard lists, and a corpus to fit lengths on."""

    stop_words: Path | None = None
    lexicon: Path | None = None
    fit: tuple[Path, Path] | None = None
    encoding: str = "utf-8"
    encoded: bool = False  # The corpus is subword tokens.

    def __post_init__(self) -> None:
        for path in (self.stop_words, self.lexicon, *(self.fit or ())):
            if path is not None and (path.is_fifo() or str(path) == "-"):
                raise InputError(f"{path} is a pipe, and this input is read once for each vocabulary. Give a file.")


class EncodedTestSet:
    """A test set in one pipeline's tokens. Models with the same dictionaries and limits share it."""

    def __init__(
        self,
        test: TestSet,
        pipeline: Pipeline,
        config: ModelConfig | None,
        resources: Resources,
        seed: int,
        force: bool = False,
    ) -> None:
        self.test, self.pipeline, self.resources, self.seed = test, pipeline, resources, seed
        self._force = force
        self.side = side = pipeline.target
        if test.sample and (base_language(pipeline.source.lang), base_language(side.lang)) != ("en", "fr"):
            raise InputError(
                f"The bundled sample is en-fr, and this model is {pipeline.source.lang}-{side.lang}. "
                "Give your own data with --src and --ref."
            )
        self.longest_target = config.longest_target if config else limits.POSITIONS
        self.sources = self._read(test.sources, pipeline.source, config.longest_source if config else limits.POSITIONS)
        self.all_references = [self._read(file, side, self.longest_target) for file in test.all_references]
        self.references = self.all_references[0]  # Probes align with, and damage, the first reference.
        self.matches = self._read(test.matches, side, self.longest_target)
        self.damaged = Damaged(self.references, side, seed)
        self.start = lru_cache(2**14)(self._start)

    def _read(self, file: Segments | None, side: Side, longest: int) -> Sequence[Tokens]:
        if file is None:
            return [()] * len(self.test.sources.lines)
        if file.encoded and not side.has_subwords:
            return as_outputs(file, side, self._force, file).lines
        return file.checked_tokens(side, longest, self._force)

    @cached_property
    def init(self) -> Sequence[Tokens]:
        """--init, read as the references are."""
        self._check_translations(self.test.init)
        return self._read(self.test.init, self.side, self.longest_target)

    @cached_property
    def init_outputs(self) -> list[Output]:
        """--init, read as --hyp is."""
        assert self.test.init is not None
        return self.outputs(self.test.init).lines

    def outputs(self, file: Segments) -> Outputs:
        """A file of translations of this test set."""
        self._check_translations(file)
        outputs = as_outputs(file, self.side, self._force, self.test.references)
        return outputs._replace(removed_markers=file.removed_markers) if isinstance(file, Translations) else outputs

    def _check_translations(self, file: Segments | None) -> None:
        if isinstance(file, Translations) and not self._force:
            file.check(self.test.sources)

    def sentence(self, number: int) -> Sentence:
        encode = self.side.vocabulary.encode
        source = self.pipeline.source.vocabulary.encode(self.sources[number])
        return Sentence(source, number, encode(self.matches[number]), encode(self.references[number]))

    def _start(self, origin: Origin, number: int) -> tuple[Tokens, Ids]:
        if origin == "other-system":
            tokens: Tokens = self.init_outputs[number]
        else:
            tokens = tuple(self.init[number] if origin == "custom" else self.damaged.tokens(origin, number))
        return tokens, self.side.vocabulary.encode(tokens)

    @cached_property
    def stop_words(self) -> frozenset[str] | None:
        resources = self.resources
        return self._in_own_spelling(words.stop_words(self.side.lang, resources.stop_words, resources.encoding))

    @cached_property
    def lexicon(self) -> frozenset[str] | None:
        return self._in_own_spelling(words.lexicon(self.side.lang, self.resources.lexicon, self.resources.encoding))

    @cached_property
    def fit(self) -> LengthFit | None:
        files, encoded, encoding = self.resources.fit, self.resources.encoded, self.resources.encoding
        return files and fit_lengths(self.pipeline, *files, encoded, encoding, force=self._force)

    @cached_property
    def word_counts(self) -> Counter[str]:
        """How often each word occurs in the references."""
        return Counter(word for tokens in self.references for word in self.side.words(tokens))

    def hash_of(self, name: str) -> str | None:
        """Identifies one of the optional inputs that a probe can read. None stands for absent or standard."""
        if name in ("similarities", "domains"):
            values = getattr(self.test, name)
            return None if values is None else digest(values)
        if name == "fit":  # A system's notes hold the numbers, which depend on its vocabulary.
            files = self.resources.fit
            return files and digest([digest_lines(iter_lines(path, self.resources.encoding)) for path in files])
        if name == "init":
            return None if self.test.init is None else self.test.init.hash
        return None if getattr(self.resources, name) is None else digest(sorted(getattr(self, name)))

    @cached_property
    def is_unspaced(self) -> bool:
        """Whether most references are in a script without spaces."""
        lines = sample([tokens for tokens in self.references if tokens], 200)
        return 2 * sum(has_unspaced_script("".join(tokens)) for tokens in lines) > len(lines)

    @cached_property
    def warnings(self) -> list[str]:
        return [*self.test.warnings, *self._unknown_tokens()]

    def _unknown_tokens(self) -> Iterator[str]:
        parts = ("sources", self.pipeline.source, self.sources), ("references", self.side, self.references)
        for name, side, sentences in parts:
            unknown, total = side.unknown_tokens(sentences).total(), sum(map(len, sentences))
            if 100 * unknown > total:
                yield f"{unknown:,} of the {total:,} tokens of the {name} are unknown to the dictionary."

    def _in_own_spelling(self, entries: frozenset[str] | None) -> frozenset[str] | None:
        """A word list, with the forms that a Romanian model without diacritics would write."""
        if entries is None or self.pipeline.config.romanian == "as-written":
            return entries
        return entries | frozenset(map(self.side.normalize, entries))
