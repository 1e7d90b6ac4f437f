"""Turning a parallel corpus into a data folder for `train`, with held-out sets for `probe`."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from levtprobe import __version__, bundled
from levtprobe.corpus.pairs import Langs
from levtprobe.corpus.parts import Part, find_langs
from levtprobe.errors import InputError
from levtprobe.files.writing import atomic_path, claim_output, exclusive, move, write_lines
from levtprobe.metrics.normal_form import ENOUGH, get_round_trip_unit, round_trip_bleu
from levtprobe.metrics.scoring import default_tokenizer
from levtprobe.progress import Progress, silent
from levtprobe.text.checks import OVERRIDE, SAMPLE_LINES
from levtprobe.text.config import TextConfig
from levtprobe.text.ids import UNK
from levtprobe.text.languages import base_language, check_language
from levtprobe.text.lengths import LengthFit
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.segments import Segments
from levtprobe.train.data import SPLITS, Dataset, Manifest, open_dataset, prefix_of
from levtprobe.train.databin import writing
from levtprobe.train.preparation.filtering import Destination, filter_pairs, hold_out
from levtprobe.train.preparation.pipeline_choice import Subwords, check_parts, choose_pipeline
from levtprobe.train.preparation.raw_corpus import read_corpus
from levtprobe.train.preparation.sentencepiece_learning import count_pieces, learn_model
from levtprobe.train.preparation.split_corpus import SplitCorpus, source_key, split_corpus
from levtprobe.train.preparation.subword_ids import Rewriter, learn_subwords
from levtprobe.train.preparation.workers import default_workers

log = logging.getLogger(__name__)

DEFAULT_MERGES = 32_000


@dataclass(frozen=True)
class Preparation:
    langs: Langs | None = None  # From the files, if not given.
    merges: int | None = None
    pipeline: Pipeline | None = None  # A model's text pipeline, to reuse in place of learning one.
    max_length: int = 250
    max_ratio: float = 3.0
    valid_size: int | None = None  # For each domain.
    test_size: int | None = None
    exclude: tuple[Path, ...] = ()  # Files of source sentences to keep out of every set.
    matches: bool = False
    seed: int = 1
    workers: int | None = None
    lowercase: bool = False
    subwords: Subwords | None = None  # None takes BPE after Moses if that restores the targets.
    force: bool = False  # Skip the checks for subwords, swapped sides and another corpus's vocabulary.

    def __post_init__(self) -> None:
        given = {"--merges": self.merges is not None, "--lowercase": self.lowercase, "--subwords": self.subwords}
        if self.pipeline and (option := next(filter(given.get, given), None)):
            raise InputError(f"{option} does not apply with --vocabulary, which reuses the model's text pipeline.")
        if self.pipeline and self.pipeline.codes is None:
            raise InputError("The model given as --vocabulary has no BPE codes. Name them with --bpe-codes.")
        if not self.max_ratio >= 1:
            raise InputError(f"--max-ratio {self.max_ratio} would drop every pair. Give 1 or more.")


def prepare(parts: Sequence[Part], folder: Path, options: Preparation, progress: Progress = silent) -> Manifest:
    """Write `folder`, whole or not at all. The same input and options give the same bytes, on any number of cores."""
    langs = _languages(parts, options)
    workers = options.workers or default_workers()
    excluded = [
        source_key(line, options.seed)
        for path in options.exclude
        for line in Segments.read(path, parts[0].encoding).lines
    ]
    with _building(folder) as scratch:
        text = read_corpus(parts, langs, scratch / "corpus", progress)
        if not options.force:
            check_parts(text, parts, TextConfig(*langs), options.pipeline)
        pipeline = options.pipeline or choose_pipeline(text, parts, langs, options.lowercase, options.subwords)
        corpus = split_corpus(text, pipeline, options.max_length, options.seed, workers, progress)
        destinations = filter_pairs(corpus.facts, options.max_length, options.max_ratio)
        _check_parts_are_usable(destinations, corpus, parts)
        sizes = {"valid": options.valid_size, "test": options.test_size}
        hold_out(destinations, corpus.facts, corpus.domains, sizes, np.array(excluded, np.uint64))

        spellings = corpus.words
        if pipeline.codes is None:
            pipeline, corpus, spellings = _learn_subwords(pipeline, corpus, destinations, options, workers, progress)
        pipeline.save(scratch)
        lengths = _write_ids(scratch, corpus, destinations, pipeline, spellings, options, progress)
        splits = tuple(name for name in SPLITS if name == "train" or (destinations == Destination[name]).any())
        for name in splits[1:]:
            _write_text(scratch, name, corpus, destinations == Destination[name], pipeline.config)
        if options.matches:
            from levtprobe.train.preparation.matches import write_matches  # It loads numba.

            write_matches(scratch, corpus, destinations, splits, pipeline, progress)

        learned_bpe = not options.pipeline and pipeline.config.subwords == "bpe"
        provenance = {
            "prepared_by": f"levtprobe {__version__}",
            "files": [path.name for part in parts for path in part.files],
            "options": {name: getattr(options, name) for name in ("max_length", "max_ratio", "seed")},
            "vocabulary": [len(side.vocabulary) for side in (pipeline.source, pipeline.target)],
            "merges": pipeline.codes.count(b"\n") - 1 if learned_bpe and pipeline.codes else None,
            **_measure_round_trip(pipeline, corpus, destinations, options),
            "pairs": _count_pairs(destinations, corpus),
        }
        manifest = Manifest(pipeline.config, splits, options.matches, lengths, provenance)
        manifest.write(scratch)
        shutil.rmtree(corpus.folder)
    return manifest


def prepare_sample(folder: Path, pipeline: Pipeline | None = None, matches: bool = False) -> Dataset:
    """Prepare the bundled sample in `folder`, with a few hundred merges or with a model's `pipeline`."""
    part = Part(bundled.SAMPLE_SOURCE, bundled.SAMPLE_REFERENCE)
    prepare(
        [part], folder, Preparation(None, None if pipeline else 500, pipeline, test_size=0, matches=matches, workers=1)
    )
    return open_dataset(folder)


