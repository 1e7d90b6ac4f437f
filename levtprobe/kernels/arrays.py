"""What the kernels share: which tensors they take, and how they read them."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from levtprobe.compiling import compiled
from levtprobe.kernels.vectors import LANES, lane_max, load, maximum, repeated

Array = NDArray[Any]


def kernels_take(x: Tensor, width: int) -> bool:
    """Whether the kernels can work on runs of `width` numbers in this tensor. Otherwise torch's operators do."""
    return x.device.type == "cpu" and x.dtype in (torch.float32, torch.bfloat16) and width % LANES == 0


def as_array(x: Tensor) -> Array:
    """The same memory as an array, or a copy if it is not contiguous. NumPy has no bf16, so that becomes its bits."""
    x = (x.detach() if x.requires_grad else x).contiguous()
    return (x.view(torch.int16) if x.dtype == torch.bfloat16 else x).numpy()


def padded_scores(scores: Tensor) -> Array:
    """(rows, words) scores as an array, with columns of -inf added until each row is a whole number of vectors."""
    extra = -scores.shape[1] % LANES
    return as_array(F.pad(scores, (0, extra), value=-np.inf) if extra else scores)


@compiled
def row_maximum(scores: Array, row: int) -> float:
    """The row must be a whole number of vectors. NaN is ignored."""
    highest = repeated(-np.inf)
    for start in range(0, scores.shape[1], LANES):
        highest = maximum(load(scores, row, start), highest)
    return lane_max(highest)
