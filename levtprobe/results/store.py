"""The folder of stored results."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import msgspec

from levtprobe.errors import InputError
from levtprobe.files.settings import check_format
from levtprobe.files.writing import atomic_path, write_lines, write_text
from levtprobe.results import format_1, format_2
from levtprobe.results.definitions import drop_superseded
from levtprobe.results.measurements import Measurements
from levtprobe.results.result import Numbers, Result
from levtprobe.results.seeds import merge_seeds

FORMAT = 3


class _DamagedError(InputError):
    pass


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, FileNotFoundError, BadZipFile, zlib.error):
        raise _DamagedError(f"The stored result {path} is damaged. Run its probe again, or delete it.") from None


class Store:
    """FOLDER/results/PROBE-KEY.json, with the measurements (.npz) and any per-sentence details (.jsonl) beside it."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"--results {folder} is a file. Name a folder.")
        self.folder = folder

    def paths(self, probe: str | None = None) -> list[Path]:
        return sorted((self.folder / "results").glob(f"{_file_name(probe)}-*.json" if probe else "[!.]*.json"))

    def path(self, result: Result) -> Path:
        return self.folder / "results" / f"{_file_name(result.probe)}-{result.key}.json"

    def save(self, result: Result, measurements: Measurements, details: Iterable[Any] = ()) -> Result:
        """Store a result, and return it as it is read back."""
        path, lines = self.path(result), [json.dumps(row, ensure_ascii=False) for row in details]
        result = replace(result, details_bytes=sum(len(line.encode()) + 1 for line in lines))
        with atomic_path(path) as scratch:  # The JSON file appears last, because it makes the result visible.
            write_text(scratch, _as_json(result))
            if lines:
                write_lines(path.with_suffix(".jsonl"), lines)
            measurements.save(path.with_suffix(".npz"))
        return self._read(path)

    def relabel(self, result: Result) -> Result:
        """Update a stored result's label and order, and keep its numbers."""
        write_text(self.path(result), _as_json(result))
        return self._read(self.path(result))

    def earlier(self, result: Result) -> Result | None:
        """What is stored under the same key in any format, or else an earlier definition of the same label."""
        same_label = None
        for path in [self.path(result)] if self.path(result).exists() else self.paths(result.probe):
            with suppress(_DamagedError):
                if (stored := self._read(path)).key == result.key:
                    return stored
                if _get_column_key(stored) == _get_column_key(result) and result.system.series is None:
                    same_label = stored
        return same_label

    def find(self, wanted: Result) -> Result | None:
        """`wanted` with its stored numbers, if they are whole and the same code and libraries made them."""
        with suppress(_DamagedError):
            stored = self._read(self.path(wanted))
            if all(getattr(stored, name) == getattr(wanted, name) for name in ("versions", "probe_code", "notes")):
                stored.numbers()
                return replace(
                    wanted, cut=stored.cut, output_check=stored.output_check, details_bytes=stored.details_bytes
                )
        return None

    def load(self) -> list[Result]:
        """The current results, in the order of the systems, with seeds merged. A rerun hides an older format's."""
        by_key: dict[str, Result] = {}
        for path in self.paths():
            result = self._read(path)
            if result.key not in by_key or path == self.path(result):
                by_key[result.key] = result
        return merge_seeds(drop_superseded(sorted(by_key.values(), key=lambda result: result.order)))

    def _read(self, path: Path) -> Result:
        details_path = path.with_suffix(".jsonl")
        with _reading(path):
            table = json.loads(path.read_bytes())
            check_format(table, FORMAT, path)
            is_old = table["format"] == 1
            result = format_1.read_result(table) if is_old else msgspec.convert(table, Result)
            if table["format"] < FORMAT:
                result = format_2.upgrade_result(result, is_built_in=is_old or result.layout.place is not None)
            if result.details_bytes and details_path.stat().st_size != result.details_bytes:
                raise ValueError

        def numbers() -> Numbers:
            with _reading(path):
                return format_1.read_numbers(path) if is_old else Measurements.load(path.with_suffix(".npz"))

        def details() -> Iterator[Any]:
            with _reading(details_path), details_path.open("rb") as handle:
                yield from map(json.loads, handle)

        return replace(result, numbers=numbers, details=details if details_path.exists() else None)


def _get_column_key(result: Result) -> tuple[Any, ...]:
    return result.table, result.system.label, result.system.options, result.system.matches


def _as_json(result: Result) -> str:
    table = msgspec.to_builtins(replace(result, numbers=None, details=None))
    return json.dumps({"format": FORMAT} | table, ensure_ascii=False, allow_nan=False)


def _file_name(probe: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "-", probe)
