"""`levtprobe verify`: from the user's files to a verdict."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

from levtprobe import bundled
from levtprobe.checkpoint.fairseq_export import export_model
from levtprobe.checkpoint.fairseq_text import dictionary_path
from levtprobe.checkpoint.load import LoadOptions
from levtprobe.checkpoint.locate import locate
from levtprobe.decode.applicable import check_options, check_start, this_model
from levtprobe.decode.decoding import DEFAULT_BEAM, Decoding
from levtprobe.decode.engine import Engine
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.errors import InputError
from levtprobe.files.reading import check_parallel, name_of, read_lines
from levtprobe.model.config import HEADS
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.progress import Progress, silent
from levtprobe.text.ids import Ids
from levtprobe.text.side import Side
from levtprobe.text.vocabulary import Vocabulary
from levtprobe.verify.compare import Difference, compare_refinement, compare_search
from levtprobe.verify.compare_passes import compare_passes
from levtprobe.verify.process import start_fairseq

_CHUNK, _SHOWN = 1024, 10
_MEANINGS = {
    "disagreement": "a real disagreement",
    "tie": "a floating-point tie",
    "marker": "fairseq wrote a sentence marker or padding as a word",
    "length": "fairseq went past the model's last position",
}


@dataclass(frozen=True)
class Job:
    models: Sequence[str]
    python: Path
    source: Path | None = None
    init: Path | None = None
    encoded: bool = False
    encoding: str = "utf-8"
    decoding: Decoding | None = None
    beam: int | None = None
    loading: LoadOptions = LoadOptions()


@dataclass(frozen=True)
class Outcome:
    data: str
    version: str
    sentences: int
    differences: list[Difference]
    vocabulary: Vocabulary

    @property
    def agrees(self) -> bool:
        return all(difference.verdict != "disagreement" for difference in self.differences)

    def lines(self) -> Iterator[str]:
        same = self.sentences - len(self.differences)
        yield f"{same} of {self.sentences} sentences are identical to fairseq {self.version} ({self.data})."
        for verdict, count in Counter(difference.verdict for difference in self.differences).most_common():
            yield f"  {count}: {_MEANINGS[verdict]}"
        for found in sorted(self.differences, key=lambda difference: difference.verdict != "disagreement")[:_SHOWN]:
            margin = "" if found.margin is None else f" (score margin {found.margin:.2g})"
            yield ""
            yield f"Line {found.line}, {found.step}: {_MEANINGS[found.verdict]}{margin}"
            yield f"  levtprobe: {self._shown(found.ours)}"
            yield f"  fairseq:   {f'stopped ({found.error})' if found.error else self._shown(found.theirs)}"

    def _shown(self, tokens: Ids) -> str:
        shown = " ".join(self.vocabulary.decode(tokens[:100]))
        return shown if len(tokens) <= 100 else f"{shown} ... ({len(tokens)} tokens)"


def verify(job: Job, progress: Progress = silent) -> Outcome:
    decoding = job.decoding or Decoding()
    with start_fairseq(job.python) as fairseq, tempfile.TemporaryDirectory() as scratch:
        members = [_member(job, name, Path(scratch, str(number))) for number, name in enumerate(job.models)]
        models = [model for model, _, _ in members]
        _check_options(job, models)
        sentences = _read_sentences(job, models)
        pipeline = models[0].pipeline
        loaded = fairseq.load([path for _, path, _ in members], members[0][2])
        for side, symbols in zip((pipeline.source, pipeline.target), loaded["symbols"], strict=True):
            if tuple(symbols) != side.vocabulary.symbols:
                raise InputError(
                    f"fairseq reads other symbols from the {side.lang} dictionary than levtprobe does. "
                    "Save it as plain UTF-8, without a byte-order mark."
                )
        differences = []
        for index, chunk in enumerate(batched(sentences, _CHUNK)):
            progress("Comparing with fairseq", index * _CHUNK, len(sentences))
            if models[0].config.architecture.stages == HEADS:
                differences += compare_refinement(fairseq, models, chunk, decoding.eos_penalty, decoding.rounds)
            elif models[0].config.architecture.stages:
                differences += compare_passes(fairseq, models, chunk, decoding)
            else:
                differences += compare_search(fairseq, models[0], chunk, job.beam or DEFAULT_BEAM)
    data = name_of(job.source) if job.source else bundled.SAMPLE_NOTE
    return Outcome(data, loaded["version"], len(sentences), differences, pipeline.target.vocabulary)


def _member(job: Job, name: str, scratch: Path) -> tuple[Model, Path, tuple[Path, Path]]:
    """A model, with the checkpoint and dictionaries that fairseq gets: the user's own, or an export."""
    if (path := locate(name)).is_file():
        model, dictionaries = job.loading.read_file(path)
        return model, path, dictionaries
    model = job.loading.load(name)
    export_model(model, scratch / "model.pt")
    source, target = model.pipeline.source.lang, model.pipeline.target.lang
    return model, scratch / "model.pt", (dictionary_path(scratch, source), dictionary_path(scratch, target))


def _check_options(job: Job, models: Sequence[Model]) -> None:
    if job.encoded and job.source is None:
        raise InputError("--encoded needs -i FILE: the bundled sample is raw text.")
    Engine(models, Runtime("cpu"))  # It refuses models that cannot be an ensemble.
    check_options(job.decoding, job.beam, [models[0].config.architecture], this_model(models[0]))
    if job.init is not None:
        check_start(models[0], "--init")
        if models[0].config.copy_source or (job.decoding and job.decoding.length_beam > 1):
            raise InputError("fairseq would ignore --init with a length beam or a copied source. Leave it out.")
    if len(models) > 1 and models[0].config.copy_source:
        raise InputError("fairseq cannot make an ensemble of models that copy the source. Verify each one alone.")
    if len({model.config.encoder.dim for model in models}) > 1:
        raise InputError("fairseq can only make an ensemble of models whose encoders have one width.")


def _read_sentences(job: Job, models: Sequence[Model]) -> list[Sentence]:
    """The lines to compare. A blank one is left out: levtprobe does not decode it."""

    def read(path: Path, side: Side, longest: int) -> list[Ids]:
        lines = read_lines(path, "utf-8" if path == bundled.SAMPLE_SOURCE else job.encoding)
        tokens = side.read(lines, name_of(path), encoded=job.encoded, longest=longest)
        return [side.vocabulary.encode(sentence) for sentence in tokens]

    path, pipeline = job.source or bundled.SAMPLE_SOURCE, models[0].pipeline
    sources = read(path, pipeline.source, min(model.config.longest_source for model in models))
    starts: list[Ids] = [()] * len(sources)
    if job.init is not None:
        starts = read(job.init, pipeline.target, min(model.config.longest_target for model in models))
        check_parallel({name_of(path): len(sources), name_of(job.init): len(starts)})
    if not any(sources):
        raise InputError(f"{name_of(path)} has no text to compare on.")
    return [Sentence(source, line, starts[line]) for line, source in enumerate(sources) if source]
