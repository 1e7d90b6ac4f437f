"""Training a ReLU feed-forward block. Once its hidden values are mostly zero, five of its six products are sparse."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from levtprobe.kernels.arrays import as_array
from levtprobe.kernels.sparse import SparseRows, in_blocks, suits_sparse_rows

# The share of hidden values above zero, up to which the sparse products are the faster ones.
_MOST_ACTIVE = {torch.float32: 0.2, torch.bfloat16: 0.1}
_SAMPLED_ROWS = 32


def trains_sparsely(hidden: Tensor, down: Tensor) -> bool:
    """Whether the kernels take these hidden values and weights, and a sample of the values is mostly zero."""
    if hidden.dtype not in _MOST_ACTIVE or not suits_sparse_rows(down):
        return False
    some = hidden.detach()[:: max(1, len(hidden) // _SAMPLED_ROWS)]
    return int(some.count_nonzero()) <= _MOST_ACTIVE[hidden.dtype] * some.numel()


class SparseFeedForward(torch.autograd.Function):
    """`down(hidden)`, given `hidden = relu(up(x))` without its graph. The gradients cover `up` and `x` too."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, x: Tensor, up: Tensor, up_bias: Tensor, down: Tensor, bias: Tensor) -> Tensor:
        ctx.hidden, ctx.down = SparseRows.of(hidden), in_blocks(down.T)
        ctx.save_for_backward(x, up)
        return ctx.hidden.times(ctx.down, as_array(bias[None]), hidden.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor, Tensor, Tensor, Tensor]:
        x, up = ctx.saved_tensors
        by_hidden = ctx.hidden.sampled_from(grad, ctx.down)
        by_x = by_hidden.times(in_blocks(up), np.zeros((1, x.shape[1]), np.float32), x.dtype)
        by_up_bias = torch.from_numpy(np.bincount(by_hidden.places, by_hidden.values[0], len(up))).float()
        by_up, by_down = by_hidden.transposed_times(x, len(up)), ctx.hidden.transposed_times(grad, len(up)).T
        return None, by_x, by_up, by_up_bias, by_down, grad.sum(0, dtype=torch.float32)
