"""A model's text pipeline: its settings, its two sides and the files that store them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from levtprobe.errors import InputError
from levtprobe.files.hashing import digest
from levtprobe.files.settings import to_table
from levtprobe.text.codes import CodesArgument, CodesPaths, check_codes, is_sentencepiece, parse_codes_paths, read_codes
from levtprobe.text.config import ROLES, TARGET_CODES, SideFile, TextConfig
from levtprobe.text.inference import infer_config
from levtprobe.text.side import Side
from levtprobe.text.subwords import Bpe, SentencePiece, Subwords, WholeWords
from levtprobe.text.vocabulary import SPECIALS, Vocabulary, read_token_file, token_lines

_SUBWORDS: dict[str, type[Subwords]] = {"bpe": Bpe, "sentencepiece": SentencePiece, "none": WholeWords}


class Pipeline:
    """Both languages' text handling. Without `codes` it takes only text that is already tokens.

    `codes` serves both languages, unless `files` has an entry `TARGET_CODES`.
    """

    def __init__(
        self,
        config: TextConfig,
        source_vocabulary: Vocabulary,
        target_vocabulary: Vocabulary,
        codes: bytes | None,
        files: Mapping[SideFile, bytes] | None = None,
    ) -> None:
        if config.source_lang.lower() == config.target_lang.lower() and source_vocabulary != target_vocabulary:
            raise InputError(
                f"Both languages are called {config.source_lang}, but their dictionaries differ. "
                "Give them different names with --langs."
            )
        self.files = dict(sorted((files or {}).items()))
        self.config, self.codes = replace(config, files=tuple(self.files)), codes
        shared, sides = _SUBWORDS[config.subwords](codes), []
        for role, vocabulary in zip(ROLES, (source_vocabulary, target_vocabulary), strict=True):
            side_codes = self.files.get(TARGET_CODES, codes) if role == "target" else codes
            subwords = shared if side_codes is codes else _SUBWORDS[config.subwords](side_codes)
            if listed := self.files.get("bpe-vocabulary.source" if role == "source" else "bpe-vocabulary.target"):
                subwords = Bpe(side_codes, set(listed.decode().split("\n")))
            elif config.split_unknown_pieces and config.subwords == "bpe":
                subwords = Bpe(side_codes, set(vocabulary.symbols))
            sides.append(Side(role, self.config, vocabulary, subwords, self.files))
        self.source, self.target = sides

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and other processes start with empty caches."""
        return Pipeline, (self.config, self.source.vocabulary, self.target.vocabulary, self.codes, self.files)

    def changed(self, files: Mapping[SideFile, bytes] | None = None, **settings: Any) -> "Pipeline":
        """A copy with further files and with some settings of `TextConfig` replaced."""
        config, vocabularies = replace(self.config, **settings), (self.source.vocabulary, self.target.vocabulary)
        return Pipeline(config, *vocabularies, self.codes, {**self.files, **(files or {})})

    @cached_property
    def fingerprint(self) -> str:
        hashes = [hashlib.sha256(own).hexdigest() if own else None for own in (self.codes, *self.files.values())]
        return digest([to_table(self.config), self.source.vocabulary.symbols, self.target.vocabulary.symbols, *hashes])

    @classmethod
    def infer(
        cls,
        source_lang: str,
        target_lang: str,
        source_vocabulary: Vocabulary,
        target_vocabulary: Vocabulary,
        bpe_codes: CodesArgument,
        force: bool = False,
    ) -> "Pipeline":
        """The pipeline that made these dictionaries. With `force`, codes that do not fit them are accepted."""
        paths = parse_codes_paths(bpe_codes)
        all_codes = list(map(read_codes, paths))
        if len(set(map(is_sentencepiece, all_codes))) > 1:
            raise InputError(
                f"Of {paths[0]} and {paths[1]}, one is a sentencepiece model and one holds BPE codes. "
                "Give --bpe-codes two files of the same type, or give subword tokens and pass --encoded."
            )
        codes = all_codes[0] if all_codes else None
        vocabularies = source_vocabulary, target_vocabulary
        config = infer_config((source_lang, target_lang), vocabularies, codes)
        try:
            _check_codes_by_side(all_codes, vocabularies, paths)
        except InputError:
            if not force:
                raise
            config = replace(config, check_codes=False)
        return cls(config, *vocabularies, codes, {TARGET_CODES: all_codes[1]} if len(set(all_codes)) > 1 else None)

    @classmethod
    def of_words(cls, source_lang: str, target_lang: str, tokenized: bool = False) -> "Pipeline":
        """A pipeline that belongs to no model. Its tokens are words, and it has no dictionary."""
        config = TextConfig.for_languages(source_lang, target_lang, subwords="none", tokenized=tokenized)
        return cls(config, Vocabulary(SPECIALS), Vocabulary(SPECIALS), b"")

    def save(self, folder: Path) -> None:
        """Write all but `config`. The caller stores that, and makes the whole write atomic."""
        folder.mkdir(parents=True, exist_ok=True)
        for side in (self.source, self.target):
            (folder / f"dict.{side.lang}.txt").write_bytes(side.vocabulary.dumps().encode())
        if self.codes is not None:
            (folder / _SUBWORDS[self.config.subwords].file_name).write_bytes(self.codes)
        for name, content in self.files.items():
            (folder / name).write_bytes(content if name == TARGET_CODES else content + b"\n")

    @classmethod
    def load(cls, folder: Path, config: TextConfig) -> "Pipeline":
        source, target = (Vocabulary.read(folder / f"dict.{x}.txt") for x in (config.source_lang, config.target_lang))
        files = read_side_files(folder, config)
        path = folder / _SUBWORDS[config.subwords].file_name
        codes = read_codes(path) if path.exists() else None
        if codes is not None:
            stored = {path: codes} | ({folder / TARGET_CODES: files[TARGET_CODES]} if TARGET_CODES in files else {})
            for path, content in stored.items():
                if is_sentencepiece(content) != (config.subwords == "sentencepiece"):
                    raise InputError(f"{path} is not of the kind that its name says ({config.subwords}). Restore it.")
            if config.check_codes:
                _check_codes_by_side(list(stored.values()), (source, target), tuple(stored))
        return cls(config, source, target, codes, files)


def _check_codes_by_side(all_codes: Sequence[bytes], vocabularies: Sequence[Vocabulary], paths: CodesPaths) -> None:
    """Check each subword model against its own dictionary. A joint dictionary holds the pieces of both models."""
    source, target = vocabularies
    if len(all_codes) == 2 and source != target:
        for codes, vocabulary, path in zip(all_codes, vocabularies, paths, strict=True):
            check_codes([codes], vocabulary.symbols, (path,))
    elif all_codes:
        check_codes(all_codes, dict.fromkeys(source.symbols + target.symbols), paths)


def read_side_files(folder: Path, config: TextConfig) -> dict[SideFile, bytes]:
    """Read the truecasing models, BPE vocabularies and target subword model that `Pipeline.save` wrote."""

    def read_text_file(path: Path) -> bytes:
        return "\n".join(token_lines(read_token_file(path), path)).encode()

    return {name: (read_codes if name == TARGET_CODES else read_text_file)(folder / name) for name in config.files}
