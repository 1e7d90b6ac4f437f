"""Each row's best word, without scoring the whole vocabulary in fp32.

An int8 product scores every word roughly. If x and w are rounded to x + dx and w + dw, a score is off by at most
|dx| |w| + |x + dx| |dw|. Only the few words that could be the best within that bound are scored exactly.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from levtprobe.compiling import compiled
from levtprobe.kernels.arrays import Array, as_array, padded_scores, row_maximum
from levtprobe.kernels.int8 import Int8Product, rounded_weights
from levtprobe.kernels.vectors import LANES, at_least, fma, lane_sum, load, lowest_bit, repeated

_FP32_SLACK = 1e-4  # Of |x| |w|. It covers the rounding of fp32 itself, in the rough and in the exact scores.


class Shortlist:
    def __init__(self, weight: Tensor) -> None:
        self.weight = as_array(weight)
        padded = F.pad(weight, (0, 0, 0, -len(weight) % LANES))
        self.rough = Int8Product(padded)
        whole, scales = rounded_weights(padded)
        norms, errors = padded.norm(dim=1), whole.mul_(scales[:, None]).sub_(padded).norm(dim=1)
        self.norms = as_array(torch.stack([norms, errors + _FP32_SLACK * norms]))  # |w| and |dw|.
        self.slack = as_array(torch.stack([norms, _FP32_SLACK * norms]))  # The same, for scores that are in fp32.

    def best(self, x: Tensor, banned: slice) -> Tensor:
        """The argmax of `x @ weight.T` outside the columns `banned`. Of equal scores, the first wins."""
        rough, steps = self.rough.unscaled(x)
        scores = as_array(rough)
        scores[:, banned] = scores[:, len(self.weight) :] = -np.inf
        return torch.from_numpy(_best(as_array(x), self.weight, scores, steps, self.norms))

    def among(self, x: Tensor, scores: Tensor) -> Tensor:
        """The same answer, from fp32 scores that are known already. A banned word's score is -inf."""
        return torch.from_numpy(_best(as_array(x), self.weight, padded_scores(scores), None, self.slack))


@compiled
def _best(x: Array, weight: Array, rough: Array, steps: Array | None, norms: Array) -> Array:
    best = np.zeros(len(x), np.int64)
    for row in range(len(x)):
        step, error, size = np.float32(1), np.float32(0), _exact(x, row, x, row)
        if steps is not None:
            step = steps[row]
            for column in range(x.shape[1]):
                error += (x[row, column] - np.rint(x[row, column] / step) * step) ** 2
        # |dx| and at least |x + dx|, in the units of the rough scores.
        by_norm, by_error = repeated(np.sqrt(error) / step), repeated((np.sqrt(size) + np.sqrt(error)) / step)

        guess = min(_rough_best(rough, row), len(weight) - 1)
        highest = _exact(x, row, weight, guess)
        best[row], floor = len(weight), repeated(highest / step)
        for start in range(0, rough.shape[1], LANES):
            bound = fma(by_norm, load(norms, 0, start), fma(by_error, load(norms, 1, start), load(rough, row, start)))
            bits = at_least(bound, floor)
            while bits:
                word, bits = start + lowest_bit(bits), bits & (bits - 1)
                if word < len(weight):
                    score = _exact(x, row, weight, word)
                    if score > highest or (score == highest and word < best[row]):
                        best[row], highest, floor = word, score, repeated(score / step)
        if best[row] == len(weight):  # The scores are NaN.
            best[row] = guess
    return best


@compiled
def _rough_best(rough: Array, row: int) -> int:
    highest = repeated(row_maximum(rough, row))
    for start in range(0, rough.shape[1], LANES):
        bits = at_least(load(rough, row, start), highest)
        if bits:
            return int(start + lowest_bit(bits))
    return int(rough.shape[1] - 1)


@compiled
def _exact(x: Array, row: int, weight: Array, word: int) -> float:
    total = repeated(0)
    for column in range(0, x.shape[1], LANES):
        total = fma(load(x, row, column), load(weight, word, column), total)
    return lane_sum(total)
