"""Attention among packed sentences. A sentence's result is the same whatever else is in the batch."""

from contextlib import nullcontext
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from levtprobe.kernels.arrays import kernels_take
from levtprobe.kernels.attention import attend
from levtprobe.model.packing import Index, Spans, row_tensor, to_device

# cuDNN's kernel is left out, because it makes a new plan for each shape and the shapes change with every batch.
_GPU_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_SMALLEST_BLOCK = 16


class Pattern:
    """Attention from each span of queries to its span of keys. The spans of queries follow each other from row 0."""

    def __init__(self, queries: Spans, keys: Spans, device: torch.device, causal: bool = False) -> None:
        self.queries, self.keys, self.device, self.causal = queries, keys, device, causal
        self.spans = np.array([queries.starts, queries.lengths, keys.starts, keys.lengths]).T.copy()

    def __call__(self, queries: Tensor, keys_values: Tensor, heads: int, dropout: float) -> Tensor:
        """queries: (rows, dim); keys_values: (key rows, 2 x dim); the result: (rows, dim)."""
        if kernels_take(queries, queries.shape[1] // heads):
            return attend(queries, keys_values, self.spans, heads, self.causal, dropout)
        return self._blocks(queries, keys_values, heads, dropout)

    @cached_property
    def _blocks(self) -> "PaddedBlocks":
        return PaddedBlocks(self.queries, self.keys, self.device, self.causal)


class PaddedBlocks:
    """A `Pattern` by torch's attention, which a GPU uses. Sentences that are padded to one shape make a block.

    Each length is padded to a power of two. Finer steps would save memory, but a GPU is fastest with few blocks.
    """

    def __init__(self, queries: Spans, keys: Spans, device: torch.device, causal: bool) -> None:
        heights, widths = _padded(queries.lengths), _padded(keys.lengths)
        shapes = heights << 32 | widths
        order = shapes.argsort(kind="stable")
        heights, widths = heights[order], widths[order]
        query_rows, _ = _pad(queries.take(order), heights)
        key_rows, real_keys = _pad(keys.take(order), widths)
        starts = np.empty_like(order)
        starts[order] = heights.cumsum() - heights

        self.causal = causal
        self.query_rows, self.key_rows = to_device(query_rows, device), to_device(key_rows, device)
        self.result_rows = row_tensor(Spans(starts, queries.lengths).rows(), device)
        edges = [0, *(np.flatnonzero(np.diff(shapes[order])) + 1).tolist(), len(order)]
        self.blocks = [(end - start, int(heights[start]), int(widths[start])) for start, end in pairwise(edges)]
        self.query_sizes = [count * height for count, height, _ in self.blocks]
        self.key_sizes = [count * width for count, _, width in self.blocks]
        mask = to_device(real_keys, device).split_with_sizes(self.key_sizes)
        self.masks = [part.view(count, 1, 1, width) for part, (count, _, width) in zip(mask, self.blocks, strict=True)]

    def __call__(self, queries: Tensor, keys_values: Tensor, heads: int, dropout: float) -> Tensor:
        query_blocks = queries.index_select(0, self.query_rows).split_with_sizes(self.query_sizes)
        key_blocks = keys_values.index_select(0, self.key_rows).split_with_sizes(self.key_sizes)
        results = []
        for (count, height, width), q, kv, mask in zip(self.blocks, query_blocks, key_blocks, self.masks, strict=True):
            # A causal query never reaches the padding, which comes after it.
            q, kv = q.view(count, height, -1), kv.view(count, width, -1)
            results.append(attend_block(q, kv, heads, None if self.causal else mask, dropout, self.causal))
        return (results[0] if len(results) == 1 else torch.cat(results)).index_select(0, self.result_rows)


def attend_block(
    queries: Tensor,
    keys_values: Tensor,
    heads: int,
    mask: Tensor | None = None,
    dropout: float = 0.0,
    causal: bool = False,
) -> Tensor:
    """From (sentences, queries, dim) and (sentences, keys, 2 x dim) to (sentences x queries, dim)."""
    k, v = keys_values.unflatten(2, (2, heads, -1)).permute(2, 0, 3, 1, 4).unbind()
    q = queries.unflatten(2, (heads, -1)).transpose(1, 2)
    with sdpa_kernel(_GPU_ATTENTION) if queries.is_cuda else nullcontext():
        result = F.scaled_dot_product_attention(q, k, v, mask, dropout, causal)
    return result.transpose(1, 2).reshape(-1, queries.shape[2])


def _padded(lengths: Index) -> Index:
    return 2 ** np.frexp(lengths.clip(min=_SMALLEST_BLOCK) - 1)[1].astype(np.int64)


def _pad(spans: Spans, sizes: Index) -> tuple[Index, NDArray[np.bool_]]:
    """Row numbers that stretch each span to its size by repeating its first row, and which of them are real."""
    places = Spans.of(sizes).positions()
    real = places < spans.lengths.repeat(sizes)
    return spans.starts.repeat(sizes) + places * real, real
