"""From word ids to subword ids. Each different word is split once, and sentences are rewritten with array look-ups."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, chain, islice

import numpy as np

from levtprobe.progress import Progress
from levtprobe.text.codes import pieces_of
from levtprobe.text.ids import EOS
from levtprobe.text.subwords import JOINER, Bpe
from levtprobe.text.vocabulary import SPECIALS, Vocabulary
from levtprobe.train.databin import Sentences, ranges
from levtprobe.train.preparation.bpe_learning import learn_codes
from levtprobe.train.preparation.split_corpus import SplitCorpus
from levtprobe.train.preparation.workers import ordered_map

_BATCH_WORDS = 10_000
_ASCII = [chr(code) for code in range(0x21, 0x7F) if chr(code) not in "'\"<>[]|"]  # Moses escapes the others.


def learn_subwords(
    corpus: SplitCorpus, training: np.ndarray, merges: int, workers: int, progress: Progress
) -> tuple[bytes, Vocabulary, list[str]]:
    """Joint codes and their vocabulary, from the pairs where `training` is true; and each word's spaced pieces."""
    totals = word_totals(corpus, training)
    counts = {word: total for word, total in zip(corpus.words, totals, strict=True) if total}
    codes = learn_codes(counts, merges, progress)

    spellings: list[str] = []
    batches = map(list, batched(corpus.words, _BATCH_WORDS))
    for spelled in ordered_map(_Speller(codes), batches, workers):
        spellings += spelled
        progress("Splitting words", len(spellings), len(corpus.words))

    # Every piece that the codes can make gets a row, so only a non-ASCII character that training lacks is unknown.
    characters = set(chain.from_iterable(counts)) | set(_ASCII)
    rows = Counter(dict.fromkeys([*pieces_of(codes), *characters, *(c + JOINER for c in characters - {"@"})], 0))
    for spelling, total in zip(spellings, totals, strict=True):
        for piece in spelling.split() if total else ():
            rows[piece] += total
    return codes, padded_vocabulary(rows), spellings


def word_totals(corpus: SplitCorpus, training: np.ndarray) -> list[int]:
    """How often each of the corpus's words occurs in the pairs where `training` is true."""
    totals = np.zeros(len(corpus.words), np.int64)
    for batch in corpus.batches():
        for side in (batch.source, batch.target):
            np.add.at(totals, side.ids[np.repeat(training[batch.rows], side.lengths + 1)], 1)
    totals[: len(SPECIALS)] = 0
    return list(totals.tolist())


def padded_vocabulary(rows: Mapping[str, int]) -> Vocabulary:
    """As in fairseq, the size is a multiple of 8, which matrix products on a GPU need for full speed."""
    padding = {f"madeupword{index:04}": 0 for index in range(-len({*rows, *SPECIALS}) % 8)}
    return Vocabulary.from_counts({**rows, **padding})


@dataclass(frozen=True)
class _Speller:
    codes: bytes

    def __call__(self, words: Sequence[str]) -> list[str]:
        return [" ".join(self._bpe.segment(word)) for word in words]

    @cached_property
    def _bpe(self) -> Bpe:
        return Bpe(self.codes)


class Rewriter:
    """Turns sentences of word ids into sentences of a vocabulary's ids."""

    def __init__(self, spellings: Iterable[str], vocabulary: Vocabulary) -> None:
        words = islice(spellings, len(SPECIALS), None)
        self._table = Sentences.of(chain([()] * len(SPECIALS), (vocabulary.encode(word.split()) for word in words)))
        self._sizes = self._table.lengths.copy()
        self._sizes[EOS] = 1  # Its row is empty, so this reaches the row's own end marker.

    def lengths(self, words: Sentences) -> np.ndarray:
        return np.add.reduceat(self._table.lengths[words.ids], words.offsets)

    def __call__(self, words: Sentences) -> Sentences:
        ids = self._table.ids[ranges(self._table.offsets[words.ids], self._sizes[words.ids])]
        return Sentences.packed(ids, self.lengths(words))
