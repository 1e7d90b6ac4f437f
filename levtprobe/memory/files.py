"""Matches from a translation memory that is kept in files."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from levtprobe import limits
from levtprobe.corpus.pairs import Langs
from levtprobe.corpus.parts import Part, find_langs, holds_both_languages
from levtprobe.errors import InputError
from levtprobe.files.reading import STANDARD_INPUT, check_parallel, name_of, read_lines, suffix_of
from levtprobe.files.writing import atomic_path, claim_file, write_lines
from levtprobe.memory.retrieve import THRESHOLD, retrieve
from levtprobe.progress import Progress, silent
from levtprobe.text.languages import closeness, is_major_language, language_in, parse_langs
from levtprobe.text.normalization import normalize, single_spaced
from levtprobe.text.segments import Segments
from levtprobe.text.subwords import WORD_START, Bpe, SentencePiece
from levtprobe.text.wmt import is_wmt

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MemoryFiles:
    source: Path
    target: Path | None  # None if `source` holds both languages, as a TMX file does.
    domains: Path | None = None
    encoding: str = "utf-8"
    encoded: bool = False  # The memory and the queries are tokens, not raw text.

    def __post_init__(self) -> None:
        if self.target is not None and holds_both_languages(self.source):
            raise InputError(f"{self.source} holds both languages. Leave out --memory-ref.")
        if self.target is None and not holds_both_languages(self.source) and suffix_of(self.source) != ".txt":
            raise InputError(f"{self.source} is one side of a memory. Give its translations with --memory-ref.")
        if self.target is None and self.domains is not None:
            raise InputError("--memory-domains goes with two line-aligned files, --memory-src and --memory-ref.")

    def read(self, langs: Langs) -> tuple[list[str], list[str], list[str] | None]:
        """The sources, the targets and the domains."""
        if self.target is None:
            rows = list(islice(Part(self.source, encoding=self.encoding).rows(langs), limits.MEMORY_LINES + 1))
            if len(rows) > limits.MEMORY_LINES:
                raise InputError(f"{self.source} has more than {limits.MEMORY_LINES:,} entries, the limit. Split it.")
            return [single_spaced(row[0]) for row in rows], [single_spaced(row[1]) for row in rows], None
        sources, domains = _read_sources(self.source, self.domains, self.encoding)
        targets = read_lines(self.target, self.encoding, limits.MEMORY_LINES)
        check_parallel({name_of(self.source): len(sources), name_of(self.target): len(targets)})
        return sources, targets, domains

    def is_read_from(self, path: Path | None) -> bool:
        """Whether queries from this file would be the memory's own sources."""
        return path is not None and path.exists() and self.source.exists() and path.samefile(self.source)


@dataclass(frozen=True)
class Found:
    texts: list[str]  # Each query's match in the target language; blank if none reaches the threshold.
    similarities: list[float]  # Each query's best similarity, whether or not it reaches the threshold.


def find_matches(
    queries: Sequence[str],
    domains: Sequence[str] | None,
    memory: MemoryFiles,
    langs: Langs,
    threshold: float = THRESHOLD,
    progress: Progress = silent,
    against_itself: bool = False,
) -> Found:
    """Look up source lines. A memory without domains serves the queries of every domain."""
    sources, targets, memory_domains = memory.read(langs)
    if not against_itself and list(queries) == sources:
        log.warning(f"{name_of(memory.source)} holds exactly the lines that are looked up, so each matches itself.")
    sources = [source if target.strip() else "" for source, target in zip(sources, targets, strict=True)]
    if not any(map(str.strip, sources)):
        raise InputError(
            f"The memory {name_of(memory.source)} holds no translated sentence, so nothing can match. "
            "Check --memory-src and --memory-ref."
        )
    if domains is not None:
        domains = list(map(normalize, domains))
        if memory.domains is not None and memory_domains is not None:
            _check_overlap(set(domains), set(memory_domains), name_of(memory.domains))
        elif len(set(domains)) > 1:
            log.warning("The memory has no domains (--memory-domains), so a match may come from any part of it.")
    if memory.encoded:
        queries, sources = _join_subwords(queries), _join_subwords(sources)
    lang = None if memory.encoded else langs[0]
    matches = retrieve(
        queries,
        sources,
        domains,
        memory_domains,
        progress,
        lang=lang,
        threshold=threshold,
        against_itself=against_itself,
    )
    return Found([targets[row] if row >= 0 else "" for row in matches.rows.tolist()], matches.similarities.tolist())


