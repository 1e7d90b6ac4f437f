"""Systems that have been checked against a test set. Models and files then give their traces in the same way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

from levtprobe.checkpoint.dictionary_match import is_foreign
from levtprobe.checkpoint.locate import locate
from levtprobe.decode.applicable import check_settings
from levtprobe.decode.condition import BestOf, Condition, empty_start
from levtprobe.decode.decoding import Decoding
from levtprobe.decode.reranker import check_reranker
from levtprobe.decode.rule_inputs import Sentence
from levtprobe.decode.trace import Trace
from levtprobe.errors import InputError, suggestion
from levtprobe.files.hashing import digest
from levtprobe.model.architectures import Architecture
from levtprobe.model.config import ModelConfig
from levtprobe.model.model import Model
from levtprobe.results.result import OUTPUTS, SystemInfo
from levtprobe.results.training import Training, summarize_recipe
from levtprobe.study.encoded_test_set import EncodedTestSet, Resources
from levtprobe.study.system_specs import SystemSpec
from levtprobe.study.test_set import TestSet
from levtprobe.text.ids import Ids
from levtprobe.text.lengths import LengthFit
from levtprobe.text.outputs import Output, Outputs, is_in_tokens_of
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.printable import as_unicode


@dataclass(frozen=True, eq=False)
class CheckedSystem:
    spec: SystemSpec
    info: SystemInfo
    data: EncodedTestSet
    architecture: Architecture | None = None
    fit: LengthFit | None = None
    given: Outputs | None = None
    reranker: str | None = None  # Its reranker's file name and fingerprint.
    warnings: tuple[str, ...] = ()
    _converted: dict[EncodedTestSet, list[Output]] = field(default_factory=dict, init=False)

    @property
    def decoding(self) -> Decoding:
        return self.spec.decoding.fitted_to(self.architecture) if self.architecture else Decoding()

    def decode(self, sentences: Sequence[Sentence], conditions: Sequence[Condition | BestOf]) -> Iterator[list[Trace]]:
        """As `Engine.decode`. A file's outputs are tokens, not ids, so that they keep their unknown words."""
        if self.given is not None:
            return ([Trace((), cast(Ids, self.given.lines[own.line]))] * len(conditions) for own in sentences)
        engine = self.spec.engine()
        if engine.models[0].fingerprint != self.info.model:
            raise InputError(f"{self.spec.label} changed while the study was running. Run it again.")
        return engine.decode(sentences, conditions) if conditions else ([] for _ in sentences)

    def outputs_in(self, data: EncodedTestSet) -> list[Output]:
        """The system's plain outputs for every line, in another model's tokens."""
        if data.pipeline.fingerprint == self.data.pipeline.fingerprint:
            return self._outputs
        if data not in self._converted:
            self._converted[data] = [Output.of(data.side.tokenize(own.text), own.text) for own in self._outputs]
        return self._converted[data]

    @cached_property
    def _outputs(self) -> list[Output]:
        if self.given is not None:
            return self.given.lines
        sentences, side = list(map(self.data.sentence, range(len(self.data.sources)))), self.data.side
        decoded = self.decode(sentences, [self.decoding.condition(self.fit, empty_start)])
        outputs = (side.vocabulary.decode(trace.output) for (trace,) in decoded)
        return [Output.of(tokens, side.detokenize(tokens)) for tokens in outputs]

    def notes(self) -> Iterator[str]:
        if self.given is None:
            return
        if self.given.removed_markers:
            yield f"Removed from the outputs before scoring: {', '.join(self.given.removed_markers)}."
        if self.given.form != "text":
            yield "The outputs were given as subwords or tokenised words, and were detokenised before scoring."
        if not self.data.side.has_subwords:
            yield "No model was given, so a token here is a word, not a subword."
        elif self.given.form != "tokens":
            yield "The outputs were split into a model's subwords, which may not be the tokens that were written."


