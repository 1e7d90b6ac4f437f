"""Writing a model as a fairseq checkpoint, with its dictionaries and subword model beside it."""

import io
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import torch

from levtprobe.checkpoint.fairseq_settings import settings_for
from levtprobe.checkpoint.fairseq_tensors import to_fairseq
from levtprobe.checkpoint.folder import Description
from levtprobe.errors import InputError
from levtprobe.files.writing import atomic_path, claim_output
from levtprobe.model.model import Model
from levtprobe.text.vocabulary import Vocabulary

# fairseq ignores these entries. They hold what its own settings cannot express.
DESCRIPTION, HAS_CODES = "levtprobe_description", "levtprobe_has_codes"


def export_model(model: Model, path: Path, overwrite: bool = False) -> list[Path]:
    """Write the checkpoint, and return the files that go with it. `overwrite` applies to the checkpoint alone."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file to write, such as {path / 'model.pt'}.")
    claim_output(path, overwrite=overwrite)
    with tempfile.TemporaryDirectory() as scratch:
        model.pipeline.save(Path(scratch))
        companions = {path.parent / file.name: file.read_bytes() for file in sorted(Path(scratch).iterdir())}
    for companion, data in companions.items():
        if companion == path:
            raise InputError(f"{path} is the name of a file that goes beside the checkpoint. Choose another.")
        if companion.exists() and not _holds(companion, data, model):
            raise InputError(f"{companion} exists and is not this model's. Export to another folder.")
    buffer = io.BytesIO()  # Python writes the file, because torch gives an obscure error for a full disk.
    torch.save(_contents(model), buffer)
    missing = {companion: data for companion, data in companions.items() if not companion.exists()}
    for target, data in (missing | {path: buffer.getvalue()}).items():
        with atomic_path(target) as scratch_file:
            scratch_file.write_bytes(data)
    return list(companions)


def _holds(path: Path, data: bytes, model: Model) -> bool:
    """Whether a file is already right. A dictionary's counts do not matter."""
    for side in (model.pipeline.source, model.pipeline.target):
        if path.name == f"dict.{side.lang}.txt":
            return Vocabulary.read(path) == side.vocabulary
    return path.read_bytes() == data


def _contents(model: Model) -> dict[str, Any]:
    """Settings go in `args`: from there fairseq fills in the hundreds that do not concern the network."""
    pipeline = model.pipeline
    settings = settings_for(model.config)
    settings |= {"data": ".", "source_lang": pipeline.source.lang, "target_lang": pipeline.target.lang}
    history = {"criterion_name": "", "optimizer_name": "", "lr_scheduler_state": {}, "num_updates": model.updates or 0}
    return {
        "args": Namespace(**settings),
        "model": to_fairseq(model.weights, model.config),
        "optimizer_history": [history],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
        DESCRIPTION: Description.of(model).to_json(),
        HAS_CODES: pipeline.codes is not None,
    }
