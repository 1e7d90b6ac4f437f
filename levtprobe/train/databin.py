"""Sentences on disk, in fairseq's memory-mapped format: PREFIX.bin holds the ids and PREFIX.idx says where each is."""

import struct
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from levtprobe.errors import InputError
from levtprobe.text.ids import EOS, UNK

_HEADER = struct.Struct("<9sQBQ")  # Magic, version, id type, sentences. Then int32 sizes, then int64 byte offsets.
_MAGIC = b"MMIDIDX\x00\x00"
_ID_TYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2", 9: "<u4", 10: "<u8"}
_BLOCK = 2**22


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The runs `start, start + 1, ...` of the given sizes, end to end."""
    return np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())


@dataclass(frozen=True, eq=False)
class Sentences:
    """Sentence i is `ids[offsets[i] : offsets[i] + lengths[i]]`. The end marker that follows each is left out."""

    ids: np.ndarray
    offsets: np.ndarray
    lengths: np.ndarray

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> np.ndarray:
        start = self.offsets[index]
        return self.ids[start : start + self.lengths[index]].astype(np.int64)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.__getitem__, range(len(self)))

    @classmethod
    def of(cls, sentences: Iterable[Iterable[int]]) -> "Sentences":
        """Sentences held in memory."""
        ids, ends = array("i"), array("q", [0])
        for sentence in sentences:
            ids.extend(sentence)
            ids.append(EOS)
            ends.append(len(ids))
        return cls.packed(np.asarray(ids), np.diff(ends) - 1)

    @classmethod
    def packed(cls, ids: np.ndarray, lengths: np.ndarray) -> "Sentences":
        """`ids` holds the sentences one after another, each followed by its end marker."""
        return cls(ids, (lengths + 1).cumsum() - lengths - 1, lengths)

    def take(self, rows: np.ndarray) -> "Sentences":
        """These sentences, in memory. Row -1 gives an empty one."""
        lengths = np.where(rows < 0, 0, self.lengths[rows])
        starts = self.offsets[rows] + self.lengths[rows] - lengths
        return self.packed(self.ids[ranges(starts, lengths + 1)], lengths)

    @classmethod
    def open(cls, prefix: Path, vocabulary_size: int) -> "Sentences":
        index_path, data_path = Path(f"{prefix}.idx"), Path(f"{prefix}.bin")
        for path in (index_path, data_path):
            if not path.is_file():
                raise InputError(f"{path} is missing. Copy the whole data folder, or prepare it again.")
        index = index_path.read_bytes()
        if index.startswith(b"TNTIDX"):
            raise InputError(f"{index_path} is in an old format. Run fairseq-preprocess with --dataset-impl mmap.")
        damaged = InputError(f"{prefix}.bin and .idx are damaged or cut short. Copy or prepare the data again.")
        magic, version, kind, count = _HEADER.unpack_from(index.ljust(_HEADER.size))
        if (magic, version) != (_MAGIC, 1) or kind not in _ID_TYPES or len(index) != _HEADER.size + 12 * count:
            raise damaged
        if not count:
            return cls.of([])
        dtype = np.dtype(_ID_TYPES[kind])
        sizes = np.frombuffer(index, "<i4", count, _HEADER.size).astype(np.int64)
        offsets = sizes.cumsum() - sizes
        if sizes.min() < 1 or sizes.sum() * dtype.itemsize != data_path.stat().st_size:
            raise damaged
        ids = np.asarray(np.memmap(data_path, dtype, "r"))
        if (ids[offsets + sizes - 1] != EOS).any():
            raise damaged
        if ids.min() < 0 or ids.max() >= vocabulary_size:
            raise InputError(
                f"{data_path} holds id {ids.max()}, and its dictionary has {vocabulary_size} tokens. "
                "Restore the dictionary that the data was prepared with."
            )
        if sum(int((ids[start : start + _BLOCK] < UNK).sum()) for start in range(0, len(ids), _BLOCK)) != count:
            raise InputError(f"{data_path} has <s>, <pad> or </s> inside a sentence. Remove them from the text.")
        return cls(ids, offsets, sizes - 1)


class SentenceWriter:
    def __init__(self, handle: IO[bytes], dtype: str) -> None:
        self._handle, self._dtype = handle, dtype
        self.sizes = array("i")

    def add(self, sentences: Sentences) -> None:
        for start in range(0, len(sentences.ids), _BLOCK):
            self._handle.write(sentences.ids[start : start + _BLOCK].astype(self._dtype).tobytes())
        self.sizes.frombytes((sentences.lengths + 1).astype(np.intc).tobytes())

    def append(self, sentence: Sequence[int] | np.ndarray) -> None:
        self._handle.write(np.array([*sentence, EOS], self._dtype).tobytes())
        self.sizes.append(len(sentence) + 1)


@contextmanager
def writing(prefix: Path, vocabulary_size: int) -> Iterator[SentenceWriter]:
    """Stream sentences to PREFIX.bin, and write PREFIX.idx at the end."""
    kind = 8 if vocabulary_size <= 2**16 else 4
    with Path(f"{prefix}.bin").open("wb") as handle:
        writer = SentenceWriter(handle, _ID_TYPES[kind])
        yield writer
    sizes = np.asarray(writer.sizes, "<i4")
    offsets = (sizes.cumsum(dtype=np.int64) - sizes) * np.dtype(_ID_TYPES[kind]).itemsize
    with Path(f"{prefix}.idx").open("wb") as handle:
        handle.writelines((_HEADER.pack(_MAGIC, 1, kind, len(sizes)), sizes.data, offsets.astype("<i8").data))
