"""Cross-entropy with one table of the vocabulary's size, where torch's keeps several."""

from typing import Any

import torch
from torch import Tensor


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
        scores = logits[: len(labels)].log_softmax(1, dtype=torch.float32)
        loss = (smoothing - 1) * scores.gather(1, labels[:, None]).sum() - smoothing * scores.mean(1).sum()
        probabilities = scores.exp_()
        ctx.save_for_backward(probabilities, labels)
        ctx.mark_non_differentiable(probabilities)
        ctx.set_materialize_grads(False)
        ctx.smoothing, ctx.shape, ctx.dtype = smoothing, logits.shape, logits.dtype
        return loss, probabilities

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: None) -> tuple[Tensor, None, None]:
        grad, labels = ctx.saved_tensors
        grad.sub_(ctx.smoothing / ctx.shape[1])
        grad.scatter_add_(1, labels[:, None], grad.new_full((len(labels), 1), ctx.smoothing - 1))
        result = grad.new_empty(ctx.shape, dtype=ctx.dtype)
        result[: len(labels)], result[len(labels) :] = grad.mul_(scale), 0
        return result, None, None


def cross_entropy(logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> tuple[Tensor, Tensor]:
    """The smoothed loss summed over the first `len(labels)` rows of (rows, classes), and those rows' softmax.

    One fp32 table serves as the softmax and as the gradient, so the backward pass overwrites it.
    """
    return _CrossEntropy.apply(logits, labels, smoothing)