class Checker:
    """Reads the test set once for each text pipeline. `words` is the pipeline for files that come without a model."""

    def __init__(self, test: TestSet, resources: Resources, seed: int, force: bool, words: Pipeline | None) -> None:
        self.test, self.resources, self.seed, self.force, self.words = test, resources, seed, force, words
        self.encoded: dict[Any, EncodedTestSet] = {}

    def check_all(self, specs: Sequence[SystemSpec]) -> list[CheckedSystem]:
        """The models come first, because the files are read in their tokens."""
        found = {spec: self.check(spec) for spec in sorted(specs, key=lambda spec: spec.load is None)}
        by_label: dict[str, list[CheckedSystem]] = {}
        for spec in specs:
            by_label.setdefault(spec.label, []).append(found[spec])
        for spec in specs:
            if spec.training.control not in (None, *by_label.keys() - {spec.label}):
                hint = suggestion(str(spec.training.control), [*by_label], "systems")
                raise InputError(f"The control {spec.training.control!r} of {spec.label} is not another system. {hint}")
        return [system for systems in by_label.values() for system in _as_seeds(systems)]

    def check(self, spec: SystemSpec) -> CheckedSystem:
        label = as_unicode(spec.label)
        if spec.load is None:
            return self._check_outputs(spec, label)
        model, series = spec.load(), spec.series and as_unicode(spec.series)
        config, pipeline = model.config, model.pipeline
        check_settings(spec.own_settings, [config.architecture], f"{label}, whose architecture is {config.arch}")
        info = SystemInfo(label, model.fingerprint, pipeline.fingerprint, "", config.arch, {}, model.updates, series)
        training = Training.from_provenance(model.provenance).updated(spec.training)
        size = {name: value for name, value in config.identity.items() if not name.endswith("vocabulary")}
        recipe = summarize_recipe(model.provenance, size, pipeline.fingerprint, model.updates)
        info = replace(info, training=training, recipe=recipe)
        checked = CheckedSystem(spec, info, self._encode(pipeline, config), config.architecture, model.lengths)
        checked = replace(checked, warnings=tuple(_check_dictionaries(model)))
        if name := checked.decoding.reranker:
            check_reranker(teacher := spec.loading.read(path := locate(name)), model)
            checked = replace(checked, reranker=f"{as_unicode(path.name)} ({teacher.fingerprint[:8]})")
        return checked

    def _check_outputs(self, spec: SystemSpec, label: str) -> CheckedSystem:
        """A file is read in the tokens of the model that could have written it, or else in the first model's."""
        assert spec.outputs is not None
        file = self.test.extract_translations(spec.outputs)
        if not any(map(str.strip, file.lines)):
            raise InputError(f"{file.name} holds no translations.")
        choices = list(self.encoded.values()) or [self._encode(cast(Pipeline, self.words), None)]
        data = next((own for own in choices if is_in_tokens_of(file, own.side)), choices[0])
        vocabulary = data.pipeline.fingerprint
        info = SystemInfo(label, digest([file.hash, vocabulary]), vocabulary, arch=OUTPUTS, training=spec.training)
        return CheckedSystem(spec, info, data, given=data.outputs(file))

    def _encode(self, pipeline: Pipeline, config: ModelConfig | None) -> EncodedTestSet:
        key = pipeline.fingerprint, config and (config.longest_source, config.longest_target)
        if key not in self.encoded:
            self.encoded[key] = EncodedTestSet(self.test, pipeline, config, self.resources, self.seed, self.force)
        return self.encoded[key]


def _as_seeds(systems: list[CheckedSystem]) -> list[CheckedSystem]:
    """Mark the systems of one label as seeds, if there are several."""
    if len(systems) == 1:
        return systems
    label, models = systems[0].info.label, sorted(system.info.model for system in systems)
    if len(kinds := sorted({system.info.arch for system in systems})) > 1:
        raise InputError(f"The label {label} stands for seeds of one system, but has {' and '.join(kinds)} models.")
    if len({system.info.vocabulary for system in systems}) > 1:
        raise InputError(f"The label {label} stands for seeds of one system, but their text pipelines differ.")
    warnings: tuple[str, ...] = ()
    if len(set(models)) < len(models):
        warnings = ("Some of its seeds are identical, so its spread and its intervals understate the variation.",)
    return [
        replace(
            system,
            info=replace(system.info, seed_group=digest(models), seeds=len(models)),
            warnings=(*system.warnings, *warnings),
        )
        for system in systems
    ]


def _check_dictionaries(model: Model) -> Iterator[str]:
    target_embedding = model.weights["target_embedding"]
    source_embedding = model.weights.get("source_embedding", target_embedding)
    pairs = (model.pipeline.source, source_embedding), (model.pipeline.target, target_embedding)
    if any(is_foreign(side.vocabulary, embedding) for side, embedding in pairs):
        yield "Its embeddings do not fit its dictionary: it is barely trained, or the dictionary is another model's."
