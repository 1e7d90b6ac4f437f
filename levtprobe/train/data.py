"""Training data: a folder that `prepare` wrote, or fairseq's data-bin. Ours is a data-bin with a few more files."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from levtprobe.errors import InputError
from levtprobe.files import settings
from levtprobe.files.reading import check_parallel, read_lines
from levtprobe.files.writing import atomic_path, claim_output
from levtprobe.memory.histogram import HISTOGRAM_FILE
from levtprobe.text.codes import CodesArgument, find_codes
from levtprobe.text.config import TextConfig
from levtprobe.text.languages import parse_langs
from levtprobe.text.lengths import LengthFit
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.vocabulary import Vocabulary
from levtprobe.train.databin import Sentences, writing

FORMAT = 1
MANIFEST = "dataset.json"
SPLITS = ("train", "valid", "test")


@dataclass(frozen=True)
class Split:
    source: Sentences
    target: Sentences
    matches: Sentences | None = None  # In the target language. An empty one means that the sentence has none.

    def __len__(self) -> int:
        return len(self.source)


@dataclass(frozen=True)
class Dataset:
    pipeline: Pipeline
    splits: dict[str, Split]  # `train`, and those of `valid` and `test` that hold a sentence.
    lengths: LengthFit | None
    fingerprint: str
    provenance: dict[str, Any] = field(default_factory=dict)
    folder: Path | None = None

    def references(self, split: str) -> list[str]:
        """What BLEU is scored against: the raw targets if they were stored, else the tokens detokenised."""
        side, targets = self.pipeline.target, self.splits[split].target
        if self.folder and split != "train" and (path := self.folder / f"{split}.{side.lang}").is_file():
            lines = read_lines(path)
            check_parallel({str(path): len(lines), f"the prepared {split} set": len(targets)})
            return lines
        return [side.detokenize(side.vocabulary.decode(ids.tolist())) for ids in targets]


@dataclass(frozen=True)
class Manifest:
    """The content of dataset.json."""

    text: TextConfig
    splits: tuple[str, ...]
    matches: bool
    lengths: LengthFit | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_bytes(json.dumps(settings.to_table(self), indent=2).encode() + b"\n")


def prefix_of(folder: Path, config: TextConfig, split: str, part: str) -> Path:
    """Where a split's `source`, `target` or `matches` are, without the .bin or .idx."""
    last = {"source": config.source_lang, "target": config.target_lang}.get(part, part)
    return folder / f"{split}.{config.source_lang}-{config.target_lang}.{last}"


def read_manifest(folder: Path) -> Manifest:
    table = settings.read_table(folder / MANIFEST)
    settings.check_format(table, FORMAT, folder / MANIFEST)
    return settings.build(Manifest, table, str(folder / MANIFEST))


def is_data_folder(path: Path) -> bool:
    return os.path.isdir(path) and ((path / MANIFEST).exists() or any(path.glob("*.idx")))  # noqa: PTH112 (never raises)


def open_dataset(folder: Path | str, langs: str | None = None, bpe_codes: CodesArgument = None) -> Dataset:
    """`langs` (such as en-fr) and `bpe_codes` are for a fairseq folder, which does not record them."""
    if not (folder := Path(folder)).is_dir():
        raise InputError(f"{folder}: no such folder. Give one that `levtprobe prepare` or fairseq-preprocess wrote.")
    if (folder / MANIFEST).exists():
        if langs or bpe_codes:
            raise InputError(f"{folder} records its own languages and codes. Leave out --langs and --bpe-codes.")
        manifest = read_manifest(folder)
        pipeline = Pipeline.load(folder, manifest.text)
        splits = {name: _open_split(folder, pipeline, name, manifest.matches) for name in manifest.splits}
        return _dataset(pipeline, splits, manifest.lengths, manifest.provenance, folder)
    stored, pair = _find_pair(folder, langs)
    codes = bpe_codes or find_codes([folder], pair)
    source, target = (Vocabulary.read(folder / f"dict.{lang}.txt") for lang in pair)
    pipeline = Pipeline.infer(*pair, source, target, codes)
    splits = {
        name: _open_split(folder, pipeline, name, False, stored)
        for name in SPLITS
        if any(folder.glob(f"{name}.{stored}.*.idx"))
    }
    return _dataset(pipeline, splits, None, {"data": "a fairseq data-bin folder"}, None)


