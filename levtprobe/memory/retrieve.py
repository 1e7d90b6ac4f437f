"""Each sentence's best fuzzy match in a translation memory."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import batched, count

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from levtprobe.errors import InputError
from levtprobe.files.reading import check_parallel
from levtprobe.progress import Progress, silent
from levtprobe.text.languages import base_language
from levtprobe.text.moses import Tokenizer
from levtprobe.text.normalization import normalize
from levtprobe.text.unspaced import has_unspaced_script, split_unspaced

THRESHOLD = 0.4

_CHUNK = 256  # Queries that a thread takes at a time.


@dataclass(frozen=True, eq=False)
class Matches:
    rows: NDArray[np.int64]  # Each query's best row of the memory, or -1 if none reaches the threshold.
    similarities: NDArray[np.float64]


@cache
def _splitter(lang: str | None) -> Callable[[str], list[str]]:
    if lang is None:
        return lambda line: normalize(line).split()
    moses = Tokenizer(base_language(lang), escape=False, split_hyphens=False)

    def split(line: str) -> list[str]:
        line = normalize(line)
        return list(split_unspaced(line.split())) if has_unspaced_script(line) else moses(line)

    return split


def similarity(a: str, b: str, lang: str | None = "en") -> float:
    """1 - edit distance / the longer length, over Moses words (with no `lang`, over words as they are spaced)."""
    x, y = map(_splitter(lang), (a, b))
    longer = max(len(x), len(y))
    # One division, so that 2 words in 5 is exactly the float 0.4.
    return (longer - Levenshtein.distance(x, y)) / longer if longer else 0.0


def retrieve(
    queries: Sequence[str],
    memory_sources: Sequence[str],
    query_domains: Sequence[str] | None = None,
    memory_domains: Sequence[str] | None = None,
    progress: Progress = silent,
    *,
    lang: str | None = "en",
    threshold: float = THRESHOLD,
    score_misses: bool = True,
    against_itself: bool | None = None,
) -> Matches:
    """Find each query's most similar source, exactly as brute force would, the earliest among equals.

    If a corpus is searched `against_itself`, a source with the query's own words is no match. That is the default
    when both arguments are the same list. When both sides have domains, only the query's own is searched.
    A query whose best is under the threshold still gets that similarity, or 0 without `score_misses`, which is faster.
    """
    if not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a similarity from 0 to 1, such as {THRESHOLD}, not {threshold}.")
    if memory_domains is not None and query_domains is None:
        raise InputError("The memory has domains and the sources have none. Add --domains, or drop --memory-domains.")
    asked = _by_domain("the sources", len(queries), None if memory_domains is None else query_domains)
    stored = _by_domain("the memory", len(memory_sources), memory_domains)
    rows, similarities, done = np.full(len(queries), -1, np.int64), np.zeros(len(queries)), 0
    fewest_edits = int(queries is memory_sources if against_itself is None else against_itself)
    for domain, lines in asked.items():
        sources = {row: memory_sources[row] for row in stored.get(domain, ())}
        floor = 0.0 if score_misses else threshold
        for line, row, value in _search({line: queries[line] for line in lines}, sources, lang, floor, fewest_edits):
            rows[line], similarities[line] = row if value >= threshold else -1, value
            done += 1
            if done % _CHUNK == 0 or done == len(queries):
                progress("Retrieving matches", done, len(queries))
    return Matches(rows, similarities)


def _by_domain(name: str, lines: int, domains: Sequence[str] | None) -> dict[str, Sequence[int]]:
    if domains is None:
        return {"": range(lines)}
    check_parallel({name: lines, f"the domain list of {name}": len(domains)})
    members = defaultdict(list)
    for line, domain in enumerate(domains):
        members[domain].append(line)
    return dict(members)


def _search(
    queries: dict[int, str], sources: dict[int, str], lang: str | None, floor: float, fewest_edits: int
) -> Iterator[tuple[int, int, float]]:
    """(line, best row, similarity) for each query. Repeated sentences are indexed once and looked up once."""
    from numba import config

    from levtprobe.memory import index

    split, numbers = _splitter(lang), defaultdict[str, int](count().__next__)

    @cache
    def encode(line: str) -> bytes:
        return array("I", map(numbers.__getitem__, split(line))).tobytes()

    earliest: dict[bytes, int] = {}
    for row, source in sources.items():
        if words := encode(source):
            earliest.setdefault(words, row)
    askers = defaultdict(list)
    for line, query in queries.items():
        askers[encode(query)].append(line)
    built, distinct = index.build(earliest, len(numbers)), sorted(askers, key=len)
    chunks = list(batched(distinct, _CHUNK))
    pool = ThreadPoolExecutor(config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    try:
        results = pool.map(lambda chunk: index.search(built, *index.pack(chunk), floor, fewest_edits), chunks)
        for chunk, (rows, values) in zip(chunks, results, strict=True):
            for words, row, value in zip(chunk, rows.tolist(), values.tolist(), strict=True):
                yield from ((line, row, value) for line in askers[words])
    finally:
        pool.shutdown(cancel_futures=True)
