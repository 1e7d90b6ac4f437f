"""A model as users think of it: weights, the text pipeline that goes with them, and where they came from."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from levtprobe.files.hashing import digest
from levtprobe.model.config import ModelConfig
from levtprobe.model.network import Network
from levtprobe.model.runtime import Runtime
from levtprobe.text.lengths import LengthFit
from levtprobe.text.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class Model:
    config: ModelConfig
    weights: dict[str, Tensor] = field(repr=False)  # Named as in `Network.weights`, in their stored precision.
    pipeline: Pipeline
    lengths: LengthFit | None = None
    updates: int | None = None
    provenance: dict[str, Any] = field(default_factory=dict)

    storable = True  # Whether it can be saved. An Inspector's changes to activations cannot.

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides the model's output. It survives import, export and a change of storage type."""
        tensors = hashlib.sha256()
        for name in sorted(self.weights):
            tensors.update(self.weights[name].float().contiguous().numpy().data)
        return digest([self.config.identity, tensors.hexdigest(), self.pipeline.fingerprint])

    def network(self, runtime: Runtime) -> Network:
        """The network, frozen for inference. It is built once for each device and precision."""
        key = runtime.torch_device, runtime.precision
        if key not in self._networks:
            network = Network(self.config).to(runtime.torch_device, runtime.dtype)
            network.load(self.weights)
            network.freeze(int8=runtime.precision == "int8")
            self._networks[key] = network
        return self._networks[key]

    @cached_property
    def _networks(self) -> dict[tuple[torch.device, str], Network]:
        return {}
