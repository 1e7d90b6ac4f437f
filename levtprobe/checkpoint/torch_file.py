"""Files written by `torch.save`, zipped or of the old kind. A tensor's bytes are read only when it is asked for."""

import io
import lzma
import math
import mmap
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

import torch
from torch import Tensor

from levtprobe import limits
from levtprobe.checkpoint.pickles import Opaque, read_pickle
from levtprobe.errors import InputError

_OLD_MAGIC = 0x1950A86A20F9469CFC6C.to_bytes(10, "little")
_DTYPES = {
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "DoubleStorage": torch.float64,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, EOFError, OverflowError, RuntimeError, OSError)
_ADVICE = "Copy or download it again."


def check_weights_file(path: Path) -> bytes:
    """Refuse a file that is missing, empty, too large or only a pointer. Return its first bytes."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    size = path.stat().st_size
    if size > limits.CHECKPOINT_BYTES:
        raise InputError(f"{path} has {size:,} bytes, and the limit for a checkpoint is {limits.CHECKPOINT_BYTES:,}.")
    if not size:
        raise InputError(f"{path} is empty. {_ADVICE}")
    with path.open("rb") as handle:
        head = handle.read(64)
    if b"version https://git-lfs" in head:
        raise InputError(f"{path} is a Git LFS pointer, not the model itself. Fetch it with `git lfs pull`.")
    return head


@contextmanager
def open_torch_file(path: Path) -> Iterator["TorchFile"]:
    head = check_weights_file(path)
    if head.startswith((b"\x1f\x8b", b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd")):
        raise InputError(f"{path} is a compressed archive. Unpack it, and name the .pt file.")
    if path.suffix == ".safetensors" or path.name == "config.json":
        raise InputError(f"{path} is one part of a model. Name the folder that holds it.")
    if not head.startswith(b"PK") and _OLD_MAGIC not in head:
        raise InputError(f"{path} is not a checkpoint: torch did not write it. Name a fairseq .pt file.")
    with ExitStack() as opened:
        handle = opened.enter_context(path.open("rb"))
        with _damage_named(path):
            if head.startswith(b"PK"):
                file = TorchFile(path, opened.enter_context(zipfile.ZipFile(handle)))
            else:
                file = TorchFile(path, opened.enter_context(mmap.mmap(handle.fileno(), 0, access=mmap.ACCESS_READ)))
        yield file


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        if "allocate memory" in str(error):
            raise
        detail = "its end is missing" if "not a zip file" in str(error) else str(error)[:100]
        raise InputError(f"{path} is truncated or damaged ({detail}). {_ADVICE}") from None


class TorchFile:
    """`contents` is what was saved, with an `Opaque` for each tensor and each other object."""

    def __init__(self, path: Path, source: zipfile.ZipFile | mmap.mmap) -> None:
        self.path, self._source = path, source
        self._storages: dict[str, Tensor] = {}
        self._spans: dict[str, slice] = {}
        self._elements = 0
        self.contents = self._read_zip(source) if isinstance(source, zipfile.ZipFile) else self._read_old(source)

    def _read_zip(self, archive: zipfile.ZipFile) -> Any:
        index = next((entry for entry in archive.infolist() if entry.filename.endswith("/data.pkl")), None)
        if index is None:
            raise InputError(f"{self.path} is a zip archive, not a checkpoint. Unpack it, and name the .pt file.")
        unpacked = sum(entry.file_size for entry in archive.infolist())
        if unpacked > min(limits.CHECKPOINT_BYTES, 100 * self.path.stat().st_size):
            raise InputError(f"{self.path} unpacks to {unpacked:,} bytes, far more than a checkpoint of its size.")
        self._folder = index.filename.removesuffix("data.pkl")
        if (order := self._folder + "byteorder") in archive.namelist() and archive.read(order) != b"little":
            raise InputError(f"{self.path} was saved on a big-endian machine, which levtprobe does not support.")
        return read_pickle(io.BytesIO(archive.read(index)))[0]

    def _read_old(self, data: mmap.mmap) -> Any:
        """This format holds three header pickles, the contents, the storages' keys, and each storage after its size."""
        *_, (contents, storages), (keys, _) = (read_pickle(cast(IO[bytes], data)) for _ in range(5))
        dtypes = {_key(storage[2]): _dtype(storage) for storage in storages if storage[0] == "storage"}
        end = data.tell()
        for key in map(_key, keys):
            start = end + 8
            end = start + int.from_bytes(data[end:start], "little") * dtypes[key].itemsize
            self._spans[key] = slice(start, end)
        if end > len(data):
            raise ValueError("its end is missing")
        return contents

    def tensor(self, value: Any) -> Tensor | None:
        """The tensor that a value of `contents` stands for, or None if it is something else."""
        with _damage_named(self.path):
            if isinstance(value, Opaque) and value.name.startswith("torch._utils._rebuild_parameter"):
                value = value.arguments[0]
            if not isinstance(value, Opaque) or value.name.removesuffix("_v2") != "torch._utils._rebuild_tensor":
                return None
            storage, offset, shape, strides = value.arguments[:4]
            if len(shape) > 8 or not all(type(number) is int for number in (offset, *shape, *strides)):
                raise ValueError("a tensor has no valid shape")
            if len(storage) > 5 and storage[5] is not None:  # The old kind can store a view of a storage.
                offset += storage[5][1]
            flat = self._storage(storage)
            self._elements += math.prod(shape)
            if math.prod(shape) > len(flat) or self._elements > 100 * self.path.stat().st_size:
                raise ValueError("its tensors are larger than their data")
            return flat.as_strided(shape, strides, offset)

    def _storage(self, storage: Any) -> Tensor:
        key, dtype = _key(storage[2]), _dtype(storage)
        if key not in self._storages:
            if isinstance(self._source, zipfile.ZipFile):
                data = self._source.read(f"{self._folder}data/{key}")
            else:
                data = self._source[self._spans[key]]
            self._storages[key] = torch.frombuffer(bytearray(data), dtype=dtype) if data else torch.empty(0)
        return self._storages[key]


def _key(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("a tensor's data has no name")
    return value


def _dtype(storage: Any) -> torch.dtype:
    return _DTYPES[storage[1].name.rpartition(".")[2]]
