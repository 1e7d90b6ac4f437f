"""From a model's name to its place on disk."""

import re
from pathlib import Path

from levtprobe import bundled
from levtprobe.errors import InputError
from levtprobe.text.printable import natural_order

CONFIG, WEIGHTS = "config.json", "model.safetensors"


def is_native(folder: Path) -> bool:
    return (folder / CONFIG).is_file() or (folder / WEIGHTS).is_file()


def checkpoints_in(folder: Path) -> list[Path]:
    """A training run's `update-N` folders, or a folder's fairseq files, in order."""
    updates = [path for path in folder.glob("update-*") if is_native(path)]
    files = [path for path in folder.glob("*.pt") if path.is_file() and not path.name.startswith(".")]
    # fairseq's best and last repeat numbered checkpoints.
    numbered = [path for path in files if re.fullmatch(r"checkpoint[0-9_]+", path.stem)]
    return sorted(updates or numbered or files, key=natural_order)


def _model_in(folder: Path) -> Path | None:
    return next((path for path in (folder, folder / "best", folder / "last") if is_native(path)), None)


def holds_models(path: Path) -> bool:
    return bool(path.is_file() or _model_in(path) or checkpoints_in(path))


def is_bundled(name: str) -> bool:
    return name in bundled.MODEL_NAMES and not (name in bundled.COMMON_NAMES and holds_models(Path(name)))


def path_in(folder: Path, name: str) -> Path:
    """A path as a file in this folder writes it: relative to the folder, unless it is absolute or starts with ~/."""
    return folder / (Path(name).expanduser() if name.startswith("~/") else name)


def named_in(folder: Path, name: str) -> Path:
    """The path of a model that a file in this folder names. A model in that folder comes before a bundled one."""
    path = path_in(folder, name)
    return (bundled.MODELS / name if name in bundled.MODEL_NAMES and not holds_models(path) else path).absolute()


def locate(name: str | Path) -> Path:
    """The native folder or the fairseq file that a name stands for. A training run stands for its best model."""
    if not str(name):
        raise InputError("The model's name is empty. Name a bundled model, a model folder or a fairseq .pt file.")
    path = Path(name).expanduser() if str(name).startswith("~/") else Path(name)
    if is_bundled(str(name)) and not (isinstance(name, Path) and path.exists()):
        ours = bundled.MODELS / name
        if holds_models(path) and path.resolve() != ours.resolve():
            raise InputError(
                f"{name} is both a bundled model and a path here. Write ./{name} for yours, or {ours} for the other."
            )
        return ours
    if not path.exists():
        names = ", ".join(bundled.MODEL_NAMES)
        raise InputError(f"{name}: no such model. Name a model folder, a fairseq .pt file, or one of {names}.")
    if not path.is_dir():
        return path
    if found := _model_in(path):
        return found
    if inside := checkpoints_in(path):
        example = best if (best := path / "checkpoint_best.pt").is_file() else inside[-1]
        raise InputError(f"{path} is a folder of checkpoints, and one model is needed. Name one, such as {example}.")
    raise InputError(f"{path} is a folder with no model in it: it has no {CONFIG}, {WEIGHTS} or .pt file.")
