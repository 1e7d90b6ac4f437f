"""Sentences laid end to end, so that matrix products see no padding."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from levtprobe.text.ids import PAD, Ids

Index = NDArray[np.int64]


def batches[T](items: Iterable[T], sizes: Iterable[int], limit: int) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to `limit` at most. An item over the limit is a run of its own."""
    batch: list[T] = []
    total = 0
    for item, size in zip(items, sizes, strict=True):
        if batch and total + size > limit:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch


def padded_size(rows: int) -> int:
    """Round up to one of a few sizes, because oneDNN compiles a kernel for each shape that it meets."""
    step = 8 if rows <= 64 else 32 if rows <= 256 else max(128, 2 ** (rows.bit_length() - 5))
    return max(1, -(-rows // step)) * step


def to_device(values: NDArray[np.generic], device: torch.device) -> Tensor:
    """The array as a tensor. A copy to a GPU does not wait for the work that is queued there."""
    tensor = torch.from_numpy(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def row_tensor(values: Index, device: torch.device, filler: int = 0) -> Tensor:
    """One value for each row, and `filler` for the rows that `padded_size` adds."""
    rows = np.full(padded_size(len(values)), filler, np.int64)
    rows[: len(values)] = values
    return to_device(rows, device)


@dataclass(frozen=True)
class Spans:
    """Where each sentence's rows are."""

    starts: Index
    lengths: Index

    @classmethod
    def of(cls, lengths: Index) -> "Spans":
        return cls(lengths.cumsum() - lengths, lengths)

    def take(self, sentences: Index | None) -> "Spans":
        return self if sentences is None else Spans(self.starts[sentences], self.lengths[sentences])

    def count(self, rows: Index) -> Index:
        """How many of the ascending `rows` each sentence holds."""
        return rows.searchsorted(self.starts + self.lengths) - rows.searchsorted(self.starts)

    def sum_rows(self, values: NDArray[np.int64 | np.bool_]) -> Index:
        """Return the sum of `values`, which is (rows,), over each sentence's rows."""
        totals = np.concatenate([[0], values.cumsum()])
        return totals[self.starts + self.lengths] - totals[self.starts]

    def slices(self) -> list[slice]:
        return list(map(slice, self.starts.tolist(), (self.starts + self.lengths).tolist()))

    def rows(self) -> Index:
        offsets = self.starts - (self.lengths.cumsum() - self.lengths)
        return offsets.repeat(self.lengths) + np.arange(self.lengths.sum())

    def positions(self) -> Index:
        """Each row's place in its sentence."""
        return np.arange(self.lengths.sum()) - (self.lengths.cumsum() - self.lengths).repeat(self.lengths)


@dataclass(frozen=True)
class Packed(Sequence[Ids]):
    """Sentences whose token ids are stored end to end, with or without markers."""

    tokens: Index
    spans: Spans

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]], first: int | None, last: int | None) -> "Packed":
        """Pack sentences, with the markers `first` and `last` around each."""
        if not isinstance(sentences, Packed):
            lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
            sentences = cls(np.fromiter(chain.from_iterable(sentences), np.int64, lengths.sum()), Spans.of(lengths))
        prefix_length = int(first is not None)
        spans = Spans.of(sentences.spans.lengths + prefix_length + (last is not None))
        tokens = np.full(spans.lengths.sum(), PAD if last is None else last, np.int64)
        if first is not None:
            tokens[spans.starts] = first
        tokens[Spans(spans.starts + prefix_length, sentences.spans.lengths).rows()] = sentences.tokens
        return cls(tokens, spans)

    def __len__(self) -> int:
        return len(self.spans.lengths)

    def __getitem__(self, index: int) -> Ids:  # type: ignore[override]
        return self.select_sentences(np.array([index]))[0]

    def select_sentences(self, indices: Index) -> list[Ids]:
        spans = self.spans.take(indices)
        tokens = tuple(self.tokens[spans.rows()].tolist())
        return list(map(tokens.__getitem__, Spans.of(spans.lengths).slices()))

    def tensors(self, device: torch.device) -> tuple[Tensor, Tensor]:
        return row_tensor(self.tokens, device, PAD), row_tensor(self.spans.positions(), device)

    def gap_rows(self) -> Index:
        """The row on the left of each gap: all but each sentence's last."""
        return Spans(self.spans.starts, self.spans.lengths - 1).rows()
