"""Attention that reads each sentence's rows where they lie, with no padding and no copies.

A sentence's queries are taken 16 at a time, one in each lane. The weights are then a (keys, 16) table, whose softmax
runs down the columns. A query's arithmetic does not depend on the other lanes, nor on the rest of the batch.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from levtprobe.compiling import compiled
from levtprobe.kernels.arrays import Array, as_array
from levtprobe.kernels.dropout import next_seed
from levtprobe.kernels.vectors import LANES, dropout_mask, exp, fma, load, load_repeated, maximum, repeated, store


def attend(queries: Tensor, keys_values: Tensor, spans: Array, heads: int, causal: bool, dropout: float) -> Tensor:
    """Each row of `spans` is a sentence's first query, number of queries, first key and number of keys.

    The sentences' queries follow each other from row 0. The rows after them get zeros.
    """
    settings = spans, heads, causal, float(dropout), next_seed() if dropout else 0
    if torch.is_grad_enabled() and (queries.requires_grad or keys_values.requires_grad):
        result: Tensor = _Attention.apply(queries, keys_values, settings)
        return result
    return _result(queries, keys_values, settings)


def _result(queries: Tensor, keys_values: Tensor, settings: tuple[Any, ...]) -> Tensor:
    result = queries.new_empty(queries.shape)
    _forward(as_array(queries), as_array(keys_values), as_array(result), *settings)
    return result


class _Attention(torch.autograd.Function):
    """The backward pass computes the weights again, which is cheaper than storing them."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys_values: Tensor, settings: tuple[Any, ...]) -> Tensor:
        ctx.save_for_backward(queries, keys_values)
        ctx.settings = settings
        return _result(queries, keys_values, settings)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        queries, keys_values = ctx.saved_tensors
        by_queries, by_keys_values = queries.new_empty(queries.shape), torch.zeros(keys_values.shape)
        results = as_array(by_queries), as_array(by_keys_values)
        _backward(as_array(queries), as_array(keys_values), as_array(grad), *results, *ctx.settings)
        return by_queries, by_keys_values, None


@compiled
def _forward(
    queries: Array, table: Array, result: Array, spans: Array, heads: int, causal: bool, dropout: float, seed: int
) -> None:
    dim = queries.shape[1]
    size = dim // heads
    turned, scratch = np.zeros((size, LANES), queries.dtype), np.empty((spans[:, 3].max(), LANES), np.float32)
    for first, count, first_key, keys in spans:
        for left in range(0, dim, size):
            for row in range(first, first + count, LANES):
                end = min(row + LANES, first + count)
                own = table[first_key : first_key + (end - first if causal else keys)]
                weights = scratch[: len(own)]
                _dots(own[:, left : left + size], queries[row:end, left : left + size], turned, weights)
                _softmax(weights, size**-0.5, row - first if causal else keys)
                if dropout:
                    _drop(weights, dropout, seed, (row * dim + left) * len(scratch))
                _product(weights.T, own[:, dim + left :], result[row:end, left : left + size], False)
    result[spans[:, 1].sum() :] = 0


@compiled
def _backward(
    queries: Array,
    table: Array,
    grad: Array,
    by_queries: Array,
    by_table: Array,
    spans: Array,
    heads: int,
    causal: bool,
    dropout: float,
    seed: int,
) -> None:
    dim = queries.shape[1]
    size = dim // heads
    turned, scratch = np.zeros((size, LANES), queries.dtype), np.empty((2, spans[:, 3].max(), LANES), np.float32)
    for first, count, first_key, keys in spans:
        for left in range(0, dim, size):
            for row in range(first, first + count, LANES):
                end, right = min(row + LANES, first + count), left + size
                seen = end - first if causal else keys
                own, by_own = table[first_key : first_key + seen], by_table[first_key : first_key + seen]
                weights, by_scores, place = scratch[0, :seen], scratch[1, :seen], (row * dim + left) * scratch.shape[1]
                _dots(own[:, left:right], queries[row:end, left:right], turned, weights)
                _softmax(weights, size**-0.5, row - first if causal else keys)
                _dots(own[:, dim + left : dim + right], grad[row:end, left:right], turned, by_scores)
                if dropout:
                    _drop(by_scores, dropout, seed, place)
                _softmax_backward(weights, by_scores, size**-0.5)
                if dropout:
                    _drop(weights, dropout, seed, place)
                _product(weights, grad[row:end, left:], by_own[:, dim + left : dim + right], True)
                _product(by_scores, queries[row:end, left:], by_own[:, left:right], True)
                _product(by_scores.T, own[:, left:], by_queries[row:end, left:right], False)
    by_queries[spans[:, 1].sum() :] = 0


