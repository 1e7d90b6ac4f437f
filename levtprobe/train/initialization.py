"""The weights that training starts from."""

import math
import re
from dataclasses import replace

import torch
from torch import Tensor

from levtprobe.errors import InputError
from levtprobe.model.model import Model
from levtprobe.model.network import Network
from levtprobe.train.recipe import SHARED_SHAPE, Recipe


def first_weights(recipe: Recipe, model: Model | None = None) -> dict[str, Tensor]:
    """Random weights. If a `model` is given, its weights replace them.

    The heads that the model lacks stay random, and a head's own stack that it lacks copies the decoder.
    """
    config, generator = recipe.model, torch.Generator().manual_seed(recipe.seed % 2**64)
    weights = Network(config).weights()
    for name, tensor in weights.items():
        if tensor.dim() > 1:
            tensor.normal_(
                std=0.02 if recipe.init == "bert" else _deviation(name, tensor.shape[1]), generator=generator
            )
        else:
            tensor.fill_(0 if name.endswith("bias") else 1)
    if model is None:
        return weights

    if changed := [name for name in SHARED_SHAPE if getattr(config, name) != getattr(model.config, name)]:
        raise InputError(f"--init-from decides the network's shape. Remove model.{changed[0]} from the config.")
    if config.length_offset != model.config.length_offset:  # The length head's classes then have another meaning.
        model = replace(model, weights={n: w for n, w in model.weights.items() if not n.startswith("length_head.")})
    for name, tensor in weights.items():
        stored = name if name in model.weights else re.sub(r"^stacks\.\w+", "stacks.decoder", name)
        if stored in model.weights:
            tensor.copy_(model.weights[stored])
    return weights


def _deviation(name: str, inputs: int) -> float:
    """The standard deviation that fairseq gives this matrix without `--apply-bert-init`."""
    gain = 1 / 2 if re.search(r"\.(query|key_value)\.", name) else 1 / 3 if re.search(r"\.(up|down)\.", name) else 1
    return math.sqrt(gain / inputs)
