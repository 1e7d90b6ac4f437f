"""A base-size model that decodes as a small one does. Random weights would not edit or stop as trained ones do."""

from dataclasses import replace

import torch

from levtprobe import Model
from levtprobe.model.layers import sinusoids
from levtprobe.model.network import Network
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.vocabulary import Vocabulary

WORDS, LAYERS, FFN_DIM = 32_000, 6, 2048


def base_size(model: Model) -> Model:
    """Every vector of a post-norm, tied, sinusoidal model is written twice; the added layers and words add zero."""
    small, old = model.config.encoder, {name: tensor.float() for name, tensor in model.weights.items()}
    stack = replace(
        small, dim=2 * small.dim, heads=2 * small.heads, ffn_dim=FFN_DIM, layers=LAYERS, positions="learned"
    )
    config = replace(
        model.config, source_vocabulary=WORDS, target_vocabulary=WORDS, encoder=stack, decoder=stack, exits=None
    )
    new = {name: torch.zeros_like(tensor) for name, tensor in Network(config).weights().items()}
    for name, tensor in new.items():
        tensor += name.endswith("norm.weight")

    def twice(tensor: torch.Tensor, dim: int, parts: int = 1) -> torch.Tensor:
        return torch.cat([part for part in tensor.chunk(parts, dim) for _ in range(2)], dim)

    for name, tensor in old.items():
        if name == "target_embedding":
            tensor = twice(tensor, 1) / 2**0.5
        elif tensor.dim() == 2 and ".down." not in name:
            tensor = twice(tensor, 1, 2 if name.startswith("gap_head") else 1) / 2
        if name.startswith(("encoder.", "stacks.")) and ".up." not in name:
            tensor = twice(tensor, 0, 2 if ".key_value." in name else 1)
        # The last norm's gain and bias move to the new last layer, so that the norms between change nothing.
        name = name.replace(f".{small.layers - 1}.norm.", f".{LAYERS - 1}.norm.")
        new[name][tuple(map(slice, tensor.shape))] = tensor
    # The added units copy real ones, so that as many are active as in a trained model. Their outputs are unused.
    for name in [name for name in new if ".up." in name]:
        stack, number, *rest = name.rsplit(".", 3)
        real = new[".".join([stack, str(min(int(number), small.layers - 1)), *rest])]
        new[name] = real[torch.arange(FFN_DIM) % small.ffn_dim]
    for name in ("encoder_input.positions", "decoder_input.positions"):
        new[name] = twice(sinusoids(len(new[name]), small.dim), 1)

    symbols = model.pipeline.target.vocabulary.symbols
    vocabulary = Vocabulary((*symbols, *(f"madeupword{n:05}" for n in range(WORDS - len(symbols)))))
    pipeline = Pipeline(model.pipeline.config, vocabulary, vocabulary, model.pipeline.codes)
    return replace(model, config=config, weights=new, pipeline=pipeline)
