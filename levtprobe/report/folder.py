"""The report's files in a folder that may hold a user's own. A list of hashes says which are the report's."""

import hashlib
import json
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from levtprobe.errors import InputError
from levtprobe.files.settings import check_format
from levtprobe.files.writing import atomic_path, write_text

log = logging.getLogger(__name__)

FORMAT = 1
LIST = ".report-files.json"
_OURS = re.compile(r"report\.(md|tex|html)|tables/[a-z0-9-]+\.(md|tex)|figures/[a-z0-9-]+\.(pdf|png)")


def _hash(content: bytes) -> str:
    """Line ends do not count, because git may change them."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


class ReportFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.written = path, dict[str, list[str]]()
        if (path / LIST).exists():
            try:
                table = json.loads((path / LIST).read_bytes())
                check_format(table, FORMAT, path / LIST)
                self.written = {name: list(own) for name, own in table["files"].items() if _OURS.fullmatch(name)}
            except InputError:
                raise
            except (ValueError, KeyError, TypeError, AttributeError):
                raise InputError(f"{path / LIST} is damaged. Delete it and the old report's files.") from None

    def owns(self, name: str) -> bool:
        """Whether the file is there just as a report wrote it."""
        path = self.path / name
        return path.is_file() and _hash(path.read_bytes()) in self.written.get(name, ())

    def replace(self, files: Mapping[str, bytes]) -> None:
        """Write these files and remove the last report's others. Nothing changes if one would replace a user's."""
        hashes = {name: [_hash(content)] for name, content in files.items()}
        earlier = self.written
        self.written = {name: [*earlier.get(name, ()), *hashes.get(name, ())] for name in {**earlier, **hashes}}
        if foreign := [self.path / name for name in files if (self.path / name).exists() and not self.owns(name)]:
            others = f" (and {len(foreign) - 1} more)" if len(foreign) > 1 else ""
            raise InputError(
                f"{foreign[0]}{others} was edited, or was not written by `levtprobe report`, and the report would "
                "replace it. Rename or delete it."
            )
        self._list(self.written)  # This comes first, so that after a crash the files of both reports are listed.
        for name in earlier.keys() - files.keys():
            if self.owns(name):
                (self.path / name).unlink()
                hashed = re.compile(rf"{name.removesuffix('.tex')}-[0-9a-f]{{6}}\.tex")
                if successors := list(filter(hashed.fullmatch, files)):
                    log.warning("%s is gone. Its tables are now %s.", self.path / name, ", ".join(successors))
            elif (self.path / name).exists():
                log.warning("%s was edited, so it stays. It is not part of this report.", self.path / name)
        for name, content in files.items():
            with atomic_path(self.path / name) as scratch:
                scratch.write_bytes(content)
        self._list(hashes)

    def _list(self, hashes: Mapping[str, list[str]]) -> None:
        write_text(self.path / LIST, json.dumps({"format": FORMAT, "files": hashes}, sort_keys=True) + "\n")


@contextmanager
def holding(path: Path) -> Iterator[ReportFolder]:
    """Lock the folder, so that a second report waits. The unfinished files of a killed report are deleted."""
    path.mkdir(parents=True, exist_ok=True)
    with FileLock(path / ("results" if (path / "results").is_dir() else "") / ".report.lock"):
        for place in ("", "tables/", "figures/"):
            for leftover in (path / place).glob(".partial-????????-*"):
                name = place + leftover.name.split("-", 2)[2]
                if name == LIST or _OURS.fullmatch(name):
                    leftover.unlink()
        yield ReportFolder(path)
