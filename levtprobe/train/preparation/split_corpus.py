"""Splitting the raw corpus into words. The word ids stay on disk, and each pair takes 32 bytes of memory."""

import hashlib
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from levtprobe.corpus.pairs import Pair
from levtprobe.progress import Progress
from levtprobe.text.config import ROLES, TextConfig, applies
from levtprobe.text.normalization import compose, normalize, single_spaced
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.unspaced import split_unspaced
from levtprobe.text.vocabulary import SPECIALS
from levtprobe.train.databin import Sentences
from levtprobe.train.preparation.raw_corpus import RawCorpus, Row, numbering, unpickle
from levtprobe.train.preparation.workers import ordered_map

# What is known about each pair. `pair` and `key` are hashes of the pair and its source, and `words` are its lengths.
FACTS = np.dtype([("pair", "u8"), ("key", "u8"), ("words", "i4", 2), ("domain", "i4"), ("part", "i4")])

_RESERVED = [f" {special}" for special in SPECIALS]  # Words with the special ids. No real word holds a space.


@dataclass(frozen=True)
class Batch:
    rows: slice  # Of the whole corpus.
    source: Sentences
    target: Sentences


@dataclass(frozen=True)
class SplitCorpus:
    text: RawCorpus
    config: TextConfig
    words: list[str]  # By id.
    facts: np.ndarray

    @property
    def folder(self) -> Path:
        return self.text.folder

    @property
    def domains(self) -> list[str]:
        return self.text.domains

    def batches(self) -> Iterator[Batch]:
        return unpickle(self.folder / "ids")

    def texts(self, chosen: np.ndarray) -> Iterator[Pair]:
        """The pairs where `chosen` is true, in the corpus's own typography and with single spaces."""
        source, target = (compose if applies(self.config.compose, role) else str for role in ROLES)
        start = 0
        for rows in self.text.batches():
            for place in np.flatnonzero(chosen[start : start + len(rows)]):
                yield source(single_spaced(rows[place][0])), target(single_spaced(rows[place][1]))
            start += len(rows)


def source_key(source: str, seed: int) -> int:
    """Sources that differ only in case and spacing count as one when the held-out sets are kept apart."""
    return _hash("".join(normalize(source).casefold().split()), seed)


def _hash(text: str, seed: int) -> int:
    return int.from_bytes(hashlib.blake2b(f"{seed} {text}".encode(), digest_size=8).digest(), "little")


@dataclass(frozen=True)
class _Splitter:
    """The workers' job: a batch of rows becomes words, or subwords if the pipeline has codes already."""

    pipeline: Pipeline
    most_characters: int
    seed: int

    def __call__(self, rows: Sequence[Row]) -> tuple[np.ndarray, list[str], list[Sentences]]:
        facts = np.zeros(len(rows), FACTS)
        facts["pair"] = [_hash(f"{normalize(row[0])}\t{normalize(row[1])}", self.seed) for row in rows]
        facts["key"] = [source_key(row[0], self.seed) for row in rows]
        facts["domain"], facts["part"] = [row[2] for row in rows], [row[3] for row in rows]
        has_codes = self.pipeline.codes is not None
        # sentencepiece learns from the text, not from words. In Chinese, a table of words would hold every clause.
        needs_ids = has_codes or self.pipeline.config.subwords == "bpe"
        ids, sides = numbering(_RESERVED), []
        columns = [row[0] for row in rows], [row[1] for row in rows]
        for column, (side, lines) in enumerate(zip((self.pipeline.source, self.pipeline.target), columns, strict=True)):
            split = side.tokenize if has_codes else side.split_words
            huge = [len(line) > self.most_characters for line in lines]
            sentences = [[] if skip else split(line) for line, skip in zip(lines, huge, strict=True)]
            sizes = list(map(len, sentences if has_codes else map(split_unspaced, sentences)))
            facts["words"][:, column] = np.where(huge, self.most_characters, sizes)
            sides.append(Sentences.of(map(ids.__getitem__, words) for words in sentences if needs_ids))
        return facts, list(ids), sides


def split_corpus(
    text: RawCorpus, pipeline: Pipeline, longest: int, seed: int, workers: int, progress: Progress
) -> SplitCorpus:
    """Tokenise every pair. Lines far over `longest` tokens are not even tokenised."""
    words, facts, done = numbering(_RESERVED), [], 0
    with (text.folder / "ids").open("wb") as handle:
        for known, local_words, sides in ordered_map(_Splitter(pipeline, 40 * longest, seed), text.batches(), workers):
            renumber = np.fromiter(map(words.__getitem__, local_words), np.int32)
            source, target = (Sentences(renumber[side.ids], side.offsets, side.lengths) for side in sides)
            pickle.dump(Batch(slice(done, done := done + len(known)), source, target), handle)
            facts.append(known)
            progress("Tokenising", done, text.size)
    return SplitCorpus(text, pipeline.config, list(words), np.concatenate(facts))
