"""What a corpus is made of: files of any format, each with a domain name, read as pairs of sentences."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from levtprobe.corpus import archive, po, tsv, units
from levtprobe.corpus.pairs import Langs, Pair, aligned, closest_codes, warn_of_scripts
from levtprobe.errors import InputError
from levtprobe.files import settings
from levtprobe.files.reading import iter_lines, suffix_of
from levtprobe.text.languages import closeness, is_major_language, language_in, pair_in, parse_langs
from levtprobe.text.normalization import normalize

_FORMATS = {".zip": archive, ".tsv": tsv, ".tab": tsv, ".txt": tsv, ".po": po} | dict.fromkeys(units.SUFFIXES, units)
_DEFAULT_DOMAIN = "corpus"


@dataclass(frozen=True)
class Part:
    """Two line-aligned files, or one file that holds both languages."""

    src: Path
    ref: Path | None = None
    name: str = _DEFAULT_DOMAIN
    domains: Path | None = None  # Each line's domain name, in place of `name`.
    encoding: str = "utf-8"
    columns: tuple[int, int] | None = None  # A TSV file's source and target columns, from 1.

    def __post_init__(self) -> None:
        _domain(self.name, self.src)
        for path in self.files:
            if not path.exists():
                raise InputError(f"{path}: no such file. Check the path.")
        if not self.ref and suffix_of(self.src) not in _FORMATS:
            raise InputError(
                f"{self.src} is not a .zip, .tsv, .tmx, .po or .xlf file. If it is one side of a corpus, "
                "give the other with --ref (`ref` in a list of domains)."
            )
        for path in (self.src, self.ref) if self.ref else ():
            if holds_both_languages(path):
                raise InputError(f"{path} holds both languages. Give it alone, as --src.")
        if self.ref and self.src.samefile(self.ref):
            raise InputError(f"{self.src} is both the source and the reference. Give the translations as --ref.")
        if self.domains and not self.ref:
            raise InputError("--domains goes with two line-aligned files, --src and --ref.")
        if self.columns and (self.ref or _FORMATS[suffix_of(self.src)] is not tsv):
            raise InputError(f"--columns is for TSV files, and {self.src} is not read as one.")
        if self.columns and (min(self.columns) < 1 or self.columns[0] == self.columns[1]):
            raise InputError("--columns takes two different column numbers, counted from 1.")

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.src, self.ref, self.domains) if path]

    def declared_langs(self) -> Langs | None:
        """The languages that the file names or the content state, if they do."""
        if not self.ref:
            langs: Langs | None = _FORMATS[suffix_of(self.src)].declared_langs(self.src, self.encoding)
            return langs or pair_in(self.src.name)
        source, target = language_in(self.src.name), language_in(self.ref.name)
        return (source, target) if source and target and source != target else None

    def rows(self, langs: Langs) -> Iterator[tuple[str, ...]]:
        """(source, target, domain) for each entry. An untranslated entry has an empty side."""
        name = normalize(self.name)
        if not self.ref:
            return ((*pair, name) for pair in self._pairs(langs))
        if declared := self.declared_langs():
            if _contradicts(declared, langs):
                raise InputError(
                    f"{self.src} and {self.ref} are named as {'-'.join(declared)}, and the languages are "
                    f"{'-'.join(langs)}. Check --langs and the order of the files."
                )
            warn_of_scripts(declared, langs, f"{self.src} and {self.ref}")
        rows = aligned({str(path): iter_lines(path, self.encoding) for path in self.files})
        return self._with_domains(rows, name) if self.domains else ((*row, name) for row in rows)

    def _with_domains(self, rows: Iterable[tuple[str, ...]], default: str) -> Iterator[tuple[str, ...]]:
        """A line with no source needs no domain name. It is counted under the next domain, or under the last."""
        domain = default
        waiting: list[Pair] = []
        for number, (source, target, label) in enumerate(rows, 1):
            waiting.append((source, target))
            if (source + label).strip():
                domain = _domain(label, f"{self.domains}, line {number}")
                yield from ((*pair, domain) for pair in waiting)
                waiting.clear()
        yield from ((*pair, domain) for pair in waiting)

    def _pairs(self, langs: Langs) -> Iterable[Pair]:
        reader = _FORMATS[suffix_of(self.src)]
        options = {"columns": self.columns} if self.columns else {}
        pairs: Iterable[Pair] = reader.read(self.src, langs, self.encoding, **options)
        return pairs


def _domain(name: str, where: object) -> str:
    if (name := normalize(name)) in ("", "all"):
        raise InputError(f"{where}: a domain needs a name, and `all` stands for the whole set. Rename it.")
    return name


def _contradicts(named: Langs, langs: Langs) -> bool:
    """Whether two files' names show them to be swapped, or in other languages. A suffix such as .new shows nothing."""
    if closest_codes(named, langs) == [1, 0]:
        return True
    sides = zip(named, langs, strict=True)
    return any(
        is_major_language(code) and is_major_language(lang) and not closeness(code, lang) for code, lang in sides
    )


def holds_both_languages(path: Path) -> bool:
    """Whether the file's suffix shows that it cannot be one side of a corpus. A .txt file may be either."""
    return suffix_of(path) in (_FORMATS.keys() - {".txt"}) | {".toml"}


@dataclass(frozen=True)
class _Entry:
    name: str
    src: str
    ref: str | None = None
    encoding: str | None = None
    columns: tuple[int, int] | None = None


@dataclass(frozen=True)
class _List:
    domain: tuple[_Entry, ...]
    langs: str | None = None


def read_list(path: Path, encoding: str = "utf-8") -> tuple[list[Part], Langs | None]:
    """The parts and the languages in a TOML list of domains. Its paths start from its own folder."""
    listed = settings.build(_List, settings.read_table(path), str(path))
    if not listed.domain:
        raise InputError(f"{path} lists no domains. Add a [[domain]] table with name, src and ref.")
    parts = []
    for entry in listed.domain:
        src, ref = (path.parent / os.path.expanduser(name) if name else None for name in (entry.src, entry.ref))  # noqa: PTH111
        try:
            parts.append(Part(src or path, ref, entry.name, None, entry.encoding or encoding, entry.columns))
        except InputError as error:
            raise InputError(f"{path}, domain {entry.name}: {error}") from None
    return parts, parse_langs(listed.langs) if listed.langs else None


def find_parts(
    src: Path, ref: Path | None, domains: Path | None, encoding: str, columns: str | None
) -> tuple[list[Part], Langs | None]:
    """The parts that the command's options name, and the languages if a list of domains gives them."""
    if suffix_of(src) == ".toml":
        if ref or domains or columns:
            raise InputError(f"{src} is a list of domains, so --ref, --domains and --columns do not apply.")
        return read_list(src, encoding)
    numbers = re.fullmatch(r"(\d{1,6}), ?(\d{1,6})", columns or "")
    if columns is not None and not numbers:
        raise InputError(f"--columns {columns} is not two column numbers. Write it as 1,2.")
    pair = (int(numbers[1]), int(numbers[2])) if numbers else None
    return [Part(src, ref, domains=domains, encoding=encoding, columns=pair)], None


def find_langs(parts: Sequence[Part]) -> Langs:
    if langs := next(filter(None, (part.declared_langs() for part in parts)), None):
        return langs[0].replace("-", "_"), langs[1].replace("-", "_")
    raise InputError(f"{parts[0].src} does not show its two languages. Name them, as in --langs en-fr.")
