"""A training run on disk: `update-N` model folders, the links `best` and `last`, and log.jsonl.

A checkpoint appears in one rename and holds all that resuming needs. The links and the choice of checkpoints to
keep follow from the checkpoints alone, so `tidy` completes whatever a kill interrupted.
"""

import errno
import json
import re
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from levtprobe.checkpoint.folder import Description, write_model
from levtprobe.checkpoint.locate import CONFIG
from levtprobe.errors import InputError
from levtprobe.files.hashing import as_json
from levtprobe.files.settings import check_format, read_table
from levtprobe.files.writing import atomic_path, move
from levtprobe.model.model import Model

FORMAT = 1
LOG, OPTIMIZER = "log.jsonl", "optimizer.safetensors"

_LOG_START = f'{{"format": {FORMAT}, "event": "start"'.encode()


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def checkpoints(self) -> dict[int, Path]:
        """Each checkpoint's folder by its update, in order."""
        found = {int(p.name[7:]): p for p in self.path.glob("update-*") if re.fullmatch("update-[0-9]+", p.name)}
        return dict(sorted(found.items()))

    def latest(self, identity: Mapping[str, Any]) -> Path | None:
        """The checkpoint to resume from. A folder that holds anything but the run with this `identity` is refused."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, and a training run needs a folder. Choose another output path.")
        if not (checkpoints := self.checkpoints()):
            if not all(map(_is_leftover, self.path.glob("*"))):
                raise InputError(f"{self.path} already holds a model or other files. Choose another output path.")
            return None
        last = checkpoints[max(checkpoints)]
        advice = f"Choose another output path; with --init-from {last}, the new run starts from these weights."
        if not (last / OPTIMIZER).is_file():
            raise InputError(f"{last} has no {OPTIMIZER}, so its run cannot be resumed. {advice}")
        stored, wanted = _flat(_provenance(last).get("training")), _flat(as_json(identity))
        for name in wanted | stored:
            if stored.get(name) != wanted.get(name):
                change = f"{name} was {json.dumps(stored.get(name))}, and is now {json.dumps(wanted.get(name))}"
                if name == "plugin":
                    advice = f"To resume it, give the same --plugin, unedited, as when it started. Or else: {advice}"
                raise InputError(f"{self.path} holds another training run: {change}. {advice}")
        return last

    def save(self, model: Model, optimizer: dict[str, Tensor], keep: int) -> None:
        with atomic_path(self.path / f"update-{model.updates}") as scratch:
            scratch.mkdir()
            write_model(model, scratch)
            (scratch / OPTIMIZER).write_bytes(safetensors.torch.save(optimizer, {"format": str(FORMAT)}))
        self.tidy(keep)

    def best(self) -> tuple[int, float] | None:
        """The update with the highest validation BLEU (the lower loss, among equals), and that BLEU."""
        scores = {update: _provenance(path).get("validation") for update, path in self.checkpoints().items()}
        ranked = [(score["bleu"], -score["loss"], update) for update, score in scores.items() if score]
        return (max(ranked)[2], max(ranked)[0]) if ranked else None

    def tidy(self, keep: int) -> None:
        """Update the links, thin the checkpoints to `keep`, and drop all optimiser state but the last."""
        if not (checkpoints := self.checkpoints()):
            return
        links = {"last": max(checkpoints)} | ({"best": best[0]} if (best := self.best()) else {})
        for name, update in links.items():
            self._link(name, checkpoints[update])
        kept = spread(checkpoints, keep, links.values())
        for update, path in checkpoints.items():
            if update not in kept:
                shutil.rmtree(self._set_aside(path))
            elif update != links["last"]:
                (path / OPTIMIZER).unlink(missing_ok=True)

    def restart_log(self, update: int, **record: Any) -> None:
        """Drop what was logged after the checkpoint at `update`, and note the new start."""
        path = self.path / LOG
        lines = path.read_bytes().splitlines(keepends=True) if update and path.exists() else []
        with atomic_path(path) as scratch:
            scratch.write_bytes(b"".join(line for line in lines if _logged_by(line, update)))
        self.log("start", update, **record)

    def log(self, event: str, update: int, **record: Any) -> None:
        try:
            with (self.path / LOG).open("ab") as handle:
                handle.write(json.dumps({"format": FORMAT, "event": event, "update": update} | record).encode() + b"\n")
        except OSError as error:
            error.filename = str(self.path / LOG)
            raise

    def _link(self, name: str, checkpoint: Path) -> None:
        link, scratch = self.path / name, self.path / ".link"
        scratch.unlink(missing_ok=True)
        try:
            scratch.symlink_to(checkpoint.name, target_is_directory=True)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            scratch = self.path / ".partial-copy"  # This file system or this user cannot make symbolic links.
            shutil.copytree(checkpoint, scratch, ignore=shutil.ignore_patterns(OPTIMIZER))
        old_copy = self._set_aside(link) if link.is_dir() and not link.is_symlink() else None
        if not (scratch.is_symlink() and link.is_symlink()):
            link.unlink(missing_ok=True)
        move(scratch, link)
        if old_copy:  # Deleting is slow, so it waits until the name is back.
            shutil.rmtree(old_copy)

    def _set_aside(self, folder: Path) -> Path:
        """Rename a folder that is to be deleted, so that a kill cannot leave half of it under its own name."""
        return folder.rename(self.path / f".partial-{folder.name}")


def spread(updates: Collection[int], keep: int, fixed: Collection[int]) -> list[int]:
    """Thin the checkpoints so that those kept are evenly spaced. `fixed` are always kept, and include the last."""
    kept = sorted(updates)
    while len(kept) > keep:
        neighbours = zip([0, *kept], kept, kept[1:], strict=False)
        choices = ((after - before, -update, update) for before, update, after in neighbours if update not in fixed)
        kept.remove(min(choices)[2])
    return kept


def read_optimizer(checkpoint: Path) -> dict[str, Tensor]:
    path = checkpoint / OPTIMIZER
    try:
        with safetensors.safe_open(path, "pt") as stored:
            version = (stored.metadata() or {}).get("format", "")
            check_format({"format": int(version) if version.isdecimal() else None}, FORMAT, path)
            return {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118
    except safetensors.SafetensorError:
        raise InputError(f"{path} is damaged. Copy it again, or start a new run with --init-from.") from None


def _provenance(checkpoint: Path) -> dict[str, Any]:
    return Description.from_table(read_table(checkpoint / CONFIG), checkpoint / CONFIG).provenance


def _flat(value: Any, name: str = "") -> dict[str, Any]:
    if not isinstance(value, dict):
        return {name[1:]: value}
    return {key: inner for part, item in value.items() for key, inner in _flat(item, f"{name}.{part}").items()}


def _is_leftover(path: Path) -> bool:
    """Whether a run that stopped before its first checkpoint may have left this."""
    if path.name == LOG and path.is_file():
        with path.open("rb") as handle:
            return _LOG_START.startswith(handle.read(len(_LOG_START)))
    return path.name == ".lock" or path.name.startswith(".partial-")


def _logged_by(line: bytes, update: int) -> bool:
    try:
        return line.endswith(b"\n") and bool(json.loads(line)["update"] <= update)
    except (ValueError, KeyError, TypeError):
        return False