def _languages(parts: Sequence[Part], options: Preparation) -> Langs:
    if pipeline := options.pipeline:
        langs = pipeline.source.lang, pipeline.target.lang
        if options.langs and list(map(base_language, options.langs)) != list(map(base_language, langs)):
            raise InputError(f"The --vocabulary model is for {'-'.join(langs)}, not {'-'.join(options.langs)}.")
    else:
        langs = options.langs or find_langs(parts)
    for lang in langs:
        check_language(lang)
    if len({lang.lower() for lang in langs} - {"domain", "matches", "scores"}) < 2:
        raise InputError("The two languages need different codes, since files are named after them. Check --langs.")
    return langs


def _learn_subwords(
    pipeline: Pipeline,
    corpus: SplitCorpus,
    destinations: np.ndarray,
    options: Preparation,
    workers: int,
    progress: Progress,
) -> tuple[Pipeline, SplitCorpus, list[str]]:
    """The finished pipeline, the corpus to write from, and the space-separated pieces of each of its words."""
    training, size = destinations == Destination.train, DEFAULT_MERGES if options.merges is None else options.merges
    if pipeline.config.subwords == "bpe":
        codes, vocabulary, spellings = learn_subwords(corpus, training, size, workers, progress)
    else:
        progress("Learning sentencepiece", 0, 1)
        codes = learn_model(corpus, training, pipeline, size, options.seed)
        splitting = Pipeline(pipeline.config, pipeline.source.vocabulary, pipeline.target.vocabulary, codes)
        corpus = split_corpus(corpus.text, splitting, options.max_length, options.seed, workers, progress)
        vocabulary, spellings = count_pieces(corpus, training, codes), corpus.words
    return Pipeline(pipeline.config, vocabulary, vocabulary, codes), corpus, spellings


def _measure_round_trip(
    pipeline: Pipeline, corpus: SplitCorpus, destinations: np.ndarray, options: Preparation
) -> dict[str, float | str]:
    """The BLEU of a model that writes exactly the ids of its training targets, on a sample of them."""
    rows = np.flatnonzero(destinations == Destination.train)
    chosen = np.zeros(len(destinations), bool)
    chosen[np.random.default_rng(options.seed).choice(rows, min(len(rows), SAMPLE_LINES), replace=False)] = True
    side, targets = pipeline.target, [target for _, target in corpus.texts(chosen)]
    outputs = [side.detokenize(side.vocabulary.decode(side.vocabulary.encode(side.tokenize(t)))) for t in targets]
    tokenize = default_tokenizer(side.lang, targets)
    score = round_trip_bleu(outputs, targets, tokenize, side.lowercase)
    unit = get_round_trip_unit(tokenize)
    if score < ENOUGH:
        advice = "Leave out --vocabulary" if options.pipeline else "Try --subwords sentencepiece"
        log.warning(
            f"This text pipeline limits even a perfect model to {score:.1f} {unit}. {advice} to lift the limit."
        )
    return {"round_trip_bleu": round(score, 2), "round_trip_unit": unit}


