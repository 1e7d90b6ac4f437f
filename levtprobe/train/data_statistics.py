"""How varied a data set's training targets are, for `inspect`. Distillation is known to make them simpler."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from levtprobe.progress import Progress, silent
from levtprobe.text.side import Side
from levtprobe.text.word_alignment import align_words
from levtprobe.train.data import Dataset
from levtprobe.train.databin import Sentences

RARE = 5  # A word is rare if it occurs fewer times than this.
FREQUENT = 10  # Translations are counted for the source words that occur at least this often.
ALIGNED_PAIRS = 100_000
ALIGNED_WORDS = 100  # Only this many of a sentence's first words are aligned, which bounds the memory.


@dataclass(frozen=True)
class DataStatistics:
    pairs: int
    source_tokens: int
    target_tokens: int
    length_ratio: float
    target_words: int
    vocabulary: int  # The distinct target words.
    rare_share: float | None  # Of the running target words.
    aligned_pairs: int
    translations: float | None  # The mean number of distinct target words that a frequent source word is aligned with.
    translation_entropy: float | None  # Their mean entropy, in bits.


def compare_data(datasets: Sequence[Dataset], progress: Progress = silent) -> list[DataStatistics]:
    """Counts of translations grow with the data, so all the sets are aligned on the same number of pairs."""
    aligned, found = min(ALIGNED_PAIRS, *(len(dataset.splits["train"]) for dataset in datasets)), []
    for done, dataset in enumerate(datasets):
        progress("Counting and aligning words", done, len(datasets))
        found.append(_statistics(dataset, aligned))
    return found


def _statistics(dataset: Dataset, aligned: int) -> DataStatistics:
    split, pipeline = dataset.splits["train"], dataset.pipeline
    counts = Counter(word for words in _words(split.target, range(len(split)), pipeline.target) for word in words)
    rare = sum(count for count in counts.values() if count < RARE) / counts.total() if counts else None
    pairs = (np.arange(aligned) * len(split) // aligned).tolist()
    sources = _numbered(_words(split.source, pairs, pipeline.source))
    targets = _numbered(_words(split.target, pairs, pipeline.target))
    tokens = int(split.source.lengths.sum()), int(split.target.lengths.sum())
    sizes = len(split), *tokens, tokens[1] / tokens[0], counts.total(), len(counts)
    return DataStatistics(*sizes, rare, aligned, *_translations(sources, targets))


def _words(sentences: Sentences, pairs: Iterable[int], side: Side) -> Iterator[list[str]]:
    return (side.words(side.vocabulary.decode(sentences[pair].tolist())) for pair in pairs)


def _numbered(sentences: Iterable[list[str]]) -> list[list[int]]:
    """Case is ignored, so that a capital at the start of a sentence makes no new translation."""
    numbers: dict[str, int] = {}
    return [[numbers.setdefault(word.lower(), len(numbers) + 1) for word in own[:ALIGNED_WORDS]] for own in sentences]


def _translations(sources: list[list[int]], targets: list[list[int]]) -> tuple[float | None, float | None]:
    occurrences = np.bincount([word for sentence in sources for word in sentence])
    links = align_words(sources, targets) if any(targets) else np.empty((0, 2), np.int64)
    links = links[occurrences[links[:, 0]] >= FREQUENT]
    if not len(links):
        return None, None
    keys, counts = np.unique(links[:, 0] << 32 | links[:, 1], return_counts=True)
    words, owners = np.unique(keys >> 32, return_inverse=True)
    shares = counts / np.bincount(owners, counts)[owners]
    return len(keys) / len(words), float((shares * np.log2(1 / shares)).sum() / len(words))