@compiled
def _dots(keys: Array, queries: Array, turned: Array, result: Array) -> None:
    """result[key, query] is the dot product of the two. `turned` is room for the transposed queries."""
    for query in range(len(queries)):
        for column in range(queries.shape[1]):
            turned[column, query] = queries[query, column]
    _product(keys, turned, result, False)


@compiled
def _softmax(scores: Array, scale: float, position: int) -> None:
    """In place, down each column. Column n is the query at `position + n`, and sees no key after that position."""
    for key in range(position + 1, len(scores)):
        scores[key, : key - position] = -np.inf
    highest, total = repeated(-np.inf), repeated(0)
    for key in range(len(scores)):
        highest = maximum(highest, load(scores, key, 0))
    for key in range(len(scores)):
        weight = exp((load(scores, key, 0) - highest) * repeated(scale))
        store(scores, key, 0, weight)
        total = total + weight
    share = repeated(1) / total
    for key in range(len(scores)):
        store(scores, key, 0, load(scores, key, 0) * share)


@compiled
def _softmax_backward(weights: Array, grad: Array, scale: float) -> None:
    """Turn the gradient of the weights into that of the scores, in place."""
    mean = repeated(0)
    for key in range(len(weights)):
        mean = fma(load(weights, key, 0), load(grad, key, 0), mean)
    for key in range(len(weights)):
        store(grad, key, 0, (load(grad, key, 0) - mean) * load(weights, key, 0) * repeated(scale))


@compiled
def _drop(weights: Array, probability: float, seed: int, first: int) -> None:
    for key in range(len(weights)):
        store(weights, key, 0, load(weights, key, 0) * dropout_mask(seed, first + key * LANES, probability))


@compiled
def _product(a: Array, b: Array, result: Array, add: bool) -> None:
    """result = a @ b, or with `add`, result += a @ b. `result` and the length of `b` decide how much of each is read.

    Six rows are summed at a time, which fills AVX2's registers. Past the end, the last row is computed again.
    """
    last = len(result) - 1
    for r0 in range(0, len(result), 6):
        r1, r2, r3, r4, r5 = (
            min(r0 + 1, last),
            min(r0 + 2, last),
            min(r0 + 3, last),
            min(r0 + 4, last),
            min(r0 + 5, last),
        )
        for column in range(0, result.shape[1], LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = repeated(0)
            if add:
                s0, s1, s2 = load(result, r0, column), load(result, r1, column), load(result, r2, column)
                s3, s4, s5 = load(result, r3, column), load(result, r4, column), load(result, r5, column)
            for inner in range(len(b)):
                right = load(b, inner, column)
                s0 = fma(load_repeated(a, r0, inner), right, s0)
                s1 = fma(load_repeated(a, r1, inner), right, s1)
                s2 = fma(load_repeated(a, r2, inner), right, s2)
                s3 = fma(load_repeated(a, r3, inner), right, s3)
                s4 = fma(load_repeated(a, r4, inner), right, s4)
                s5 = fma(load_repeated(a, r5, inner), right, s5)
            store(result, r0, column, s0)
            store(result, r1, column, s1)
            store(result, r2, column, s2)
            store(result, r3, column, s3)
            store(result, r4, column, s4)
            store(result, r5, column, s5)