def _find_pair(folder: Path, langs: str | None) -> tuple[str, tuple[str, str]]:
    """The pair as the file names spell it, and the direction to train in. fairseq reads either way too."""
    names = (re.fullmatch(r"train\.(\w+-\w+)\.\w+\.idx", path.name) for path in folder.iterdir())
    found = sorted({name[1] for name in names if name})
    if not found:
        raise InputError(
            f"{folder} holds neither {MANIFEST} nor train.SOURCE-TARGET.*.idx. Make it with `levtprobe prepare`."
        )
    source, target = parse_langs(langs or found[0])
    stored = next((name for name in (f"{source}-{target}", f"{target}-{source}") if name in found), None)
    if not stored or (len(found) > 1 and not langs):
        raise InputError(f"{folder} holds data for {' and '.join(found)}. Name the pair with --langs.")
    if any(folder.glob(f"train1.{stored}.*.idx")):
        raise InputError(f"{folder} has its training set in shards (train1...). Run fairseq-preprocess on one file.")
    return stored, (source, target)


def _open_split(folder: Path, pipeline: Pipeline, name: str, matches: bool, stored: str | None = None) -> Split:
    stored = stored or f"{pipeline.source.lang}-{pipeline.target.lang}"
    parts = [(side.lang, side) for side in (pipeline.source, pipeline.target)]
    parts += [("matches", pipeline.target)] if matches else []
    prefixes = [(folder / f"{name}.{stored}.{last}", side) for last, side in parts]
    opened = [Sentences.open(prefix, len(side.vocabulary)) for prefix, side in prefixes]
    check_parallel({f"{prefix}.bin": len(part) for (prefix, _), part in zip(prefixes, opened, strict=True)})
    return Split(opened[0], opened[1], opened[2] if matches else None)


def _dataset(
    pipeline: Pipeline,
    splits: Mapping[str, Split],
    lengths: LengthFit | None,
    provenance: dict[str, Any],
    folder: Path | None,
) -> Dataset:
    splits = {name: split for name, split in splits.items() if len(split)}
    if "train" not in splits or not splits["train"].source.lengths.any():
        raise InputError("The data folder has no training sentences. Prepare it again.")
    content = hashlib.sha256(pipeline.fingerprint.encode())
    for name, split in splits.items():
        content.update(name.encode())
        for part in (split.source, split.target, split.matches):
            content.update(b"" if part is None else part.ids.data)
    lengths = lengths or LengthFit.fit(splits["train"].source.lengths, splits["train"].target.lengths)
    return Dataset(pipeline, splits, lengths, content.hexdigest()[:16], provenance, folder)


def save_with_targets(
    dataset: Dataset, targets: Iterable[Sequence[int] | np.ndarray], folder: Path, provenance: Mapping[str, Any]
) -> None:
    """Write a copy of a data set, atomically, in which the streamed `targets` replace the training targets.

    The matches, the held-out sets and the length fit (which describes real translations) are kept.
    `provenance` is added to the data set's own.
    """
    claim_output(folder)
    pipeline, config = dataset.pipeline, dataset.pipeline.config
    with atomic_path(folder) as scratch:
        pipeline.save(scratch)
        for name, split in dataset.splits.items():
            for part in ("source", "target", "matches"):
                if (sentences := getattr(split, part)) is None:
                    continue
                side = pipeline.source if part == "source" else pipeline.target
                with writing(prefix_of(scratch, config, name, part), len(side.vocabulary)) as writer:
                    if (name, part) == ("train", "target"):
                        for target in targets:
                            writer.append(target)
                    else:
                        writer.add(sentences)
                check_parallel({f"the {name} set": len(split), f"its new {part}": len(writer.sizes)})
            for path in dataset.folder.glob(f"{name}.*") if dataset.folder and name != "train" else ():
                if path.suffix not in (".bin", ".idx"):
                    shutil.copyfile(path, scratch / path.name)
        if dataset.folder and (dataset.folder / HISTOGRAM_FILE).is_file():
            shutil.copyfile(dataset.folder / HISTOGRAM_FILE, scratch / HISTOGRAM_FILE)
        matches = dataset.splits["train"].matches is not None
        origin = {**dataset.provenance, **provenance}
        Manifest(config, tuple(dataset.splits), matches, dataset.lengths, origin).write(scratch)
