"""Describing a model for `inspect`."""

import json
from dataclasses import asdict
from typing import Any

from levtprobe.checkpoint.folder import Description
from levtprobe.model.config import HEADS, ModelConfig, StackConfig
from levtprobe.model.model import Model
from levtprobe.text.side import Side


def facts(model: Model) -> dict[str, Any]:
    """All of config.json, and what follows from the weights."""
    return asdict(Description.of(model)) | {
        "parameters": sum(tensor.numel() for tensor in model.weights.values()),
        "stored_as": sorted({str(tensor.dtype).removeprefix("torch.") for tensor in model.weights.values()}),
        "fingerprint": model.fingerprint,
    }


def describe(model: Model) -> list[tuple[str, str]]:
    """Headings, each with a line of text."""
    config, text, fit, known = model.config, model.pipeline.config, model.lengths, facts(model)
    shared = {"all": "one embedding for both and the output", "decoder": "output tied to the target embedding"}
    rows = {
        "Architecture": config.architecture.title,
        "Languages": f"{text.source_lang} to {text.target_lang}",
        "Parameters": f"{known['parameters']:,}, stored as {' and '.join(known['stored_as'])}",
        "Encoder": _stack(config.encoder),
        "Decoder": _stack(config.decoder),
        "Heads": _heads(config) if config.architecture.stages == HEADS else None,
        "Length head": _length_head(config) if "length" in config.architecture.stages else None,
        "Activation": config.activation,
        "Vocabulary": f"{config.source_vocabulary:,} source and {config.target_vocabulary:,} target symbols; "
        + shared.get(config.tied, "nothing tied")
        + ("" if config.scale_embedding else "; not scaled"),
        "Source text": describe_side(model.pipeline.source),
        "Target text": describe_side(model.pipeline.target),
        "Target length": f"{fit.ratio:.3f} x source, or {fit.slope:.3f} x source {fit.intercept:+.2f}"
        if fit
        else "not fitted (see `import --fit-src`)",
        "Updates": "unknown" if model.updates is None else f"{model.updates:,}",
        "Fingerprint": known["fingerprint"],
    }
    origin = [
        (name.replace("_", " ").capitalize(), value if isinstance(value, str) else json.dumps(value))
        for name, value in model.provenance.items()
    ]
    return [(heading, line) for heading, line in rows.items() if line] + origin


def describe_side(side: Side) -> str:
    """The steps from a line of text to its tokens, in order."""
    config, moses = side.config, side.config.moses and not side.tokenized
    steps = dict.fromkeys(side.normalization, True) | {
        "already tokenised": side.tokenized,
        "Moses": moses,
        "escaping": moses and config.escape,
        "split hyphens": moses and config.split_hyphens,
        "lower case": side.lowercase,
        "truecasing": side.truecase,
        "BPE" if config.subwords == "bpe" else "sentencepiece": True,
        "vocabulary threshold": config.split_unknown_pieces or f"bpe-vocabulary.{side.role}" in config.files,
        "no codes found (only --encoded input)": side.subwords.codes is None,
    }
    return ", ".join(step for step, taken in steps.items() if taken)


def _stack(stack: StackConfig) -> str:
    norms = ["pre-norm" if stack.prenorm else "post-norm"]
    norms += [name for name, has in (("final norm", stack.final_norm), ("embedding norm", stack.embedding_norm)) if has]
    positions = "no" if stack.positions == "none" else stack.positions
    return (
        f"{stack.layers} x {stack.dim}/{stack.ffn_dim}, {stack.heads} heads, {', '.join(norms)}, "
        f"{positions} positions, up to {stack.max_positions:,} tokens"
    )


def _heads(config: ModelConfig) -> str:
    routes = dict(zip(("deletion", "placeholder", "token"), map(config.route, HEADS), strict=True))
    return ", ".join(f"{head} on {stack} layer {depth}" for head, (stack, depth) in routes.items())


def _length_head(config: ModelConfig) -> str:
    predicts = "predicts the difference from the source's length" if config.length_offset else "predicts the length"
    return predicts + ("; round 1 reads the source's embeddings" if config.copy_source else "")
