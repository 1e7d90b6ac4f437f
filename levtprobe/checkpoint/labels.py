"""From `-m` arguments to labelled models."""

import glob
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from levtprobe import bundled
from levtprobe.checkpoint.locate import checkpoints_in, is_bundled, is_native, locate
from levtprobe.errors import InputError
from levtprobe.text.printable import natural_order


@dataclass(frozen=True)
class ModelSpec:
    label: str
    name: str  # For `load_model`.
    series: str | None = None  # Shared by the checkpoints of one run or glob.


def split_label(spec: str) -> tuple[str | None, str]:
    """Split a value of -m into its label and its model."""
    return split_labelled_value(spec, _names_models, "-m", "MODEL")


def split_labelled_value(spec: str, exists: Callable[[str], bool], option: str, metavar: str) -> tuple[str | None, str]:
    """Split `LABEL=VALUE`. Both may hold `=`, so the value is the longest ending for which `exists` is true."""
    starts = [0, *(index + 1 for index, character in enumerate(spec) if character == "=")]
    start = next((start for start in starts if exists(spec[start:])), starts[-1])
    if start and not spec[: start - 1].strip():
        raise InputError(f"{option} {spec}: the label is empty. Write LABEL={metavar}, or the {metavar.lower()} alone.")
    return (spec[: start - 1] if start else None), spec[start:]


def resolve_models(specs: Sequence[str]) -> list[ModelSpec]:
    return label_models([split_label(spec) for spec in specs])


def label_models(given: Sequence[tuple[str | None, str]]) -> list[ModelSpec]:
    """One entry for each model. Models that are given the same label are seeds of one system.

    A glob, a training run's folder and a folder of fairseq files each stand for a series of checkpoints, which are
    labelled `SERIES/CHECKPOINT`. A run with one checkpoint is one model, and so is a run among seeds.
    """
    seeded = {label for label, count in Counter(label for label, _ in given).items() if label and count > 1}
    groups = [None if label in seeded else _expand(name) for label, name in given]
    places = [
        _parts(name) if group is None else _parts(os.path.commonpath([path.absolute().parent for path in group]))
        for (_, name), group in zip(given, groups, strict=True)
    ]
    labels = _shortest_labels(places, [label for label, _ in given])
    models = []
    for label, (_, name), group in zip(labels, given, groups, strict=True):
        if group is None:
            models.append(ModelSpec(label, name))
            continue
        members = _shortest_labels([_parts(str(path)) for path in group], [None] * len(group))
        for member, path in zip(members, group, strict=True):
            models.append(ModelSpec(f"{label}/{member}", _as_name(path), label))
    for repeated, count in Counter(model.label for model in models).items():
        if count > 1 and count != [label for label, _ in given].count(repeated):
            raise InputError(f"{count} models would have the label {repeated}. Label them, as in -m LABEL=MODEL.")
    return models


def _expanded(name: str) -> str:
    """The shell leaves the `~` of `label=~/model` alone."""
    return str(Path(name).expanduser()) if name.startswith("~/") else name


def _exists(name: str) -> bool:
    return name in bundled.MODEL_NAMES or os.path.exists(_expanded(name))  # noqa: PTH110 (never raises)


def _matches(pattern: str) -> list[Path]:
    """The models that a glob matches, without the dictionaries and logs beside them."""
    paths = map(Path, glob.glob(_expanded(pattern)))  # noqa: PTH207 (takes absolute patterns)
    models = (path for path in paths if path.suffix == ".pt" or is_native(path) or is_native(path / "last"))
    return sorted(models, key=natural_order)


def _names_models(name: str) -> bool:
    return _exists(name) or bool(_matches(name))


def _expand(name: str) -> list[Path] | None:
    """The checkpoints of a series, or None for a single model."""
    if not _exists(name) and any(character in name for character in "*?["):
        if not (matches := _matches(name)):
            raise InputError(f"{name} matches no model folder or .pt file. Check the pattern.")
        return matches
    path = Path(_expanded(name))
    inside = checkpoints_in(path) if name and not is_bundled(name) and not is_native(path) else []
    if len(inside) > 1 or (inside and not is_native(path / "last")):
        return inside
    locate(name)
    return None


def _as_name(path: Path) -> str:
    return f"./{path}" if str(path) in bundled.MODEL_NAMES else str(path)


def _parts(name: str) -> tuple[str, ...]:
    if is_bundled(name):
        return (name,)
    path = Path(os.path.abspath(_expanded(name)))  # noqa: PTH100 (keeps the names of links, such as `best`)
    return (*path.parts[1:-1], path.name if path.is_dir() else path.stem)


def _shortest_labels(places: list[tuple[str, ...]], fixed: list[str | None]) -> list[str]:
    """Label each path with the fewest of its last parts that make the label unique."""
    sizes = [1] * len(places)
    while True:
        labels = [label or "/".join(place[-size:]) for label, place, size in zip(fixed, places, sizes, strict=True)]
        counts = Counter(labels)
        growing = [i for i, label in enumerate(labels) if counts[label] > 1 and sizes[i] < len(places[i])]
        if not growing:
            return labels
        for index in growing:
            sizes[index] += 1
