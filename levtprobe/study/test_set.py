"""The data that probes run on, as the user gave it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from levtprobe import bundled, limits
from levtprobe.errors import InputError
from levtprobe.files.hashing import digest
from levtprobe.metrics.scoring import Scoring, ScoringOptions
from levtprobe.output_files.output_file import OutputFile, Translations
from levtprobe.results.measurements import ALL_DOMAINS
from levtprobe.results.result import DataInfo
from levtprobe.text.normalization import compose, single_spaced
from levtprobe.text.outputs import Outputs, join_subwords
from levtprobe.text.printable import as_unicode
from levtprobe.text.segments import Segments, align_to_sources, read_references
from levtprobe.text.side import Side
from levtprobe.text.wmt import Key, WmtFile, is_wmt, read_wmt

File = Path | str


def _as_segments(given: Segments | File | Iterable[object], name: str) -> Segments:
    if isinstance(given, Segments):
        return given
    return Segments.read(Path(given)) if isinstance(given, str | Path) else Segments.of(name, map(str, given))


@dataclass(frozen=True, eq=False)
class TestSet:
    """Parallel text. All but the first two fields are optional. Each may be given as a list of lines or as a path."""

    __test__ = False  # Not a pytest class.

    sources: Segments
    references: Segments
    matches: Segments | None = None  # Translation-memory matches; a blank line is none.
    scores: Segments | None = None  # Their similarities.
    domain_names: Segments | None = None
    init: Segments | None = None  # The user's own starts: damaged references, or another system's output.
    name: str = ""
    sample: bool = False
    more_references: tuple[Segments, ...] = ()  # Scores use them all. Alignment and damage use the first alone.
    segment_keys: Sequence[Key] = ()  # The sources' ids, if they come from a WMT file.

    def __post_init__(self) -> None:
        sources = _as_segments(self.sources, "the sources")
        object.__setattr__(self, "sources", sources)
        for name in ("references", "matches", "scores", "domain_names"):
            if (given := getattr(self, name)) is not None:
                file = _as_segments(given, f"the {name.replace('_', ' ')}")
                object.__setattr__(self, name, align_to_sources(file, sources))
        more = (_as_segments(given, f"references {number}") for number, given in enumerate(self.more_references, 2))
        object.__setattr__(self, "more_references", tuple(align_to_sources(file, sources) for file in more))
        if isinstance(self.init, Segments):
            object.__setattr__(self, "init", align_to_sources(self.init, sources))
        elif self.init is not None:
            init = self.init if isinstance(self.init, OutputFile) else OutputFile(self.init, name="the init")
            object.__setattr__(self, "init", self.extract_translations(init))
        for file in (self.sources, *self.all_references):
            if not any(line.strip() for line in file.lines):
                raise InputError(f"{file.name} holds no sentences.")
        _ = self.domains, self.similarities

    @classmethod
    def read(
        cls,
        src: File,
        ref: File | Sequence[File] = (),
        tm: File | None = None,
        tm_scores: File | None = None,
        domains: File | None = None,
        init: File | OutputFile | None = None,
        encoded: bool = False,
        encoding: str = "utf-8",
    ) -> "TestSet":
        """`ref` is one file or several. A WMT XML file as `src` brings its own references and domains."""
        paths = [Path(src), *map(Path, [ref] if isinstance(ref, str | Path) else ref)]
        wmt = read_wmt(paths[0], encoding) if is_wmt(paths[0]) else WmtFile()
        keys = list(wmt.first_texts())
        references = [file for path in paths[1:] for file in read_references(path, keys, encoding, encoded)]
        if not references and not (wmt.sources and wmt.references):
            raise InputError(f"{src} holds no references. Give them with --ref.")
        first, *more = references or read_references(paths[0], keys, encoding, encoded)
        names = [as_unicode(path.name) if path.is_file() else "a pipe" for path in paths]
        test = cls(
            Segments.read(paths[0], encoding, encoded),
            first,
            name=" and ".join(names),
            more_references=(*more,),
            segment_keys=keys,
        )
        if keys and all(wmt.domains.get(key) for key in keys):
            test = replace(test, domain_names=Segments(str(src), [wmt.domains[key] for key in keys]))
        return test.with_files(tm, tm_scores, domains, init, encoding, encoded)

    def with_files(
        self,
        tm: File | None,
        tm_scores: File | None,
        domains: File | None,
        init: File | OutputFile | None,
        encoding: str,
        encoded: bool,
    ) -> "TestSet":
        def read(path: File | None, present: Segments | None, encoded: bool = False) -> Segments | None:
            return present if path is None else Segments.read(Path(path), encoding, encoded)

        if isinstance(init, str | Path):
            init = OutputFile(init, encoding=encoding, encoded=encoded)
        return replace(
            self,
            matches=read(tm, self.matches, encoded),
            scores=read(tm_scores, self.scores if tm is None else None),
            domain_names=read(domains, self.domain_names),
            init=self.init if init is None else self.extract_translations(init),
        )

    @classmethod
    def bundled_sample(cls) -> "TestSet":
        from levtprobe.memory.retrieve import similarity

        sources, match_sources = Segments.read(bundled.SAMPLE_SOURCE), Segments.read(bundled.SAMPLE_MATCH_SOURCES)
        references, matches, domains = map(
            Segments.read, (bundled.SAMPLE_REFERENCE, bundled.SAMPLE_MATCHES, bundled.SAMPLE_DOMAINS)
        )
        scores = Segments("the similarities", list(map(repr, map(similarity, sources.lines, match_sources.lines))))
        return cls(sources, references, matches, scores, domains, name=bundled.SAMPLE_NOTE, sample=True)

    @property
    def all_references(self) -> tuple[Segments, ...]:
        return self.references, *self.more_references

    def extract_translations(self, file: OutputFile) -> Translations:
        try:
            return file.extract(self.sources, self.all_references, self.segment_keys)
        except InputError as error:
            advice = " The test set is the bundled sample. Give the file's own with --src and --ref."
            raise InputError(f"{error}{advice if self.sample else ''}") from None

    def scoring(
        self, sides: Sequence[Side], options: ScoringOptions | None = None, outputs: Sequence[Outputs] = ()
    ) -> Scoring:
        """How models with these target sides, and the systems that are given as `outputs`, are scored on this set."""
        output_files = [[line.text for line in file.lines] for file in outputs]
        if self.init is not None and not self.init.encoded:
            output_files.append(join_subwords(self.init.lines))
        references = [file.lines for file in self.all_references]
        return Scoring(sides, references, options, self.references.encoded, output_files)

    @cached_property
    def numbers(self) -> list[int]:
        """The lines that count. One that is blank in the sources and in every reference is not a sentence."""
        rows = zip(*(file.lines for file in (self.sources, *self.all_references)), strict=True)
        return [number for number, row in enumerate(rows) if any(map(str.strip, row))]

    @cached_property
    def warnings(self) -> list[str]:
        """Faults in the data that lower the scores, here as in sacrebleu."""
        pairs = ((n, self.sources.lines[n].strip(), self.references.lines[n].strip()) for n in self.numbers)
        if not (halves := [number for number, source, reference in pairs if not (source and reference)]):
            return []
        return [
            f"{len(halves)} line(s) have a blank source or reference but not both, the first being line "
            f"{halves[0] + 1}. They are scored as they are; check that the files line up."
        ]

    @cached_property
    def info(self) -> DataInfo:
        identity = digest([file.hash for file in (self.sources, *self.all_references)])
        return DataInfo(
            identity, self.name or self.sources.name, len(self.numbers), self.sample, self.references.encoded
        )

    @cached_property
    def domains(self) -> list[str] | None:
        if self.domain_names is None:
            return None
        names = [single_spaced(compose(line)) for line in self.domain_names.lines]
        for number in self.numbers:
            if names[number] in ("", ALL_DOMAINS):
                raise InputError(
                    f"{self.domain_names.name}, line {number + 1}: each line needs a domain's name, "
                    f"and {ALL_DOMAINS!r} stands for the whole set."
                )
        if len({names[number] for number in self.numbers}) > limits.DOMAINS:
            raise InputError(f"{self.domain_names.name} names over {limits.DOMAINS} domains. Is it the right file?")
        return names

    @cached_property
    def similarities(self) -> list[float] | None:
        if self.scores is None:
            return None
        values = []
        for number, line in enumerate(self.scores.lines):
            where = f"{self.scores.name}, line {number + 1}"
            try:
                values.append(float(line.strip().replace(",", ".") or 0))  # Up to 1, a comma can only be decimal.
            except ValueError:
                values.append(math.nan)
            if not 0 <= values[-1] <= 1:
                raise InputError(f"{where}: {line[:40]!r} is not a similarity. Give a number from 0 to 1, as in 0.75.")
            if not line.strip() and self.matches is not None and self.matches.lines[number].strip():
                raise InputError(f"{where} is blank, but {self.matches.name} has a match there. Give its similarity.")
        return values
