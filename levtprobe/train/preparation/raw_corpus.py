"""The one pass over the user's files. It leaves the pairs on disk, and keeps samples for choosing a pipeline."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from levtprobe import limits
from levtprobe.corpus.pairs import Langs, Pair
from levtprobe.corpus.parts import Part
from levtprobe.errors import InputError
from levtprobe.progress import Progress
from levtprobe.text.checks import SAMPLE_LINES
from levtprobe.text.normalization import CURLY_APOSTROPHE
from levtprobe.text.sampling import Reservoir

BATCH_CHARACTERS = 2**20

_SAMPLE_PAIRS = 5_000
_LONGEST_SAMPLED = 2_000  # Characters. A longer line is no sentence, and would be slow to tokenise.

Row = tuple[str, str, int, int]  # The source, the target, the domain's number and the part's number.


@dataclass(frozen=True)
class RawCorpus:
    folder: Path
    size: int
    domains: list[str]  # By number.
    sample: list[Pair]  # Of the whole corpus.
    part_samples: list[list[Pair]]
    has_curly_apostrophes: bool  # In any target.

    def batches(self) -> Iterator[list[Row]]:
        return unpickle(self.folder / "text")


def read_corpus(parts: Sequence[Part], langs: Langs, folder: Path, progress: Progress) -> RawCorpus:
    folder.mkdir()
    domains, size, curly = numbering(), 0, False
    whole, samples = Reservoir[Pair](_SAMPLE_PAIRS), [Reservoir[Pair](SAMPLE_LINES) for _ in parts]
    with (folder / "text").open("wb") as handle:
        for batch in _batches(parts, langs, domains, progress):
            pickle.dump(batch, handle)
            for source, target, _, part in batch:
                curly = curly or CURLY_APOSTROPHE in target
                if source and target and max(len(source), len(target)) <= _LONGEST_SAMPLED:
                    whole.add((source, target))
                    samples[part].add((source, target))
            if (size := size + len(batch)) > limits.CORPUS_LINES:
                raise InputError(f"The corpus has more than {limits.CORPUS_LINES:,} pairs, the limit. Use part of it.")
    return RawCorpus(folder, size, list(domains), whole.items, [own.items for own in samples], curly)


def _batches(parts: Sequence[Part], langs: Langs, domains: dict[str, int], progress: Progress) -> Iterator[list[Row]]:
    sizes = [part.src.stat().st_size + 1 for part in parts]
    batch, characters = [], 0
    for index, part in enumerate(parts):
        number = -1
        for number, (source, target, domain) in enumerate(part.rows(langs)):
            if number % 10_000 == 0:
                progress(f"Reading {part.src.name}: {number:,} pairs", sum(sizes[:index]), sum(sizes))
            batch.append((source, target, domains[domain], index))
            if len(domains) > limits.DOMAINS:
                raise InputError(f"{part.files[-1]}: more than {limits.DOMAINS} domains, the limit. Merge some.")
            characters += len(source) + len(target) + 16
            if characters > BATCH_CHARACTERS:
                yield batch
                batch, characters = [], 0
        if number < 0:
            raise InputError(f"{part.src} holds no sentences.")
    if batch:
        yield batch


def numbering(first: Iterable[str] = ()) -> dict[str, int]:
    """A table that gives each new key the next number."""
    table: dict[str, int] = defaultdict(count().__next__)
    for key in first:
        table[key]
    return table


def unpickle(path: Path) -> Iterator[Any]:
    """What this run pickled into its own scratch file."""
    with path.open("rb") as handle:
        while handle.peek(1):
            yield pickle.load(handle)
