"""The names of a network's activations. Layers and attention heads are counted from 1."""

from collections.abc import Iterator
from typing import NamedTuple

from levtprobe.model.config import HEADS, ModelConfig

ENCODER = "encoder"


class AttentionBlock(NamedTuple):
    stack: str  # `encoder`, `decoder`, or a stack of a LevT head's own: `delete` or `gap`.
    layer: int
    kind: str  # `self` or `source`.
    heads: int

    @property
    def name(self) -> str:
        return f"{self.stack}.{self.layer}.{self.kind}_attention"

    def head(self, number: int) -> str:
        return f"{self.name}.head.{number}"


def blocks_in(stack: str, layer: int, heads: int) -> list[AttentionBlock]:
    return [
        AttentionBlock(stack, layer, kind, heads) for kind in (("self",) if stack == ENCODER else ("self", "source"))
    ]


def stack_shapes(config: ModelConfig) -> tuple[tuple[str, int, int], ...]:
    """Each stack's name, the layers of it that are ever run, and their attention heads."""
    depths = dict(sorted(map(config.route, HEADS)))  # Of two routes through one stack, the deeper comes last.
    decoder = ((stack, depth, config.decoder.heads) for stack, depth in depths.items())
    return (ENCODER, config.encoder.layers, config.encoder.heads), *decoder


def layer_names(stack: str, layer: int, heads: int) -> Iterator[str]:
    for block in blocks_in(stack, layer, heads):
        yield from (block.name, *map(block.head, range(1, heads + 1)))
    yield f"{stack}.{layer}.output"


def activation_names(config: ModelConfig) -> list[str]:
    """In the order in which they are computed."""
    by_stack = {
        stack: [name for layer in range(1, depth + 1) for name in layer_names(stack, layer, heads)]
        for stack, depth, heads in stack_shapes(config)
    }
    encoder, decoder = by_stack.pop(ENCODER), [name for names in by_stack.values() for name in names]
    return ["encoder.embedding", *encoder, "encoder.output", "decoder.embedding", *decoder, "decoder.output"]
