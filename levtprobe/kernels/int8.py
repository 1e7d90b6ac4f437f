"""Matrix products in 8-bit integers. Each row has a scale of its own, so its result does not depend on the batch."""

import numpy as np
import torch
from torch import Tensor

from levtprobe.compiling import compiled
from levtprobe.kernels import onednn
from levtprobe.kernels.arrays import Array, as_array, kernels_take
from levtprobe.kernels.onednn import ZERO_POINT
from levtprobe.kernels.vectors import LANES, fma, lane_max, load, maximum, repeated, store

# AVX2 adds two products in 16 bits, and 2 x 255 x 63 is the most that fits. Other processors get the same weights.
_LARGEST_WEIGHT = 63
_LARGEST_INPUT = 127


def rounded_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers, and the scale for each output that turns them back into about `weight`."""
    scales = weight.abs().amax(1).clamp_(min=1e-30) / _LARGEST_WEIGHT
    return (weight / scales[:, None]).round_(), scales


class Int8Product:
    """About `x @ weight.T + bias`, from fp32 rows to fp32 rows."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> None:
        self.lowest = 0.0 if relu else -np.inf
        whole, self.scales = rounded_weights(weight)
        self.weight, self.zeros = onednn.pack(whole.to(torch.int8)), torch.zeros(len(weight), dtype=torch.int64)
        self.bias = as_array((torch.zeros(len(weight)) if bias is None else bias)[None])

    @staticmethod
    def takes(weight: Tensor) -> bool:
        return weight.dtype == torch.float32 and kernels_take(weight, weight.shape[1]) and onednn.takes(weight)

    def unscaled(self, x: Tensor) -> tuple[Tensor, Array]:
        """The product without the bias, and the step by which each of its rows must still be multiplied.

        Each value of `x` is rounded to the nearest multiple of its row's step.
        """
        whole, steps = _rounded_rows(as_array(x))
        return onednn.int8_product(torch.from_numpy(whole), self.weight, self.scales, self.zeros), steps

    def __call__(self, x: Tensor) -> Tensor:
        result, steps = self.unscaled(x)
        _rescale(as_array(result), steps, self.bias, self.lowest)
        return result


@compiled
def _rounded_rows(x: Array) -> tuple[Array, Array]:
    whole, steps = np.empty(x.shape, np.uint8), np.empty(len(x), np.float32)
    for row in range(len(x)):
        largest = repeated(1e-30)
        for column in range(0, x.shape[1], LANES):
            values = load(x, row, column)
            largest = maximum(largest, maximum(values, repeated(0) - values))
        steps[row] = lane_max(largest) / _LARGEST_INPUT
        inverse = repeated(1 / steps[row])
        for column in range(0, x.shape[1], LANES):
            store(whole, row, column, fma(load(x, row, column), inverse, repeated(ZERO_POINT)))
    return whole, steps


@compiled
def _rescale(result: Array, steps: Array, bias: Array, lowest: float) -> None:
    floor = np.float32(lowest)
    for row in range(len(result)):
        step = steps[row]
        for column in range(result.shape[1]):
            value = result[row, column] * step + bias[0, column]
            result[row, column] = floor if value < floor else value
