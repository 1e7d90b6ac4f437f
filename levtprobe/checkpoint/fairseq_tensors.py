"""fairseq's tensor names, to and from the network's."""

import re
from pathlib import Path

import torch
from torch import Tensor

from levtprobe.checkpoint.tensors import check_tensors, expected_shapes
from levtprobe.errors import InputError
from levtprobe.model.config import ModelConfig

EMBEDDINGS = "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"
VERSIONS = "encoder.version", "decoder.version"
_OUTPUT = "decoder.output_projection.weight"
_UNUSED_NORM = "decoder.layernorm_embedding."  # A LevT stores it and never applies it.

_PREFIXES = {
    "source_embedding": EMBEDDINGS[0],
    "target_embedding": EMBEDDINGS[1],
    "token_head.weight": _OUTPUT,
    "delete_head.": "decoder.embed_word_del.",
    "gap_head.": "decoder.embed_mask_ins.",
    "length_head.": "decoder.embed_length.",
    "gap_projection.": "decoder.pool_out.",
    "encoder.": "encoder.layers.",
    "stacks.decoder.": "decoder.layers.",
    "stacks.delete.": "decoder.layers_del.",
    "stacks.gap.": "decoder.layers_msk.",
    **{f"{side}_input.positions": f"{side}.embed_positions.weight" for side in ("encoder", "decoder")},
    **{f"{side}_input.norm.": f"{side}.layernorm_embedding." for side in ("encoder", "decoder")},
    **{f"{side}_norm.": f"{side}.layer_norm." for side in ("encoder", "decoder")},
}
_BLOCKS = {"own": "self_attn", "source": "encoder_attn"}
_PARTS = {"query": [".q_proj"], "key_value": [".k_proj", ".v_proj"], "out": [".out_proj"], "norm": ["_layer_norm"]}
_FEED_FORWARD = {"up": "fc1", "down": "fc2", "norm": "final_layer_norm"}


def _pieces(name: str) -> list[str]:
    """fairseq's names for the tensors that, stacked, make this one."""
    prefix = next(prefix for prefix in _PREFIXES if name.startswith(prefix))
    start, rest = _PREFIXES[prefix], name.removeprefix(prefix)
    match rest.split("."):
        case [layer, block, part, kind]:
            return [f"{start}{layer}.{_BLOCKS[block]}{piece}.{kind}" for piece in _PARTS[part]]
        case [layer, part, kind]:
            return [f"{start}{layer}.{_FEED_FORWARD[part]}.{kind}"]
    return [start + rest]


def _copies(config: ModelConfig, names: list[str]) -> dict[str, str]:
    """The further names under which fairseq stores a shared tensor, each with the name of its original."""
    copies = {}
    if config.tied != "none":
        copies[_OUTPUT] = EMBEDDINGS[1]
    if config.tied == "all":
        copies[EMBEDDINGS[0]] = EMBEDDINGS[1]
    if config.gap_stack == "delete":
        copies |= {name.replace("layers_del", "layers_msk"): name for name in names if "layers_del" in name}
    return copies


def modernise(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """Give an old file's tensors today's names, and drop the buffers that hold nothing."""
    tensors: dict[str, Tensor] = {}
    for name, tensor in stored.items():
        if name.endswith(("embed_positions._float_tensor", "embed_positions.weights")):
            continue
        if (fused := re.fullmatch(r"(.*)in_proj_(weight|bias)", name)) and tensor.dim():
            thirds = zip("qkv", tensor.tensor_split(3), strict=True)
            renamed = {f"{fused[1]}{letter}_proj.{fused[2]}": third for letter, third in thirds}
        else:
            norms = ["self_attn", "final"] if name.startswith("encoder") else ["self_attn", "encoder_attn", "final"]
            new = re.sub(r"\.([qkv]_proj)_weight$", r".\1.weight", _OUTPUT if name == "decoder.embed_out" else name)
            for number, norm in enumerate(norms):
                new = new.replace(f".layer_norms.{number}.", f".{norm}_layer_norm.")
            renamed = {new: tensor}
        # A tensor under both its names stays under the old one, and is then refused as left over.
        tensors |= renamed if name in renamed or not renamed.keys() & stored.keys() else {name: tensor}
    return tensors


def from_fairseq(stored: dict[str, Tensor], config: ModelConfig, where: Path) -> dict[str, Tensor]:
    """The network's weights from `modernise`d tensors, all of which must be accounted for."""
    shapes = expected_shapes(config, len(stored), where)
    pieces = {name: _pieces(name) for name in shapes}
    wanted = {
        piece: (shape[0] // len(pieces[name]), *shape[1:]) for name, shape in shapes.items() for piece in pieces[name]
    }
    copies = {copy: original for copy, original in _copies(config, list(wanted)).items() if copy in stored}
    unused = (*VERSIONS, _UNUSED_NORM) if _has_unused_norm(config) else VERSIONS
    tensors = {name: tensor for name, tensor in stored.items() if not name.startswith(unused)}
    check_tensors(tensors, wanted | {copy: wanted[original] for copy, original in copies.items()}, where)
    for copy, original in copies.items():
        if not torch.equal(tensors[copy].float(), tensors[original].float()):
            raise InputError(f"{where}: the settings say that {copy} and {original} are shared, but they differ.")
    return {name: torch.cat([tensors[piece] for piece in pieces[name]]) for name in shapes}


def to_fairseq(weights: dict[str, Tensor], config: ModelConfig) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for name, tensor in weights.items():
        pieces = _pieces(name)
        tensors |= {piece: part.clone() for piece, part in zip(pieces, tensor.cpu().chunk(len(pieces)), strict=True)}
    tensors |= {copy: tensors[original] for copy, original in _copies(config, list(tensors)).items()}
    for version, stack in zip(VERSIONS, (config.encoder, config.decoder), strict=True):
        tensors[version] = torch.tensor([1.0 if stack.prenorm and not stack.final_norm else 3.0])
        if stack.positions == "sinusoidal":
            tensors[version.replace("version", "embed_positions._float_tensor")] = torch.zeros(1)
    if _has_unused_norm(config):
        tensors[_UNUSED_NORM + "weight"] = torch.ones(config.decoder.dim)
        tensors[_UNUSED_NORM + "bias"] = torch.zeros(config.decoder.dim)
    return tensors


def _has_unused_norm(config: ModelConfig) -> bool:
    """fairseq's non-autoregressive decoders store an embedding norm and never apply it."""
    return config.encoder.embedding_norm and not config.architecture.autoregressive
