"""The native model folder: config.json, model.safetensors, the dictionaries and the subword model."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch

from levtprobe.checkpoint.locate import CONFIG, WEIGHTS
from levtprobe.checkpoint.tensors import check_tensors, expected_shapes
from levtprobe.checkpoint.torch_file import check_weights_file
from levtprobe.errors import InputError
from levtprobe.files.hashing import digest
from levtprobe.files.settings import build, check_format, read_table, to_table
from levtprobe.files.writing import atomic_path, claim_output
from levtprobe.model.config import ModelConfig
from levtprobe.model.model import Model
from levtprobe.text.config import TextConfig
from levtprobe.text.lengths import LengthFit
from levtprobe.text.pipeline import Pipeline

FORMAT = 1


@dataclass(frozen=True)
class Description:
    """What config.json holds."""

    format: int
    model: ModelConfig
    text: TextConfig
    lengths: LengthFit | None = None
    updates: int | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    dictionaries: str | None = None  # A hash of their symbols. Another dictionary of the same size would load silently.

    @classmethod
    def of(cls, model: Model) -> "Description":
        text = model.pipeline
        symbols = digest([text.source.vocabulary.symbols, text.target.vocabulary.symbols])
        return cls(FORMAT, model.config, text.config, model.lengths, model.updates, model.provenance, symbols)

    @classmethod
    def from_table(cls, table: dict[str, Any], where: Path) -> "Description":
        check_format(table, FORMAT, where)
        description = build(cls, table, str(where))
        # Without this check, a lost setting such as the number of heads would silently get its default.
        complete = {"model": to_table(description.model), "text": to_table(description.text)}
        if lost := [name for part, settings in complete.items() for name in _lost(settings, table[part])]:
            raise InputError(f"{where}: the setting {lost[0]} is missing.")
        return description

    def to_json(self) -> str:
        return json.dumps(to_table(self), indent=2) + "\n"

    def made_with(self, model: Model) -> bool:
        """Whether this describes a model with the same dictionaries."""
        return self.dictionaries in (None, Description.of(model).dictionaries)


def _lost(complete: dict[str, Any], given: dict[str, Any]) -> Iterator[str]:
    for name, value in complete.items():
        if name not in given:
            yield name
        elif isinstance(value, dict):
            yield from (f"{name}.{inner}" for inner in _lost(value, given[name]))


def write_model(model: Model, folder: Path) -> None:
    """Write a model's files into a folder that exists. See `save_model` for a safe way to make a new one."""
    weights = {name: tensor.detach().cpu().contiguous() for name, tensor in model.weights.items()}
    # Written by Python, so that a full disk is an OSError and the file gets the usual permissions.
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(weights))
    model.pipeline.save(folder)
    (folder / CONFIG).write_bytes(Description.of(model).to_json().encode())


def claim_folder(folder: Path) -> None:
    """Refuse a place for a new model that is already taken."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a model needs a folder. Choose another output path.")
    if folder.resolve() == Path.cwd():
        raise InputError(f"{folder} is the current folder. Name a new folder for the model.")
    claim_output(folder)


def save_model(model: Model, folder: Path | str) -> None:
    """Write a new model folder, whole or not at all."""
    if not model.storable:
        raise InputError(
            "A model with changed activations cannot be saved, because the changes are not in its weights."
        )
    claim_folder(folder := Path(folder))
    with atomic_path(folder) as scratch:
        scratch.mkdir()
        write_model(model, scratch)


def read_model(folder: Path) -> Model:
    if folder.is_symlink():  # A training run may repoint `best` between two of the reads below.
        folder = folder.resolve()
    for name in (CONFIG, WEIGHTS):
        if not (folder / name).is_file():
            raise InputError(f"{folder} is not a whole model folder: it has no {name}. Copy it again.")
    stored = Description.from_table(read_table(folder / CONFIG), folder / CONFIG)
    path = folder / WEIGHTS
    check_weights_file(path)
    try:
        weights = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path} is truncated or damaged ({error!s:.100}). Copy or download it again.") from None
    check_tensors(weights, expected_shapes(stored.model, len(weights), folder / CONFIG), path)
    pipeline = Pipeline.load(folder, stored.text)
    sizes = stored.model.source_vocabulary, stored.model.target_vocabulary
    for side, name, rows in zip((pipeline.source, pipeline.target), ("source", "target"), sizes, strict=True):
        if len(side.vocabulary) != rows:
            raise InputError(
                f"{folder}: the {name} dictionary has {len(side.vocabulary)} symbols, and the model has {rows}. "
                "Put the model's own dictionary back."
            )
    model = Model(stored.model, weights, pipeline, stored.lengths, stored.updates, stored.provenance)
    if not stored.made_with(model):
        raise InputError(f"{folder}: a dictionary is not the one that the model was saved with. Put its own back.")
    return model
