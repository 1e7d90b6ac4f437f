"""Matrix products that skip zeros. After a ReLU, 90% to 98% of the values in the bundled models are zero.

Weights are cut into blocks of 64 columns, (blocks, inputs, 64), so that one block stays in the cache for many rows.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from levtprobe.compiling import compiled
from levtprobe.kernels.arrays import Array, as_array, kernels_take
from levtprobe.kernels.vectors import (
    LANES,
    above,
    bit_count,
    fma,
    lane_sum,
    load,
    load_repeated,
    lowest_bit,
    repeated,
    store,
)

_COLUMNS = 4 * LANES
_ROWS = 256  # The rows that use one block before the next block is read.


class SparseRows(NamedTuple):
    """The values of a matrix that are not zero, row by row. Row n has the entries from edges[n] to edges[n + 1]."""

    edges: Array
    places: Array  # Each entry's column.
    values: Array  # (1, entries)

    @classmethod
    def of(cls, x: Tensor) -> "SparseRows":
        """For a matrix with no negative value."""
        return cls(*_positive_entries(as_array(x)))

    def times(self, blocks: Array, bias: Array, dtype: torch.dtype) -> Tensor:
        """`self @ weights + bias`, for (inputs, outputs) weights in blocks and a (1, outputs) bias."""
        result = torch.empty(len(self.edges) - 1, bias.shape[1], dtype=dtype)
        _times(*self, blocks, bias, as_array(result))
        return result

    def transposed_times(self, other: Tensor, inputs: int) -> Tensor:
        """`self.T @ other` in fp32, where this matrix has `inputs` columns."""
        blocks = torch.zeros(other.shape[1] // _COLUMNS, inputs, _COLUMNS)
        _transposed_times(*self, as_array(other), as_array(blocks))
        return blocks.transpose(0, 1).flatten(1)

    def sampled_from(self, other: Tensor, blocks: Array) -> "SparseRows":
        """`other @ weights.T`, computed only where this matrix has an entry."""
        return self._replace(values=_sampled(self.edges, self.places, as_array(other), blocks))


def in_blocks(weights: Tensor) -> Array:
    return as_array(weights.unflatten(1, (-1, _COLUMNS)).transpose(0, 1))


def suits_sparse_rows(weight: Tensor) -> bool:
    return kernels_take(weight, weight.shape[1]) and all(size % _COLUMNS == 0 for size in weight.shape)


class SparseProduct:
    """`x @ weight.T + bias`, for an `x` with no negative value."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.blocks, self.bias = in_blocks(weight.T), as_array(bias[None])

    def __call__(self, x: Tensor) -> Tensor:
        return SparseRows.of(x).times(self.blocks, self.bias, x.dtype)


@compiled
def _positive_entries(x: Array) -> tuple[Array, Array, Array]:
    """NaN counts as an entry, so that it spreads as in a dense product."""
    masks, edges = np.zeros((len(x), x.shape[1] // _COLUMNS), np.int64), np.zeros(len(x) + 1, np.int64)
    for row in range(len(x)):
        found = 0
        for block in range(masks.shape[1]):
            for offset in range(0, _COLUMNS, LANES):
                masks[row, block] |= above(load(x, row, block * _COLUMNS + offset), repeated(0)) << offset
            found += bit_count(masks[row, block])
        edges[row + 1] = edges[row] + found
    places, values, found = np.empty(edges[-1], np.uint32), np.empty((1, edges[-1]), x.dtype), 0
    for row in range(len(x)):
        for block in range(masks.shape[1]):
            bits = masks[row, block]
            while bits:
                places[found] = place = block * _COLUMNS + lowest_bit(bits)
                values[0, found] = x[row, place]
                bits, found = bits & (bits - 1), found + 1
    return edges, places, values


@compiled
def _times(edges: Array, places: Array, values: Array, blocks: Array, bias: Array, result: Array) -> None:
    for first in range(0, len(result), _ROWS):
        for block, weights in enumerate(blocks):
            c0, c1, c2, c3 = _starts(block)
            for row in range(first, min(first + _ROWS, len(result))):
                s0, s1, s2, s3 = load(bias, 0, c0), load(bias, 0, c1), load(bias, 0, c2), load(bias, 0, c3)
                for entry in range(edges[row], edges[row + 1]):
                    value, place = load_repeated(values, 0, entry), places[np.uint64(entry)]
                    s0 = fma(value, load(weights, place, 0), s0)
                    s1 = fma(value, load(weights, place, LANES), s1)
                    s2 = fma(value, load(weights, place, 2 * LANES), s2)
                    s3 = fma(value, load(weights, place, 3 * LANES), s3)
                store(result, row, c0, s0)
                store(result, row, c1, s1)
                store(result, row, c2, s2)
                store(result, row, c3, s3)


@compiled
def _transposed_times(edges: Array, places: Array, values: Array, other: Array, blocks: Array) -> None:
    for block, sums in enumerate(blocks):
        c0, c1, c2, c3 = _starts(block)
        for row in range(len(other)):
            x0, x1, x2, x3 = load(other, row, c0), load(other, row, c1), load(other, row, c2), load(other, row, c3)
            for entry in range(edges[row], edges[row + 1]):
                value, place = load_repeated(values, 0, entry), places[np.uint64(entry)]
                for column, x in ((0, x0), (LANES, x1), (2 * LANES, x2), (3 * LANES, x3)):
                    store(sums, place, column, fma(value, x, load(sums, place, column)))


@compiled
def _sampled(edges: Array, places: Array, other: Array, blocks: Array) -> Array:
    values = np.zeros((1, len(places)), np.float32)
    for block, weights in enumerate(blocks):
        c0, c1, c2, c3 = _starts(block)
        for row in range(len(other)):
            x0, x1, x2, x3 = load(other, row, c0), load(other, row, c1), load(other, row, c2), load(other, row, c3)
            for entry in range(edges[row], edges[row + 1]):
                place = places[np.uint64(entry)]
                left = fma(x0, load(weights, place, 0), x1 * load(weights, place, LANES))
                right = fma(x2, load(weights, place, 2 * LANES), x3 * load(weights, place, 3 * LANES))
                values[0, np.uint64(entry)] += lane_sum(left + right)
    return values


@compiled
def _starts(block: int) -> tuple[int, int, int, int]:
    """The first columns of a block's four vectors."""
    first = block * _COLUMNS
    return first, first + LANES, first + 2 * LANES, first + 3 * LANES