@contextmanager
def _building(folder: Path) -> Iterator[Path]:
    """A scratch folder that becomes `folder`. A second run is refused, and a rerun clears what a killed one left."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the output is a folder. Choose another output path.")
    claim_output(folder)
    folder = folder.resolve()
    work = folder.with_name(f".preparing-{folder.name}")
    with exclusive(work) as delete_work:
        try:
            claim_output(folder)
            shutil.rmtree(work / "done", ignore_errors=True)
            with atomic_path(work / "done") as scratch:
                scratch.mkdir()
                yield scratch
            move(work / "done", folder)
        except OSError as error:
            if str(error.filename).startswith(str(work)):
                error.filename = str(folder)
            raise
        finally:
            delete_work()


def _check_parts_are_usable(destinations: np.ndarray, corpus: SplitCorpus, parts: Sequence[Part]) -> None:
    for index, part in enumerate(parts):
        counts = np.bincount(destinations[corpus.facts["part"] == index], minlength=len(Destination))
        empty, too_long, uneven = counts[[Destination.empty, Destination.too_long, Destination.uneven]]
        if empty + too_long + uneven == counts.sum():
            raise InputError(
                f"{part.src} holds no usable pair: {empty:,} lack a side, {too_long:,} are over --max-length and "
                f"{uneven:,} are over --max-ratio."
            )
        if uneven > 5 + counts.sum() / 20:
            share = uneven / counts.sum()
            log.warning(f"{part.src}: {share:.0%} of the pairs are over --max-ratio. Check that the lines are aligned.")


def _write_ids(
    folder: Path,
    corpus: SplitCorpus,
    destinations: np.ndarray,
    pipeline: Pipeline,
    spellings: list[str],
    options: Preparation,
    progress: Progress,
) -> LengthFit:
    """Write every set, and fit the training set's lengths. Pairs that have too many subwords are dropped here."""
    vocabularies = {"source": pipeline.source.vocabulary, "target": pipeline.target.vocabulary}
    rewriters = {vocabulary: Rewriter(spellings, vocabulary) for vocabulary in set(vocabularies.values())}
    rewrite = {part: rewriters[vocabulary] for part, vocabulary in vocabularies.items()}
    unknown, tokens = dict.fromkeys(vocabularies, 0), dict.fromkeys(vocabularies, 0)
    with ExitStack() as stack:
        writers = {
            (name, part): stack.enter_context(writing(prefix_of(folder, pipeline.config, name, part), len(vocabulary)))
            for name in SPLITS
            for part, vocabulary in vocabularies.items()
        }
        for batch in corpus.batches():
            destination = destinations[batch.rows]
            sides = {"source": rewrite["source"](batch.source), "target": rewrite["target"](batch.target)}
            longer = np.maximum(sides["source"].lengths, sides["target"].lengths)
            destination[(destination <= Destination.test) & (longer > options.max_length)] = Destination.too_long
            for (name, part), writer in writers.items():
                writer.add(chosen := sides[part].take(np.flatnonzero(destination == Destination[name])))
                unknown[part] += int((chosen.ids == UNK).sum())
                tokens[part] += int(chosen.lengths.sum())
            progress("Writing", batch.rows.stop, len(destinations))
    if not (destinations == Destination.train).any():
        raise InputError("No pair is left to train on. Check --max-length and --exclude.")
    for part, count in unknown.items():
        if options.pipeline and not options.force and count > 100 + tokens[part] / 20:
            raise InputError(
                f"{count / tokens[part]:.0%} of the {part} tokens are unknown to the vocabulary. "
                f"Check the languages, or leave out --vocabulary to learn a new one. {OVERRIDE}"
            )
    for (name, part), writer in writers.items():
        for suffix in () if writer.sizes else (".bin", ".idx"):
            Path(f"{prefix_of(folder, pipeline.config, name, part)}{suffix}").unlink()
    return LengthFit.fit(*(np.asarray(writers["train", part].sizes) - 1 for part in vocabularies))


def _write_text(folder: Path, name: str, corpus: SplitCorpus, chosen: np.ndarray, config: TextConfig) -> None:
    sources, targets = zip(*corpus.texts(chosen), strict=True)
    write_lines(folder / f"{name}.{config.source_lang}", sources)
    write_lines(folder / f"{name}.{config.target_lang}", targets)
    write_lines(folder / f"{name}.domain", (corpus.domains[index] for index in corpus.facts["domain"][chosen]))


def _count_pairs(destinations: np.ndarray, corpus: SplitCorpus) -> dict[str, dict[str, int]]:
    """How many pairs of each domain went to each set, or were dropped for each reason."""
    counts = np.zeros((len(corpus.domains), len(Destination)), np.int64)
    np.add.at(counts, (corpus.facts["domain"], destinations), 1)
    rows = zip(corpus.domains, counts.tolist(), strict=True)
    return {domain: {destination.name: row[destination] for destination in Destination} for domain, row in rows}
