"""A network whose activations can be recorded and changed. It runs the engine's own layers, with the same weights.

The fast path packs many sentences into one matrix and computes some rows only. Here every row is computed, and a change
sees one sentence at a time.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from levtprobe.decode.beam_cache import BeamCache
from levtprobe.errors import InputError
from levtprobe.inspection.names import ENCODER, AttentionBlock, blocks_in, layer_names
from levtprobe.inspection.replay_cache import ReplayCache
from levtprobe.model.attention import Pattern
from levtprobe.model.config import Head, ModelConfig
from levtprobe.model.layers import Attend
from levtprobe.model.network import EncoderOutput, Network
from levtprobe.model.packing import Index, Packed, Spans, row_tensor

# What takes an activation's place: a number, a tensor that broadcasts to its shape, or a function of it.
Change = float | Tensor | Callable[[Tensor], Tensor]


@dataclass
class SharedWork:
    """What the unchanged network computed. A changed one reuses that, up to its first changed layer."""

    encoded: dict[Any, EncoderOutput] = field(default_factory=dict)  # By the sources.
    inputs: dict[Any, tuple[EncoderOutput, list[Tensor]]] = field(default_factory=dict)  # Each decoder layer's.


class InspectedNetwork(Network):
    """`config` may give the heads earlier exits than `base` has. `record` receives each sentence's activations."""

    def __init__(
        self,
        base: Network,
        config: ModelConfig,
        changes: Mapping[str, Change],
        record: dict[str, list[Tensor]] | None = None,
        shared: SharedWork | None = None,
    ) -> None:
        vars(self).update(vars(base))  # The modules are shared, not copied.
        self.config, self.changes, self.record, self.shared = config, changes, record, shared
        self.changes_encoder = any(name.startswith(ENCODER) for name in changes)
        self.changes_decoder = any(not name.startswith(ENCODER) for name in changes)
        self.beam_cache = ReplayCache if self.changes_decoder else BeamCache

    def encode(self, sources: Sequence[Sequence[int]]) -> EncoderOutput:
        if self.shared is not None and not self.changes_encoder:
            if (key := tuple(map(tuple, sources))) not in self.shared.encoded:
                self.shared.encoded[key] = super().encode(sources)
            return self.shared.encoded[key]
        packed = self.pack_sources(sources)
        spans, own = packed.spans, Pattern(packed.spans, packed.spans, self.device)
        x = self._visit(
            "encoder.embedding", self.encoder_input(self.source_embedding, *packed.tensors(self.device)), spans
        )
        for number, layer in enumerate(self.encoder, 1):
            [block] = blocks_in(ENCODER, number, self.config.encoder.heads)
            x = self._visit(f"{ENCODER}.{number}.output", layer(x, self._attend(block, own, spans, spans)), spans)
        return EncoderOutput(self._visit("encoder.output", self.encoder_norm(x), spans), spans)

    def decode(
        self,
        head: Head,
        targets: Packed,
        encoder_output: EncoderOutput,
        owners: Index | None = None,
        rows: Index | None = None,
        copied: bool = False,
    ) -> Tensor:
        is_shared = self.shared is not None and not self.changes
        if not (self.changes_decoder or is_shared or self.record is not None):
            return super().decode(head, targets, encoder_output, owners, rows, copied)
        stack, spans, sources = self.config.route(head)[0], targets.spans, encoder_output.spans.take(owners)
        key = stack, targets.tokens.tobytes(), spans.lengths.tobytes(), sources.starts.tobytes(), copied
        layers = self.layers(head)
        inputs = self._known_inputs(key, encoder_output, stack)[: len(layers) + 1]
        if not inputs:
            embedding = self.source_embedding if copied else self.target_embedding
            x = self.decoder_input(embedding, *targets.tensors(self.device))
            inputs.append(self._visit("decoder.embedding", x, spans))
        own = Pattern(spans, spans, self.device, causal=self.config.architecture.autoregressive)
        across = Pattern(spans, sources, self.device)
        for number, layer in list(enumerate(layers, 1))[len(inputs) - 1 :]:
            inner, outer = blocks_in(stack, number, layer.heads)
            source = self._attend(outer, across, spans, sources), encoder_output.keys_values(layer)
            x = layer(inputs[-1], self._attend(inner, own, spans, spans), source)
            inputs.append(self._visit(f"{stack}.{number}.output", x, spans))
        if self.shared is not None and is_shared:
            self.shared.inputs[key] = encoder_output, inputs
        x = self._visit("decoder.output", self.decoder_norm(inputs[-1]), spans)
        return x if rows is None else x.index_select(0, row_tensor(rows, self.device))

    def _known_inputs(self, key: Any, encoder_output: EncoderOutput, stack: str) -> list[Tensor]:
        """The inputs that the unchanged network gave its layers in this pass, as far as no change affects them."""
        encoded, inputs = self.shared.inputs.get(key, (None, [])) if self.shared else (None, [])
        if encoded is not encoder_output or "decoder.embedding" in self.changes:
            return []
        changed = (
            n for n in range(1, len(inputs)) if self.changes.keys() & layer_names(stack, n, self.config.decoder.heads)
        )
        return inputs[: next(changed, len(inputs))]

    def _is_watched(self, name: str) -> bool:
        return self.record is not None or name in self.changes

    def _visit(self, name: str, x: Tensor, spans: Spans) -> Tensor:
        """The packed rows `x`, after any change to them."""
        if not self._is_watched(name):
            return x
        if self.record is None and isinstance(number := self.changes[name], int | float):
            return torch.full_like(x, number)
        x = x.clone()
        for rows in spans.slices():
            x[rows] = self._visit_one(name, x[rows])
        return x

    def _visit_one(self, name: str, value: Tensor) -> Tensor:
        """One sentence's activation, after any change to it."""
        if name in self.changes:
            change = self.changes[name]
            new = change(value.clone()) if callable(change) else change
            try:
                value = torch.as_tensor(new).to(value).expand_as(value)
            except (RuntimeError, TypeError):
                given = f"the shape {tuple(new.shape)}" if hasattr(new, "shape") else f"the type {type(new).__name__}"
                raise InputError(
                    f"{name} has the shape {tuple(value.shape)} here, and its change has {given}."
                ) from None
        if self.record is not None:
            self.record.setdefault(name, []).append(value.float().cpu().clone())
        return value

    def _attend(self, block: AttentionBlock, fused: Pattern, queries: Spans, keys: Spans) -> Attend:
        def attend(rows: Tensor, keys_values: Tensor, heads: int, dropout: float) -> Tensor:
            if self._is_watched(block.name):
                mixed = torch.zeros_like(rows)
                for ours, theirs in zip(queries.slices(), keys.slices(), strict=True):
                    mixed[ours] = self._attend_one(block, rows[ours], keys_values[theirs], fused.causal)
            else:
                mixed = fused(rows, keys_values, heads, dropout)
            for number, part in enumerate(mixed.chunk(heads, 1), 1):
                if self._is_watched(block.head(number)):
                    part.copy_(self._visit(block.head(number), part, queries))
            return mixed

        return attend

    def _attend_one(self, block: AttentionBlock, queries: Tensor, keys_values: Tensor, causal: bool) -> Tensor:
        """Attention for one sentence, with its (heads, queries, keys) weights made explicit."""
        parts = (queries, *keys_values.chunk(2, 1))
        q, k, v = (part.float().reshape(len(part), block.heads, -1).transpose(0, 1) for part in parts)
        scores = q @ k.transpose(1, 2) / math.sqrt(q.shape[2])
        if causal:
            scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
        return (self._visit_one(block.name, scores.softmax(2)) @ v).transpose(0, 1).flatten(1).to(queries.dtype)
