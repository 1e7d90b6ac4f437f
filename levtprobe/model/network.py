"""The encoder-decoder of every architecture. They differ in their heads, and in whether attention is causal."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from levtprobe.errors import InputError
from levtprobe.kernels.int8 import Int8Product
from levtprobe.kernels.shortlist import Shortlist
from levtprobe.model.attention import Pattern
from levtprobe.model.config import Dropout, Head, ModelConfig
from levtprobe.model.layers import Input, Layer
from levtprobe.model.linear import Linear
from levtprobe.model.packing import Index, Packed, Spans, batches, padded_size, row_tensor, to_device
from levtprobe.text.ids import BOS, EOS, MAX_GAP

LENGTH_CLASSES = 256


@dataclass
class EncoderOutput:
    """Encoded sources. Each decoder layer projects its keys and values once, however many passes read them."""

    states: Tensor
    spans: Spans
    projected: dict[Layer, Tensor] = field(default_factory=dict)

    @classmethod
    def join(cls, parts: Sequence["EncoderOutput"]) -> "EncoderOutput":
        if len(parts) == 1:
            return parts[0]
        spans = Spans.of(np.concatenate([part.spans.lengths for part in parts]))
        row_count = int(spans.lengths.sum())
        padding = parts[0].states.new_zeros(padded_size(row_count) - row_count, parts[0].states.shape[1])
        return cls(torch.cat([*(part.states[: part.spans.lengths.sum()] for part in parts), padding]), spans)

    def keys_values(self, layer: Layer) -> Tensor:
        if layer not in self.projected:
            self.projected[layer] = layer.source.key_value(self.states)
        return self.projected[layer]


class Network(nn.Module):
    """Weights start uninitialised. Results have `padded_size` rows, of which the first are the real ones."""

    def __init__(self, config: ModelConfig, dropout: Dropout = Dropout()) -> None:  # noqa: B008
        super().__init__()
        self.config = config
        encoder, decoder = config.encoder, config.decoder

        self.target_embedding = nn.Parameter(torch.empty(config.target_vocabulary, decoder.dim))
        self.source_embedding = self.target_embedding
        if config.tied != "all":
            self.source_embedding = nn.Parameter(torch.empty(config.source_vocabulary, encoder.dim))

        self.encoder_input = Input(encoder, config.scale_embedding, dropout)
        self.encoder = nn.ModuleList(Layer(encoder, config.activation, dropout) for _ in range(encoder.layers))
        self.encoder_norm = nn.LayerNorm(encoder.dim) if encoder.final_norm else nn.Identity()

        self.decoder_input = Input(decoder, config.scale_embedding, dropout)
        self.stacks = nn.ModuleDict()
        for name, depth in config.depths.items():
            layers = (Layer(decoder, config.activation, dropout, encoder.dim) for _ in range(depth))
            self.stacks[name] = nn.ModuleList(layers)
        self.decoder_norm = nn.LayerNorm(decoder.dim) if decoder.final_norm else nn.Identity()

        self.token_head = Linear(decoder.dim, config.target_vocabulary, bias=False)
        if config.tied != "none":
            self.token_head.weight = self.target_embedding
        # A quicker way to the token head's best tokens, which a frozen network may have. The first call builds it.
        self.shortlist: Callable[[], Shortlist] | None = None
        if "delete" in config.architecture.stages:
            self.delete_head = Linear(decoder.dim, 2, bias=False)  # Class 1 deletes.
        if "placeholder" in config.architecture.stages:
            self.gap_head = Linear(2 * decoder.dim, MAX_GAP + 1, bias=False)
        if "length" in config.architecture.stages:
            self.length_head = Linear(encoder.dim, LENGTH_CLASSES, bias=False)
        if "insert" in config.architecture.stages:
            self.gap_projection = Linear(2 * decoder.dim, decoder.dim)

    @property
    def device(self) -> torch.device:
        return self.target_embedding.device

    def weights(self) -> dict[str, Tensor]:
        """Each tensor once: a tied matrix appears as `target_embedding` alone."""
        return {name: parameter.detach() for name, parameter in self.named_parameters()}

    def load(self, weights: dict[str, Tensor]) -> None:
        for name, tensor in self.weights().items():
            tensor.copy_(weights[name])

    def freeze(self, int8: bool = False) -> None:
        """Make the network faster, and fit for inference only."""
        self.eval().requires_grad_(False)
        if not int8 and Int8Product.takes(self.token_head.weight):
            self.shortlist = cache(partial(Shortlist, self.token_head.weight.detach()))
        # Plain functions take the place of the small modules, whose calls would add a tenth to one sentence's time.
        # The two final norms stay modules, so that they can have hooks.
        for parent in self.modules():
            for name, child in list(parent.named_children()):
                if isinstance(child, Linear):
                    _replace(parent, name, child.frozen(int8))
                elif isinstance(child, nn.LayerNorm) and parent is not self:
                    _replace(parent, name, _frozen_norm(child))
        for norm in (self.encoder_norm, self.decoder_norm):
            norm.register_forward_hook(_refuse_overflow)

    def layers(self, head: Head) -> list[Layer]:
        stack, depth = self.config.route(head)
        return cast(list[Layer], list(cast(nn.ModuleList, self.stacks[stack]))[:depth])

    def pack_sources(self, sources: Sequence[Sequence[int]]) -> Packed:
        return Packed.of(sources, None if self.config.architecture.autoregressive else BOS, EOS)

    def encode(self, sources: Sequence[Sequence[int]]) -> EncoderOutput:
        """Encode sentences, given without markers."""
        packed = self.pack_sources(sources)
        attention = Pattern(packed.spans, packed.spans, self.device)
        return EncoderOutput(self.run_encoder(*packed.tensors(self.device), attention), packed.spans)

    def run_encoder(self, tokens: Tensor, positions: Tensor, attention: Pattern) -> Tensor:
        """From (rows,) tokens and positions to (rows, dim). It uses tensors only, so it can be compiled."""
        x = self.encoder_input(self.source_embedding, tokens, positions)
        for layer in self.encoder:
            x = layer(x, attention)
        return self.encoder_norm(x)

    def encode_in_batches(self, sources: Sequence[Sequence[int]], batch_tokens: int) -> EncoderOutput:
        sizes = (len(source) + self.config.architecture.markers for source in sources)
        return EncoderOutput.join(list(map(self.encode, batches(sources, sizes, batch_tokens))))

    def decode(
        self,
        head: Head,
        targets: Packed,
        encoder_output: EncoderOutput,
        owners: Index | None = None,
        rows: Index | None = None,
        copied: bool = False,
    ) -> Tensor:
        """The features that a head reads, for every row of `targets` or only for the ascending `rows`.

        `owners` gives each target's source in `encoder_output`; by default they pair up in order.
        With `copied`, the tokens of `targets` are source tokens, as `copy_source` gives them.
        """
        device, spans, sources = self.device, targets.spans, encoder_output.spans.take(owners)
        layers = self.layers(head)
        patterns = []
        if rows is None or len(layers) > 1:
            causal = self.config.architecture.autoregressive
            patterns = [(Pattern(spans, spans, device, causal), Pattern(spans, sources, device))] * len(layers)
        if rows is not None:  # The last layer needs keys everywhere, but queries only at `rows`.
            counts = spans.count(rows)
            indices = np.flatnonzero(counts)
            kept = Spans.of(counts[indices])
            patterns[-1:] = [(Pattern(kept, spans.take(indices), device), Pattern(kept, sources.take(indices), device))]
        return self.run_decoder(
            layers,
            self.source_embedding if copied else self.target_embedding,
            targets.tensors(device),
            patterns,
            list(map(encoder_output.keys_values, layers)),
            None if rows is None else row_tensor(rows, device),
        )

    def run_decoder(
        self,
        layers: Sequence[Layer],
        embedding: Tensor,
        tokens_positions: tuple[Tensor, Tensor],
        patterns: Sequence[tuple[Pattern, Pattern]],
        source_keys_values: Sequence[Tensor],
        output_rows: Tensor | None,
    ) -> Tensor:
        """Return (rows, dim), or (output rows, dim). It uses tensors only, so it can be compiled.

        For each layer, `patterns` has its self-attention and its attention to `source_keys_values`.
        """
        x = self.decoder_input(embedding, *tokens_positions)
        for index, layer in enumerate(layers):
            self_attention, cross_attention = patterns[index]
            keep = output_rows if index == len(layers) - 1 else None
            x = layer(x, self_attention, (cross_attention, source_keys_values[index]), keep)
        return self.decoder_norm(x)

    def gap_logits(self, features: Tensor, left: Index) -> Tensor:
        """(gaps, 256) for the gaps that follow the rows `left`."""
        return self.gap_head(self._neighbours(features, left))

    def gap_features(self, features: Tensor, left: Index) -> Tensor:
        """What an Insertion Transformer's token head reads, for the gaps that follow the rows `left`."""
        return self.gap_projection(self._neighbours(features, left))

    def length_logits(self, encoder_output: EncoderOutput, detached: bool = False) -> Tensor:
        """(sources, 256), from the mean of each source's states. With `detached`, the encoder gets no gradient."""
        states, spans = encoder_output.states, encoder_output.spans
        rows, starts = (to_device(part, self.device) for part in (spans.rows(), spans.starts))
        means = F.embedding_bag(rows, (states.detach() if detached else states).float(), starts, mode="mean")
        return self.length_head(F.pad(means, (0, 0, 0, padded_size(len(means)) - len(means))).to(states.dtype))

    def first_length_class(self, source_lengths: Index) -> Index:
        """The target length that class 0 of the length head stands for. Both lengths leave out the markers."""
        return source_lengths - LENGTH_CLASSES // 2 if self.config.length_offset else np.full_like(source_lengths, -2)

    def _neighbours(self, features: Tensor, left: Index) -> Tensor:
        rows = row_tensor(left, self.device)
        return features.index_select(0, torch.stack([rows, rows + 1], 1).view(-1)).view(len(rows), -1)


def _frozen_norm(norm: nn.LayerNorm) -> Callable[[Tensor], Tensor]:
    return partial(F.layer_norm, normalized_shape=norm.normalized_shape, weight=norm.weight, bias=norm.bias)


def _replace(parent: nn.Module, name: str, function: Callable[[Tensor], Tensor]) -> None:
    delattr(parent, name)
    setattr(parent, name, function)


def _refuse_overflow(module: nn.Module, inputs: object, states: Tensor) -> None:
    """Raise InputError unless `states` are finite. A model trained in another precision can pass fp16's 65,504."""
    if not math.isfinite(states.sum(dtype=torch.float32)):
        if states.dtype == torch.float16:
            raise InputError("This model's activations overflow in fp16. Use --precision fp32.")
        raise InputError("This model's activations overflow. If its training diverged, use an earlier checkpoint.")


def copy_source(source: Sequence[int], length: int) -> list[int]:
    """The source with its markers, stretched evenly to `length` tokens. The rounding is fairseq's, in fp32."""
    step = np.float32(len(source) + 1) / np.float32(length - 1)
    places = np.rint(step * np.arange(length, dtype=np.float32)).astype(np.int64)
    copied: list[int] = np.array([BOS, *source, EOS])[places].tolist()
    return copied
