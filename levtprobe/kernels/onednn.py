"""Matrix products on oneDNN, the library inside torch. All private torch operators in levtprobe are here.

torch sends fp32 products to MKL, which leaves AVX-512 unused on AMD processors and repacks the weights at every call.
"""

import platform
from functools import cache

import torch
from torch import Tensor

_TYPICAL_ROWS = 1024  # oneDNN chooses the weights' layout for a number of rows. Any other number works too.
ZERO_POINT = 128  # The byte that stands for 0 in the input of `int8_product`.


@cache
def is_available(dtype: torch.dtype = torch.float32) -> bool:
    """Whether oneDNN multiplies this type here. On Arm processors the products are left to torch."""
    if not torch.backends.mkldnn.is_available() or platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    return _has_private_operators() and (
        dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


@cache
def _has_private_operators() -> bool:
    """Call each private operator once. A later torch may drop or change them, and `F.linear` then does the work."""
    ones = torch.ones(16, 16, dtype=torch.float32, device="cpu")
    try:
        torch.ops.mkldnn._is_mkldnn_bf16_supported()
        torch.cpu._is_avx512_bf16_supported()
        int8_input = torch.full_like(ones, ZERO_POINT + 1, dtype=torch.uint8)
        results = (
            product(ones, pack(ones)),
            weight_gradients(ones, ones, ones)[0],
            int8_product(int8_input, pack(ones.to(torch.int8)), ones[0], torch.zeros_like(ones[0], dtype=torch.int64)),
        )
    except (AttributeError, RuntimeError, TypeError):
        return False
    return all((result == 16).all() for result in results)


def takes(x: Tensor) -> bool:
    return x.device.type == "cpu" and is_available(x.dtype)


def has_bf16_instructions() -> bool:
    """Without them, oneDNN imitates bf16 with fp32, which is slower than fp32 itself."""
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and is_available(torch.bfloat16) and bool(torch.cpu._is_avx512_bf16_supported())


def pack(weight: Tensor) -> Tensor:
    """(outputs, inputs) weights in the layout that `product` or `int8_product` reads fastest."""
    if weight.dtype == torch.int8:
        return torch.ops.onednn.qlinear_prepack(weight, [_TYPICAL_ROWS, weight.shape[1]])
    return torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    """`F.linear`, with packed or plain weights."""
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "relu" if relu else "none", [], "")


def weight_gradients(grad: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of `product`'s weight and bias: `grad.T @ x` and `grad.sum(0)`."""
    return torch.mkldnn_linear_backward_weights(grad.to_mkldnn(), x.to_mkldnn(), weight.float(), True)


class PackedProduct:
    """`product` with weights that are packed once."""

    def __init__(self, weight: Tensor, bias: Tensor | None, relu: bool) -> None:
        self.weight, self.bias, self.relu = pack(weight), None if bias is None else bias.detach(), relu

    def __call__(self, x: Tensor) -> Tensor:
        return product(x, self.weight, self.bias, self.relu)


def int8_product(x: Tensor, weight: Tensor, scales: Tensor, zeros: Tensor) -> Tensor:
    """`(x - ZERO_POINT) @ weight.T * scales` in fp32, for uint8 rows and packed weights.

    `zeros` is as long as `scales`. The rows are unsigned because, with AVX-512, signed ones take a path that is
    hundreds of times slower.
    """
    return torch.ops.onednn.qlinear_pointwise.default(
        x, 1.0, ZERO_POINT, weight, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )
