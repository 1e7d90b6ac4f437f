"""Each pair's best translation-memory match among the training pairs of its domain."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from levtprobe.files.writing import write_lines
from levtprobe.memory.histogram import write_histogram
from levtprobe.memory.retrieve import retrieve
from levtprobe.progress import Progress
from levtprobe.text.pipeline import Pipeline
from levtprobe.train.data import prefix_of
from levtprobe.train.databin import Sentences, writing
from levtprobe.train.preparation.filtering import Destination
from levtprobe.train.preparation.split_corpus import SplitCorpus

_BLOCK = 100_000


def write_matches(
    folder: Path,
    corpus: SplitCorpus,
    destinations: np.ndarray,
    splits: Sequence[str],
    pipeline: Pipeline,
    progress: Progress,
) -> None:
    """Write each set's matches as ids, and the held-out sets' as text too. The training targets are in `folder`."""
    kept = destinations <= Destination.test
    sources = [source for source, _ in corpus.texts(kept)]
    domains = [corpus.domains[index] for index in corpus.facts["domain"][kept]]
    memory = np.flatnonzero(destinations[kept] == Destination.train)
    stored, stored_domains = [sources[row] for row in memory], [domains[row] for row in memory]
    found = retrieve(
        sources,
        stored,
        domains,
        stored_domains,
        progress,
        lang=pipeline.source.lang,
        score_misses=False,
        against_itself=True,
    )
    size = len(pipeline.target.vocabulary)
    targets = Sentences.open(prefix_of(folder, pipeline.config, "train", "target"), size)
    for name in splits:
        chosen = destinations[kept] == Destination[name]
        rows, similarities = found.rows[chosen], found.similarities[chosen]
        with writing(prefix_of(folder, pipeline.config, name, "matches"), size) as writer:
            for start in range(0, len(rows), _BLOCK):
                writer.add(targets.take(rows[start : start + _BLOCK]))
        if name == "train":
            write_histogram(folder, stored_domains, similarities)
        else:
            write_lines(folder / f"{name}.tm.{pipeline.target.lang}", _texts(corpus, destinations, rows))
            write_lines(folder / f"{name}.tm.scores", (f"{similarity:.6f}" for similarity in similarities))


def _texts(corpus: SplitCorpus, destinations: np.ndarray, rows: np.ndarray) -> list[str]:
    """The targets of these training rows, and a blank for -1."""
    needed = np.unique(rows[rows >= 0])
    chosen = np.zeros(len(destinations), bool)
    chosen[np.flatnonzero(destinations == Destination.train)[needed]] = True
    texts = dict(zip(needed.tolist(), corpus.texts(chosen), strict=True))
    return [texts[row][1] if row >= 0 else "" for row in rows.tolist()]
