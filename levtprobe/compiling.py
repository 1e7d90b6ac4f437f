"""Compiling levtprobe's hot loops with numba, and caching the machine code on disk."""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from levtprobe.files.writing import atomic_path


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` at its first call. It releases the global interpreter lock while it runs."""
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No cache directory is writable, as in some containers. Each run then compiles.
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


class _KernelCache(FunctionCache):
    """numba's cache, with storage that cannot return stale code and whose failures only cost a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        prefix = Path(self.cache_path, f"{function.__module__}.{function.__name__}")
        self._cache_file = _CacheFiles(prefix, Path(function.__code__.co_filename).parent)

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, data)


class _CacheFiles:
    """One file for each signature and processor. numba's numbered files can clash between concurrent processes."""

    def __init__(self, prefix: Path, source_directory: Path) -> None:
        self.prefix = prefix
        self.source_hash = _hash_sources(source_directory)  # At import time, so that it describes the loaded code.

    def load(self, key: tuple[Any, ...]) -> Any:
        """Return the cached code, or None if its file is missing, damaged or from other sources."""
        with suppress(OSError):
            content = self._get_path(key).read_bytes()
            checksum, payload = content[:32], content[32:]
            if checksum == self._compute_checksum(payload):
                return pickle.loads(payload)
        return None

    def save(self, key: tuple[Any, ...], data: Any) -> None:
        payload = dumps(data)
        with atomic_path(self._get_path(key)) as temporary_path:
            temporary_path.write_bytes(self._compute_checksum(payload) + payload)

    def _get_path(self, key: tuple[Any, ...]) -> Path:
        signature, processor, _ = key
        name = hashlib.sha256(repr((signature, processor, sys.implementation.cache_tag)).encode()).hexdigest()[:16]
        return Path(f"{self.prefix}.{name}.nbc")

    def _compute_checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self.source_hash + payload).digest()


@cache
def _hash_sources(directory: Path) -> bytes:
    """Hash numba's version, this file and `directory`. A kernel may use code and constants from its directory only."""
    sources = (path.read_bytes() for path in (Path(__file__), *sorted(directory.glob("*.py"))))
    return hashlib.sha256(b"\0".join([numba.__version__.encode(), *sources])).digest()
