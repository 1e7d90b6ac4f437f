from dataclasses import replace

import pytest
import torch

from levtprobe import TestSet
from levtprobe.model.config import StackConfig
from levtprobe.model.network import Network

FAMILIES = {
    "levt": {},
    "levt-own-stacks": {"arch": "levt", "exits": (1, 2, 2), "delete_stack": "delete", "gap_stack": "gap"},
    "cmlm": {"length_offset": True},
    "nat": {"copy_source": True},
    "iterative-nat": {},
    "insertion": {},
    "transformer": {},
}


@pytest.fixture(scope="session", params=FAMILIES)
def untrained(request, levt):
    """A tiny model of each family, with random weights."""
    stack = StackConfig(dim=16, ffn_dim=16, layers=2, heads=2, max_positions=24)
    config = replace(
        levt.config, encoder=stack, decoder=stack, tied="none", **{"arch": request.param} | FAMILIES[request.param]
    )
    generator = torch.Generator().manual_seed(1)
    weights = {}
    for name, tensor in Network(config).weights().items():
        is_matrix = tensor.dim() == 2
        weights[name] = torch.randn(tensor.shape, generator=generator) / 3 if is_matrix else torch.zeros_like(tensor)
        weights[name] += not is_matrix and name.endswith("weight")  # A layer norm's scale.
    return replace(levt, config=config, weights=weights, provenance={})


@pytest.fixture(scope="session")
def zeroed():
    """Make a model whose weights are zero in some tensors, or only in some of their columns."""

    def make(model, names, columns=slice(None)):
        weights = {name: tensor.clone() for name, tensor in model.weights.items()}
        for name in names:
            weights[name][:, columns] = 0
        return replace(model, weights=weights)

    return make


@pytest.fixture(scope="session")
def short_set(sample):
    lines = [n for n, text in enumerate(sample["en"]) if len(text.split()) <= 7][:8]
    return TestSet([*(sample["en"][n] for n in lines), ""], [*(sample["fr"][n] for n in lines), "Rien."])