def retrieve_file(
    source: Path,
    domains: Path | None,
    memory: MemoryFiles,
    output: Path,
    scores: Path,
    langs: Langs,
    threshold: float = THRESHOLD,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Found:
    """Write the files that `--tm` and `--tm-scores` take, one line for each line of `source`."""
    if output.resolve() == scores.resolve() and not output.is_char_device():
        raise InputError(f"-o and --tm-scores both name {output}. Give them different paths.")
    for path in (output, scores):
        if path == STANDARD_INPUT or path.is_dir():
            raise InputError(f"{path} is not a file name. -o and --tm-scores each name a file to write.")
        claim_file(path, (source, domains, memory.source, memory.target, memory.domains), overwrite)
    queries, query_domains = _read_sources(source, domains, memory.encoding)
    if not queries:
        raise InputError(f"{name_of(source)} is empty. --src takes one sentence on each line.")
    found = find_matches(queries, query_domains, memory, langs, threshold, progress, memory.is_read_from(source))
    with atomic_path(output) as scratch:  # If either file cannot be written, neither is replaced.
        write_lines(scratch, found.texts)
        write_lines(scores, map(repr, found.similarities))
    return found


def find_languages(source: Path, memory: MemoryFiles, langs: str | None) -> Langs:
    """The pair from `--langs`, else from the name of the queries' file and from a bilingual memory."""
    if langs is not None:
        return parse_langs(langs)
    named = language_in(source.name)
    named = named if named and is_major_language(named) else None
    if memory.target is not None:  # Only the source's language matters, for splitting words.
        return named or "en", "tgt"
    held = find_langs([Part(memory.source, encoding=memory.encoding)])
    if named and not any(closeness(named, lang) for lang in held):
        raise InputError(f"{memory.source} holds {' and '.join(held)}, and {source} is named as {named}. See --langs.")
    return (held[1], held[0]) if named and closeness(named, held[1]) > closeness(named, held[0]) else held


def _read_sources(path: Path, domains: Path | None, encoding: str) -> tuple[list[str], list[str] | None]:
    lines = Segments.read(path, encoding).lines if is_wmt(path) else read_lines(path, encoding, limits.MEMORY_LINES)
    if domains is None:
        return lines, None
    names = list(map(normalize, read_lines(domains, encoding, limits.MEMORY_LINES)))
    check_parallel({name_of(path): len(lines), name_of(domains): len(names)})
    for number, (line, name) in enumerate(zip(lines, names, strict=True), 1):
        if line.strip() and not name:
            raise InputError(f"{name_of(domains)}, line {number}: blank. Name the domain of every sentence.")
    return lines, names


def _check_overlap(asked: set[str], stored: set[str], name: str) -> None:
    asked, stored = asked - {""}, stored - {""}
    if not (missing := asked - stored):
        return
    problem = f"{name} has no line in these domains of --domains: {_some(missing)}. It has {_some(stored)}."
    if missing == asked:
        raise InputError(f"{problem} Use the same names in both files, or leave out --memory-domains.")
    log.warning("%s Their sentences get no match.", problem)


def _some(names: set[str]) -> str:
    return ", ".join(repr(name[:40]) for name in sorted(names)[:12]) + (", ..." if len(names) > 12 else "")


def _join_subwords(lines: Sequence[str]) -> list[str]:
    bpe, sentencepiece = Bpe(None), SentencePiece(None)
    return [" ".join((sentencepiece if WORD_START in line else bpe).join(line.split())) for line in lines]
