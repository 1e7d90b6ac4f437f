"""Transformer layers over packed rows: every tensor here is (rows, dim)."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from levtprobe.kernels.dropout import dropout
from levtprobe.kernels.feed_forward import SparseFeedForward, trains_sparsely
from levtprobe.model.config import Activation, Dropout, StackConfig
from levtprobe.model.linear import Linear

# (queries, keys and values, heads, dropout) -> result. A `Pattern` is one; so is the beam search's cache.
Attend = Callable[[Tensor, Tensor, int, float], Tensor]

FIRST_POSITION = 2  # Rows 0 and 1 of a position table are unused, as in fairseq.

# A ReLU is fused into the linear layer before it, so the first two entries leave it out.
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": lambda x: x,
    "relu_squared": torch.square,
    "gelu": F.gelu,
    "gelu_accurate": partial(F.gelu, approximate="tanh"),
    "tanh": torch.tanh,
    "swish": F.silu,
    "linear": lambda x: x,
}


def sinusoids(rows: int, dim: int) -> Tensor:
    """Sinusoidal position embeddings. As in fairseq, all the sines come before all the cosines."""
    half = dim // 2
    rates = torch.exp(torch.arange(half, dtype=torch.float32) * -(math.log(10_000) / (half - 1)))
    angles = torch.arange(rows, dtype=torch.float32)[:, None] * rates
    return F.pad(torch.cat([angles.sin(), angles.cos()], 1), (0, dim % 2))


class Input(nn.Module):
    """Makes the first layer's input from token embeddings and positions."""

    positions: Tensor | None

    def __init__(self, config: StackConfig, scale: bool, dropouts: Dropout) -> None:
        super().__init__()
        self.scale = math.sqrt(config.dim) if scale else 1.0
        self.dropout = dropouts.residual
        self.norm = nn.LayerNorm(config.dim) if config.embedding_norm else None
        shape = (config.max_positions + FIRST_POSITION, config.dim)
        if config.positions == "learned":
            self.positions = nn.Parameter(torch.empty(shape))
        else:
            table = sinusoids(*shape) if config.positions == "sinusoidal" else None
            self.register_buffer("positions", table, persistent=False)

    def forward(self, embedding: Tensor, tokens: Tensor, positions: Tensor) -> Tensor:
        x = F.embedding(tokens, embedding) * self.scale
        if self.positions is not None:
            x = x + F.embedding(positions + FIRST_POSITION, self.positions)
        if self.norm is not None:
            x = self.norm(x)
        return dropout(x, self.dropout) if self.training else x


class Attention(nn.Module):
    def __init__(self, dim: int, key_dim: int) -> None:
        super().__init__()
        self.query = Linear(dim, dim)
        self.key_value = Linear(key_dim, 2 * dim)
        self.out = Linear(dim, dim)
        self.norm = nn.LayerNorm(dim)


class Layer(nn.Module):
    """Self-attention, attention to the source (given a `source_dim`), and a feed-forward block."""

    def __init__(self, config: StackConfig, activation: Activation, dropouts: Dropout, source_dim: int = 0) -> None:
        super().__init__()
        self.heads, self.prenorm, self.activation, self.dropout = config.heads, config.prenorm, activation, dropouts
        self.own = Attention(config.dim, config.dim)
        if source_dim:
            self.source = Attention(config.dim, source_dim)
        relu = activation in ("relu", "relu_squared")
        self.up = Linear(config.dim, config.ffn_dim, relu=relu)
        self.down = Linear(config.ffn_dim, config.dim, sparse=relu)
        self.norm = nn.LayerNorm(config.dim)

    def forward(
        self, x: Tensor, own: Attend, source: tuple[Attend, Tensor] | None = None, keep: Tensor | None = None
    ) -> Tensor:
        """`source` holds the source's projected keys and values. With `keep`, only those rows are computed."""
        h = self._enter(self.own.norm, x)
        keys_values = self.own.key_value(h)
        if keep is not None:
            x = x.index_select(0, keep)
            h = h.index_select(0, keep) if self.prenorm else x
        x = self._attend(self.own, x, h, own, keys_values)
        if source is not None:
            x = self._attend(self.source, x, self._enter(self.source.norm, x), *source)
        return self._leave(self.norm, x, self._feed_forward(self._enter(self.norm, x)))

    def _feed_forward(self, x: Tensor) -> Tensor:
        up, down = self.up, self.down
        hidden = _ACTIVATIONS[self.activation](up(x))
        if self.training and self.dropout.activation:
            hidden = dropout(hidden, self.dropout.activation)
        elif self.training and self.activation == "relu" and trains_sparsely(hidden, down.weight):
            return SparseFeedForward.apply(hidden.detach(), x, up.weight, up.bias, down.weight, down.bias)
        return down(hidden)

    def _attend(self, block: Attention, x: Tensor, h: Tensor, attend: Attend, keys_values: Tensor) -> Tensor:
        mixed = attend(block.query(h), keys_values, self.heads, self.dropout.attention if self.training else 0.0)
        return self._leave(block.norm, x, block.out(mixed))

    def _enter(self, norm: nn.LayerNorm, x: Tensor) -> Tensor:
        return norm(x) if self.prenorm else x

    def _leave(self, norm: nn.LayerNorm, x: Tensor, update: Tensor) -> Tensor:
        x = dropout(update, self.dropout.residual, plus=x) if self.training else update.add_(x)
        return x if self.prenorm else norm(x)
