"""`--data`: one split of a `prepare` folder or of a fairseq data-bin, as sentences."""

import re
from dataclasses import dataclass
from pathlib import Path

from levtprobe import limits
from levtprobe.errors import InputError
from levtprobe.text.config import Role, TextConfig
from levtprobe.text.languages import base_language, resolve
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.segments import Segments
from levtprobe.text.vocabulary import Vocabulary
from levtprobe.train.data import MANIFEST, read_manifest
from levtprobe.train.databin import Sentences


def split_names(folder: Path) -> dict[str, list[tuple[str, str]]]:
    """Each split of a data folder, with the language pairs that it is stored for."""
    if not folder.is_dir():
        raise InputError(f"--data {folder}: no such folder. Give one that `prepare` or fairseq-preprocess wrote.")
    names = (re.fullmatch(r"([^.]+)\.(\w+)-(\w+)\.\2\.idx", path.name) for path in sorted(folder.iterdir()))
    splits: dict[str, list[tuple[str, str]]] = {}
    for name in filter(None, names):
        splits.setdefault(name[1], []).append((name[2], name[3]))
    return splits


def own_files(folder: Path | None) -> list[Path]:
    """The files that belong to a data folder, which no command's output may replace."""
    if folder is None:
        return []
    splits = split_names(folder)
    langs = {lang for pairs in splits.values() for pair in pairs for lang in pair}
    suffixes = {"bin", "idx", "domain", "scores", "histogram", *langs}
    prefixes = tuple(f"{name}." for name in splits)
    files = (path for path in folder.iterdir() if path.name.startswith(prefixes) and path.suffix[1:] in suffixes)
    return [folder / MANIFEST, *files]


def own_pipeline(folder: Path, langs: tuple[str, str] | None) -> Pipeline | None:
    """The text pipeline of a `prepare` folder, or plain words for a data-bin. None if `langs` has to decide."""
    if (folder / MANIFEST).is_file():
        text = read_manifest(folder).text
        return Pipeline.load(folder, text) if langs in (None, (text.source_lang, text.target_lang)) else None
    pairs = {pair for own in split_names(folder).values() for pair in own}
    return Pipeline.of_words(*pairs.pop()) if len(pairs) == 1 and langs is None else None


@dataclass(frozen=True)
class DataSplit:
    folder: Path
    name: str
    stored: tuple[str, str]  # The languages in the order of the file names.
    langs: tuple[str, str]  # The same codes in the model's direction.

    @classmethod
    def find(cls, folder: Path, name: str, text: TextConfig) -> "DataSplit":
        """The split in the languages of a model. As in fairseq, the files may be stored in the other direction."""
        splits = split_names(folder)
        if name not in splits:
            advice = f"Choose {' or '.join(splits)} with --split." if splits else "Is it a data folder?"
            raise InputError(f"{folder} has no {name} split. {advice}")
        wanted = text.source_lang, text.target_lang
        choices = [(stored, stored[::step]) for step in (1, -1) for stored in splits[name]]
        for spelling in (str, base_language):
            for stored, (source, target) in choices:
                if (spelling(source), spelling(target)) == tuple(map(spelling, wanted)):
                    return cls(folder, name, stored, (source, target))
        if len(splits[name]) == 1 and not all(map(resolve, (*wanted, *splits[name][0]))):  # Names such as src-tgt.
            return cls(folder, name, splits[name][0], splits[name][0])
        pairs = " and ".join(map("-".join, splits[name]))
        raise InputError(f"{folder} holds {pairs}, and the model translates {'-'.join(wanted)}.")

    def sentences(self, role: Role) -> Segments:
        """The raw text where `prepare` kept it, and otherwise the stored ids as tokens."""
        lang = self.langs[role == "target"]
        if (path := self.beside(lang)) is not None:
            return Segments.read(path)
        prefix = self.folder / f"{self.name}.{'-'.join(self.stored)}.{lang}"
        vocabulary = Vocabulary.read(self.folder / f"dict.{lang}.txt")
        stored = Sentences.open(prefix, len(vocabulary))
        if len(stored) > limits.TEST_SET_LINES:
            raise InputError(f"{prefix} has more than {limits.TEST_SET_LINES:,} lines, the limit for a test set.")
        lines = [" ".join(vocabulary.decode(ids.tolist())) for ids in stored]
        return Segments(f"{prefix}.bin", lines, encoded=True, vocabulary=vocabulary)

    def beside(self, suffix: str) -> Path | None:
        """One of the text files that `prepare` writes for a held-out split, such as test.domain."""
        path = self.folder / f"{self.name}.{suffix}"
        return path if (self.folder / MANIFEST).is_file() and path.is_file() else None
