"""Dropout whose mask is never stored, and whose random numbers belong to the thread that runs a batch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from levtprobe.compiling import compiled
from levtprobe.kernels.arrays import Array, as_array, kernels_take
from levtprobe.kernels.vectors import LANES, dropout_mask, fma, load, repeated, store

_thread = threading.local()


@contextmanager
def seeded_dropout(seed: int) -> Iterator[None]:
    """Inside this context, this thread's dropout kernels do not draw from torch's generator, which threads share."""
    _thread.generator = torch.Generator().manual_seed(seed)
    try:
        yield
    finally:
        _thread.generator = None


def next_seed() -> int:
    return int(torch.randint(2**31, (), generator=getattr(_thread, "generator", None)))


def dropout(x: Tensor, probability: float, plus: Tensor | None = None) -> Tensor:
    """`plus + dropout(x)` for (rows, dim)."""
    if probability and kernels_take(x, x.shape[1]):
        result: Tensor = _Dropout.apply(x, probability, plus, next_seed())
        return result
    x = F.dropout(x, probability)
    return x if plus is None else plus + x


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, probability: float, plus: Tensor | None, seed: int) -> Tensor:
        ctx.probability, ctx.seed, ctx.dtype = probability, seed, x.dtype
        result = torch.empty(x.shape, dtype=x.dtype if plus is None else torch.result_type(x, plus))
        _dropout(as_array(x), None if plus is None else as_array(plus), as_array(result), probability, seed)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor | None, None]:
        result = torch.empty(grad.shape, dtype=ctx.dtype)
        _dropout(as_array(grad), None, as_array(result), ctx.probability, ctx.seed)
        return result, None, grad if ctx.needs_input_grad[2] else None, None


@compiled
def _dropout(x: Array, plus: Array | None, result: Array, probability: float, seed: int) -> None:
    rows, dim = x.shape
    for row in range(rows):
        for column in range(0, dim, LANES):
            mask = dropout_mask(seed, row * dim + column, probability)
            other = repeated(0) if plus is None else load(plus, row, column)
            store(result, row, column, fma(load(x, row, column), mask, other))
