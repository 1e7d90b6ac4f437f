"""A user's file of sentences, read once and turned into any model's tokens."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from levtprobe.errors import InputError
from levtprobe.files.hashing import digest, digest_lines
from levtprobe.files.reading import check_parallel, name_of, read_lines
from levtprobe.files.settings import check_format, read_table
from levtprobe.text.checks import OVERRIDE, SAMPLE_LINES, check_form, check_not_swapped, check_segmented, check_tokens
from levtprobe.text.normalization import compose, undo_decomposition
from levtprobe.text.sampling import sample
from levtprobe.text.side import Side
from levtprobe.text.vocabulary import Vocabulary
from levtprobe.text.wmt import Key, is_wmt, read_wmt

Tokens = tuple[str, ...]

MANIFEST_FORMAT = 1


def manifest_of(path: Path) -> Path:
    """`perturb` leaves this file beside its output, to say that the output is tokens."""
    return Path(f"{path}.perturb.json")


@dataclass(frozen=True, eq=False)
class Segments:
    name: str
    lines: list[str]
    encoded: bool = False
    first_line: int = 1
    vocabulary: Vocabulary | None = None  # The dictionary that the tokens were stored with, if they come from ids.

    @classmethod
    def of(cls, name: str, lines: Iterable[str], encoded: bool = False) -> "Segments":
        return cls(name, list(lines) if encoded else undo_decomposition(list(lines)), encoded)

    @classmethod
    def read(cls, path: Path, encoding: str = "utf-8", encoded: bool = False) -> "Segments":
        """Read lines of text. Of a WMT file, take the sources, or the first references if it has no sources."""
        if is_wmt(path):
            return cls.of(str(path), read_wmt(path, encoding).first_texts().values(), encoded)
        if (manifest := manifest_of(path)).is_file():
            table = read_table(manifest)
            check_format(table, MANIFEST_FORMAT, manifest)
            tokens = cls(name_of(path), read_lines(path), encoded=True)
            if table.get("hash") == tokens.hash:
                return tokens
        return cls.of(name_of(path), read_lines(path, encoding), encoded)

    @cached_property
    def hash(self) -> str:
        """The same for every way of saving the same text."""
        uncomposed = [line for line in self.lines if line != compose(line)]  # sacrebleu tells them from composed ones.
        return digest([self.encoded, digest_lines(self.lines), *uncomposed])

    def tokens(self, side: Side, longest: int) -> list[Tokens]:
        sentences = side.read(self.lines, self.name, encoded=self.encoded, longest=longest, first_line=self.first_line)
        return [tuple(map(sys.intern, tokens)) for tokens in sentences]

    def checked_tokens(self, side: Side, longest: int, force: bool = False) -> list[Tokens]:
        """Like `tokens`, but text of the wrong form, language or dictionary is refused unless `force` is set."""
        if force:
            return self.tokens(side, longest)
        self.check_vocabulary(side)
        if not self.encoded:
            check_form(self.lines, self.name, side)
            check_segmented(self.lines, self.name, side)
        sentences = self.tokens(side, longest)
        texts = [" ".join(side.subwords.join(tokens)) for tokens in sample(sentences, SAMPLE_LINES)]
        check_not_swapped(texts, self.name, side.config, side.role)
        check_tokens(sentences, self.name, side, self.encoded)
        return sentences

    def check_vocabulary(self, side: Side) -> None:
        if (
            self.vocabulary is not None
            and side.has_subwords
            and set(self.vocabulary.symbols) != set(side.vocabulary.symbols)
        ):
            raise InputError(
                f"{self.name} was binarised with another dictionary than the model's, so its subwords may differ. "
                f"Give the raw text instead. {OVERRIDE}"
            )


def check_aligned(files: Iterable[Segments | None]) -> None:
    check_parallel({file.name: len(file.lines) for file in files if file is not None})


def align_to_sources(file: Segments, sources: Segments) -> Segments:
    """Return `file` with as many lines as `sources`. Raise InputError unless only trailing blank lines differ."""
    line_count = len(sources.lines)
    if len(file.lines) == line_count:
        return file
    if any(map(str.strip, file.lines[line_count:] + sources.lines[len(file.lines) :])):
        check_parallel({sources.name: line_count, file.name: len(file.lines)})
    return replace(file, lines=(file.lines + [""] * line_count)[:line_count])


def read_references(path: Path, keys: Sequence[Key], encoding: str = "utf-8", encoded: bool = False) -> list[Segments]:
    """Each set of references in a file. A WMT file's follow the order of the sources, whose ids are `keys`."""
    if not is_wmt(path):
        return [Segments.read(path, encoding, encoded)]
    wmt = read_wmt(path, encoding)
    sets = wmt.references or {"": wmt.sources}
    own = list(wmt.sources or dict.fromkeys(key for texts in sets.values() for key in texts))
    order = keys if set(keys) == set(own) else own
    return [
        Segments.of(f"{path} ({name})" if len(sets) > 1 else str(path), (texts.get(key, "") for key in order), encoded)
        for name, texts in sets.items()
    ]
