"""Checking that stored tensors are exactly those that a network needs."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from levtprobe import limits
from levtprobe.errors import InputError
from levtprobe.model.config import ModelConfig, StackConfig
from levtprobe.model.network import Network

Shape = tuple[int, ...]


def expected_shapes(config: ModelConfig, stored: int, where: Path) -> dict[str, Shape]:
    """The shape of each of `Network.weights`. `stored` counts the file's tensors, to refuse absurd settings early."""
    layers = config.encoder.layers + sum(config.depths.values())
    if layers > stored:
        raise InputError(f"{where}: the settings ask for {layers:,} layers, and there are only {stored} tensors.")
    stacks = config.encoder, config.decoder
    sizes = [config.source_vocabulary, config.target_vocabulary, *(n for s in stacks for n in (s.dim, s.ffn_dim))]
    if min(sizes) < 1 or max(sizes) > limits.DICTIONARY_ROWS + 4:
        raise InputError(f"{where}: the settings ask for impossible sizes, from {min(sizes)} to {max(sizes)}.")

    def without_table(stack: StackConfig) -> StackConfig:  # Arithmetic on the meta device imports much of torch.
        return replace(stack, positions="none") if stack.positions == "sinusoidal" else stack

    with torch.device("meta"):
        network = Network(replace(config, encoder=without_table(config.encoder), decoder=without_table(config.decoder)))
    return {name: tuple(parameter.shape) for name, parameter in network.named_parameters()}


def check_tensors(tensors: Mapping[str, Tensor], shapes: Mapping[str, Shape], where: Path) -> None:
    """Refuse a tensor that is missing, left over, of another shape, or not all finite numbers."""
    if missing := shapes.keys() - tensors.keys():
        raise InputError(f"{where} lacks {_listed(missing)}, which its settings call for. The model is incomplete.")
    if extra := tensors.keys() - shapes.keys():
        raise InputError(
            f"{where} holds {_listed(extra)}, which its settings do not call for. "
            "levtprobe does not implement this variant of the network."
        )
    for name, shape in shapes.items():
        tensor = tensors[name]
        if tuple(tensor.shape) != shape:
            raise InputError(f"{where}: {name} has the shape {tuple(tensor.shape)}, and the settings say {shape}.")
        if tensor.dtype not in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
            raise InputError(f"{where}: {name} is of type {tensor.dtype}. Quantised models are not supported.")
        if not all(bound.float().isfinite() for bound in tensor.aminmax()):
            raise InputError(
                f"{where}: {name} holds NaN or infinite values, so training had diverged. Use an earlier checkpoint."
            )


def _listed(names: Collection[str]) -> str:
    return f"the tensor {min(names)[:200]}" + (f" and {len(names) - 1} more" if len(names) > 1 else "")
