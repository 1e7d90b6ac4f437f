"""Under fairseq's Python: `build_checkpoints.py FOLDER VARIANTS_JSON` saves a tiny random model for each variant."""

import json
import sys
from pathlib import Path

import torch
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.models.transformer import TransformerConfig
from omegaconf import OmegaConf

SIZE = (
    "--encoder-embed-dim 24 --encoder-ffn-embed-dim 32 --encoder-layers 2 --encoder-attention-heads 2 "
    "--decoder-layers 2 --decoder-attention-heads 4 --max-source-positions 40"
)
LEVT = "--task translation_lev --arch levenshtein_transformer --criterion nat_loss --max-target-positions 128"
TEACHER = "--task translation --arch transformer --max-target-positions 16"


def never_best(matrix, rows, others):
    """A mean of other rows never scores above all of them."""
    for row in rows:
        matrix[row] = torch.randn(len(matrix[others])).softmax(0) @ matrix[others]


def close_some_gaps(model):
    """Favour an Insertion Transformer's class for inserting nothing, until a quarter of some sources get no output."""
    sources, targets = torch.randint(4, 30, (40, 6)), torch.tensor([[0, 2]] * 40)
    sources[:, 0], sources[:, -1] = 0, 2
    encoded = model.encoder(sources, torch.full((40,), 6))
    for _ in range(1000):
        scores = model.decoder.forward_word_ins(normalize=False, encoder_out=encoded, prev_output_tokens=targets)
        if (scores.argmax(2) == 1).float().mean() >= 0.25:
            break
        model.decoder.pool_out.bias += 0.01 * model.decoder.output_projection.weight[1]


@torch.no_grad()
def randomise(model):
    """Every tensor matters, hypotheses stay short, and a LevT writes no marker as a word."""
    for name, tensor in model.named_parameters():
        tensor.normal_(std=tensor.shape[1] ** -0.5 if tensor.dim() == 2 else 0.1)
        if "norm" in name and name.endswith("weight"):
            tensor += 1
    levt = hasattr(model.decoder, "embed_mask_ins")
    if hasattr(model.decoder, "embed_length"):  # A NAT may write any token, and a CMLM any but padding.
        model.decoder.output_projection.weight[:4] *= 2
        usual = range(122, 134) if model.decoder.pred_length_offset else range(1, 14)
        never_best(model.decoder.embed_length.weight, sorted({*range(256)} - {*usual}), slice(usual.start, usual.stop))
        never_best(model.decoder.output_projection.weight, [1] if "CMLM" in type(model).__name__ else [], slice(4, 8))
    elif hasattr(model.decoder, "pool_out"):
        close_some_gaps(model.eval())
    elif hasattr(model.decoder.output_projection, "weight"):
        never_best(model.decoder.output_projection.weight, range(4 if levt else 2), slice(4, 8))
    if levt:
        never_best(model.decoder.embed_mask_ins.weight, range(4, 256), slice(0, 4))


def nested(args):
    """The model's settings as hydra stores them."""
    flat = TransformerConfig.from_namespace(args)
    settings = {"_name": "transformer", "activation_fn": args.activation_fn}
    settings |= {name: getattr(args, name) for name in ("max_source_positions", "max_target_positions")}
    for side in ("encoder", "decoder"):
        names = "embed_dim", "ffn_embed_dim", "layers", "attention_heads", "normalize_before", "learned_pos"
        settings[side] = {name: getattr(getattr(flat, side), name) for name in names}
    settings["decoder"] |= dict.fromkeys(("input_dim", "output_dim"), "${model.decoder.embed_dim}")
    return settings


def build(folder, name, flags):
    pair = "aa aa" if "--share-all" in flags else "aa bb"
    line = f"{folder} {TEACHER if name.startswith('teacher') else LEVT} {SIZE} {flags}"
    args = options.parse_args_and_arch(options.get_training_parser(), line.split())
    args.source_lang, args.target_lang = pair.split()
    cfg = convert_namespace_to_omegaconf(args)
    model = tasks.setup_task(cfg.task).build_model(cfg.model)
    randomise(model)
    state = {
        "args": None,
        "cfg": OmegaConf.to_container(cfg, resolve=True, enum_to_str=True),
        "model": (model.half() if "half" in name else model).state_dict(),
        "optimizer_history": [{"optimizer_name": "FairseqAdam", "lr_scheduler_state": {}, "num_updates": 7}],
        "extra_state": {"train_iterator": {"epoch": 1}},
    }
    if "nested" in name:
        state["cfg"]["model"] = nested(args)
    if "omegaconf" in name:
        state["cfg"] = OmegaConf.create(state["cfg"], flags={"allow_objects": True})
    if "args" in name:
        state["args"], state["cfg"] = args, None
    if "version" in name:
        state["model"] = {k: v for k, v in state["model"].items() if ".layer_norm." not in k and k != "encoder.version"}
        state["model"]["decoder.version"] = torch.tensor([2.0])
    torch.save(state, folder / f"{name}.pt", _use_new_zipfile_serialization="args" not in name)


if __name__ == "__main__":
    target = Path(sys.argv[1])
    for language, size in (("aa", 30), ("bb", 37)):
        (target / f"dict.{language}.txt").write_text("".join(f"{language}{row} 1\n" for row in range(size)))
    for seed, variant in enumerate(json.loads(sys.argv[2]).items()):
        torch.manual_seed(seed)
        build(target, *variant)
