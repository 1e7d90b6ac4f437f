"""The systems that a user names: models with their decoding options, and files of outputs."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from levtprobe.checkpoint.labels import label_models, split_labelled_value
from levtprobe.checkpoint.load import LoadOptions
from levtprobe.checkpoint.locate import locate, path_in
from levtprobe.decode.decoding import DEFAULT_BEAM, Decoding
from levtprobe.decode.engine import Engine
from levtprobe.errors import InputError
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.output_files.output_file import OutputFile
from levtprobe.results.training import Training
from levtprobe.study.data_folder import own_pipeline
from levtprobe.text.languages import base_language, parse_langs
from levtprobe.text.pipeline import Pipeline

_INIT_LABEL = "init"


@dataclass(frozen=True, eq=False)
class SystemSpec:
    """A model with its decoding options, or a file of outputs. Specs that share a label are seeds of one system.

    A model is loaded when it is needed, so a long series is never in memory at once.
    """

    label: str
    load: Callable[[], Model] | None = None
    series: str | None = None
    decoding: Decoding = field(default_factory=Decoding)
    runtime: Runtime = field(default_factory=Runtime)
    beam: int = DEFAULT_BEAM
    outputs: OutputFile | None = None
    path: Path | None = None  # Where the model is stored.
    own_settings: tuple[str, ...] = ()  # The decoding settings that were given for this system alone.
    loading: LoadOptions = field(default_factory=LoadOptions)  # For its reranker.
    training: Training = field(default_factory=Training)  # What the user says about it.

    def engine(self, beam: int | None = None, model: Model | None = None) -> Engine:
        assert self.load is not None
        return Engine(model or self.load(), self.runtime, beam or self.beam, self.loading)


def model_systems(given: Sequence[tuple[str | None, str]], loading: LoadOptions, **options: Any) -> list[SystemSpec]:
    """The systems for pairs of a label and a model's name. `options` are further fields of each."""
    located = ((model, locate(model.name)) for model in label_models(given))
    return [
        SystemSpec(own.label, partial(loading.read, path), own.series, path=path, loading=loading, **options)
        for own, path in located
    ]


@dataclass(frozen=True)
class OutputOptions:
    """The values of --hyp, --init, --hyp-field and --hyp-marker. The last two may start with `LABEL=` or `init=`."""

    hyps: Sequence[str] = ()
    init: Path | None = None
    fields: Sequence[str] = ()
    markers: Sequence[str] = ()
    encoding: str = "utf-8"
    encoded: bool = False  # It applies to `init` alone, because the form of a --hyp file is detected.

    def __post_init__(self) -> None:
        if (self.fields or self.markers) and not (self.hyps or self.init):
            raise InputError(
                "--hyp-field and --hyp-marker describe the files of --hyp and --init, and none was given. "
                "In a systems file, use the settings hyp_field and hyp_marker."
            )

    def open_init(self) -> OutputFile | None:
        return None if self.init is None else self._open(_INIT_LABEL, self.init, self.encoded)

    def create_systems(self, runtime: Runtime) -> list[SystemSpec]:
        return [SystemSpec(label, runtime=runtime, outputs=self._open(label, path)) for label, path in self._files]

    @cached_property
    def _files(self) -> list[tuple[str, Path]]:
        """The label and the path of each --hyp. Without a label, a file's name is its label."""
        resolve_path = partial(path_in, Path())
        pairs = [
            split_labelled_value(value, lambda name: os.path.exists(resolve_path(name)), "--hyp", "FILE")  # noqa: PTH110
            for value in self.hyps
        ]
        files = [(label or Path(name).name, resolve_path(name)) for label, name in pairs]
        for (explicit_label, _), (label, _) in zip(pairs, files, strict=True):
            if explicit_label is None and sum(other == label for other, _ in files) > 1:
                raise InputError(f"Several files would have the label {label}. Label them, as in --hyp LABEL=FILE.")
        return files

    def _open(self, label: str, path: Path, encoded: bool = False) -> OutputFile:
        fields = self._select_values(self.fields, label) or self._select_values(self.fields, None)
        if len(fields) > 1:
            raise InputError(f"{path} has {len(fields)} values of --hyp-field. Give each as --hyp-field LABEL=FIELD.")
        markers = self._select_values(self.markers, label) + self._select_values(self.markers, None)
        return OutputFile(path, fields[0] if fields else None, markers, self.encoding, encoded=encoded)

    def _select_values(self, values: Sequence[str], label: str | None) -> list[str]:
        """Return the `values` that start with `label=`, without that prefix. None selects those with no label."""
        labels = sorted([_INIT_LABEL, *(file_label for file_label, _ in self._files)], key=len, reverse=True)
        return [
            value if label is None else value.removeprefix(f"{label}=")
            for value in values
            if label == next((other for other in labels if value.startswith(f"{other}=")), None)
        ]


def joined(*groups: Sequence[SystemSpec]) -> list[SystemSpec]:
    """The systems from several options. Only the model that was used last stays in memory."""
    labels = [label for group in groups for label in {spec.label for spec in group}]
    if repeated := next((label for label in labels if labels.count(label) > 1), None):
        raise InputError(
            f"Two systems would be called {repeated}. Give them other labels. Seeds of one system go into one option "
            "that is repeated, or into one list in a systems file."
        )
    cached = lru_cache(1)(lambda load: load())
    return [replace(spec, load=spec.load and partial(cached, spec.load)) for group in groups for spec in group]


def first_pipeline(specs: Sequence[SystemSpec], loading: LoadOptions) -> Pipeline:
    """The first model's text pipeline. If all the systems are files, the data folder's, or else one of plain words."""
    has_outputs, langs = any(spec.outputs for spec in specs), loading.langs and parse_langs(loading.langs)
    # With files of outputs, --langs also names their languages.
    paths = [own.path for own in specs if own.path] + [locate(name) for own in specs if (name := own.decoding.reranker)]
    replace(loading, langs=None if has_outputs else loading.langs).check_used(paths)
    if not (load := next((spec.load for spec in specs if spec.load), None)):
        if loading.data and (own_text := own_pipeline(loading.data, langs or None)):
            return own_text if loading.tokenized is None else own_text.changed(tokenized=loading.tokenized)
        if not langs:
            raise InputError("No model says which languages these outputs are in. Name them with --langs, as in en-fr.")
        return Pipeline.of_words(*langs, bool(loading.tokenized))
    pipeline = load().pipeline
    own = pipeline.source.lang, pipeline.target.lang
    if langs and has_outputs and list(map(base_language, langs)) != list(map(base_language, own)):
        raise InputError(f"--langs is {loading.langs}, and the first model translates {'-'.join(own)}.")
    return pipeline
