"""A linear layer that runs on the fastest product that the device has, and can be frozen into that product's layout."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from levtprobe.kernels import onednn
from levtprobe.kernels.int8 import Int8Product
from levtprobe.kernels.sparse import SparseProduct, suits_sparse_rows


class _Trainable(torch.autograd.Function):
    """`F.linear` on (rows, inputs) and an optional ReLU, with all three products on oneDNN."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
        weight, bias = weight.to(x.dtype), None if bias is None else bias.to(x.dtype)
        result = onednn.product(x, weight, bias, relu)
        ctx.save_for_backward(x, weight, result if relu else None)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor | None, None]:
        x, weight, result = ctx.saved_tensors
        grad = grad.contiguous() if result is None else torch.ops.aten.threshold_backward(grad, result, 0)
        by_weight, by_bias = onednn.weight_gradients(grad, x, weight)
        return onednn.product(grad, weight.t()), by_weight, by_bias if ctx.needs_input_grad[2] else None, None


class Linear(nn.Module):
    """With `relu`, a ReLU follows the product. `sparse` says that one comes before it, so most inputs are zero."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True, relu: bool = False, sparse: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))
        self.bias = nn.Parameter(torch.empty(outputs)) if bias else None
        self.relu, self.sparse = relu, sparse

    def frozen(self, int8: bool = False) -> Callable[[Tensor], Tensor]:
        """The same function for inference only, with the weights in a faster layout if the device has one."""
        weight, bias = self.weight.detach(), self.bias
        if self.sparse and bias is not None and suits_sparse_rows(weight):
            return SparseProduct(weight, bias)
        if int8 and Int8Product.takes(weight):
            return Int8Product(weight, bias, self.relu)
        return onednn.PackedProduct(weight, bias, self.relu) if onednn.takes(weight) else self.forward

    def forward(self, x: Tensor) -> Tensor:
        if x.device.type == "cpu" and torch.is_autocast_enabled("cpu"):
            x = x.to(torch.get_autocast_dtype("cpu"))
        if onednn.takes(x):
            return _Trainable.apply(x, self.weight, self.bias, self.relu)
        x = F.linear(x, self.weight, self.bias)
        return F.relu(x, inplace=True) if self.relu else x
