"""The steps of a model's text pipeline that `import` records, because its dictionaries do not show them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from levtprobe.errors import InputError
from levtprobe.text.codes import read_bpe_vocabulary
from levtprobe.text.config import Romanian, SideFile, sides
from levtprobe.text.languages import base_language
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.truecasing import read_truecase_model

Paths = tuple[Path | None, Path | None]  # For the source and for the target.


@dataclass(frozen=True)
class TextChoices:
    """None keeps what was inferred. The settings are those of `TextConfig`."""

    moses: bool | None = None
    escape: bool | None = None
    split_hyphens: bool | None = None
    lowercase: bool | None = None
    truecase: bool | None = None
    normalize_punctuation: bool | None = None
    straighten_apostrophes: bool | None = None
    split_unknown_pieces: bool | None = None
    romanian: Romanian | None = None
    truecase_models: Paths = (None, None)
    bpe_vocabularies: Paths = (None, None)
    vocabulary_threshold: int | None = None

    def __post_init__(self) -> None:
        if any(self.bpe_vocabularies) != (self.vocabulary_threshold is not None):
            raise InputError("--vocabulary-threshold goes with --source-bpe-vocabulary and --target-bpe-vocabulary.")
        if any(self.truecase_models) and self.truecase is False:
            raise InputError("--no-truecase contradicts a truecasing model. Leave one out.")

    def apply(self, pipeline: Pipeline) -> Pipeline:
        settings: dict[str, Any] = {
            name: value for name, value in vars(self).items() if value is not None and hasattr(pipeline.config, name)
        }
        if self.romanian and "ro" not in (base_language(pipeline.source.lang), base_language(pipeline.target.lang)):
            raise InputError("--romanian needs a model with Romanian on one side. Name its languages with --langs.")
        if any(self.bpe_vocabularies) and pipeline.config.subwords != "bpe":
            raise InputError("A BPE vocabulary is for subword-nmt's codes, and this model uses sentencepiece.")
        files: dict[SideFile, bytes] = {}
        truecase_names: list[SideFile] = ["truecase-model.source", "truecase-model.target"]
        vocabulary_names: list[SideFile] = ["bpe-vocabulary.source", "bpe-vocabulary.target"]
        for name, path in zip(truecase_names, self.truecase_models, strict=True):
            files |= {name: read_truecase_model(path)} if path else {}
        for name, path in zip(vocabulary_names, self.bpe_vocabularies, strict=True):
            files |= {name: read_bpe_vocabulary(path, self.vocabulary_threshold or 0)} if path else {}
        source_model, target_model = self.truecase_models
        if source_model or target_model:
            inferred = pipeline.source.truecase, pipeline.target.truecase
            settings.setdefault("truecase", sides(bool(source_model) or inferred[0], bool(target_model) or inferred[1]))
        if settings.get("lowercase") and settings.get("truecase"):
            raise InputError("Text is either lower-cased or truecased. Leave one of the two out.")
        if settings.get("lowercase") or settings.get("truecase"):  # The one that was named replaces the other.
            settings = {"lowercase": False, "truecase": False} | settings
        return pipeline.changed(files, **settings)
