"""Everything that decides a training run, and the four presets."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from levtprobe.errors import InputError
from levtprobe.files.settings import build, read_table, to_table
from levtprobe.model.config import Dropout, ModelConfig, StackConfig
from levtprobe.model.precisions import TrainingPrecision

# These may change when a run resumes, because none of them changes the loss or the learning rate of an update.
ADJUSTABLE = ("max_updates", "batch_tokens", "checkpoint_every", "keep_checkpoints", "log_every")
# The settings of a network that all architectures have. One can start from another's weights if these are equal.
SHARED_SHAPE = ("encoder", "decoder", "activation", "scale_embedding", "tied")
# The settings that apply to some architectures only.
_APPLIES_TO = {
    "deletion_input": ("levt",),
    **dict.fromkeys(("length_loss_factor", "detach_length"), ("cmlm", "nat", "iterative-nat")),
    **dict.fromkeys(("train_rounds", "denoising_probability"), ("iterative-nat",)),
    "label_temperature": ("insertion",),
}


@dataclass(frozen=True)
class Recipe:
    """The defaults are fairseq's base recipe. docs/training.md explains each setting."""

    model: ModelConfig  # The data set supplies the vocabulary sizes.
    with_memory: bool = False
    seed: int = 1
    init: Literal["bert", "scaled"] = "bert"
    precision: TrainingPrecision = "auto"

    max_updates: int = 300_000
    update_tokens: int = 65_536
    batch_tokens: int | None = None
    learning_rate: float = 5e-4
    warmup_updates: int = 10_000
    decay_until: int | None = None  # The update at which a linear decay ends. None: the inverse square root.
    betas: tuple[float, float] = (0.9, 0.98)
    weight_decay: float = 0.01
    clip_norm: float = 0.0

    dropout: float = 0.3
    attention_dropout: float = 0.0
    activation_dropout: float = 0.0
    label_smoothing: float = 0.1
    deletion_input: Literal["sample", "argmax"] = "sample"
    match_probability: float = 0.5

    checkpoint_every: int = 5_000
    keep_checkpoints: int = 10
    valid_sentences: int = 2_000
    log_every: int = 100

    length_loss_factor: float = 0.1
    detach_length: bool = False
    train_rounds: int = 4
    denoising_probability: float = 0.5
    label_temperature: float | None = None

    optional_after = "log_every"  # See `to_table`. A run that started without a later setting can then resume.

    def __post_init__(self) -> None:
        floors = dict.fromkeys((*ADJUSTABLE, "update_tokens", "warmup_updates", "valid_sentences", "train_rounds"), 1)
        floors |= {"keep_checkpoints": 2, "seed": 0, "weight_decay": 0, "clip_norm": 0, "length_loss_factor": 0}
        for name, floor in floors.items():
            if getattr(self, name) is not None and getattr(self, name) < floor:
                raise InputError(f"{name} must be at least {floor}.")
        for name in ("dropout", "attention_dropout", "activation_dropout", "label_smoothing"):
            if not 0 <= getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 0 and below 1.")
        if not all(0 <= beta < 1 for beta in self.betas):
            raise InputError("Each of betas must be at least 0 and below 1.")
        if not 0 < self.match_probability <= 1 or not 0 < self.learning_rate <= 1:
            raise InputError("learning_rate and match_probability must be above 0 and at most 1.")
        if not 0 <= self.denoising_probability <= 1:
            raise InputError("denoising_probability must be from 0 to 1.")
        if self.label_temperature is not None and self.label_temperature <= 0:
            raise InputError("label_temperature must be above 0. Leave it out for uniform labels.")
        if self.decay_until is not None and self.decay_until < max(self.max_updates, self.warmup_updates):
            raise InputError(
                f"The learning rate ends at update {self.decay_until:,} (decay_until), "
                "so max_updates and warmup_updates cannot be larger."
            )
        if self.with_memory and "delete" not in self.model.architecture.stages:
            raise InputError("--with-memory applies to a LevT only. The other architectures learn without matches.")

    @property
    def dropouts(self) -> Dropout:
        return Dropout(self.dropout, self.attention_dropout, self.activation_dropout)

    def rate(self, update: int) -> float:
        """The learning rate of an update, counted from 1."""
        if update <= self.warmup_updates:
            return self.learning_rate * update / self.warmup_updates
        if self.decay_until is None:
            return self.learning_rate * math.sqrt(self.warmup_updates / update)
        return self.learning_rate * (self.decay_until + 1 - update) / (self.decay_until + 1 - self.warmup_updates)

    def fixed(self) -> dict[str, Any]:
        """The settings that a run keeps from start to end."""
        return {name: value for name, value in to_table(self).items() if name not in ADJUSTABLE}


def _shape(dim: int, ffn_dim: int, layers: int, heads: int, **more: Any) -> ModelConfig:
    stack = StackConfig(dim, ffn_dim, layers, heads, **more)
    return ModelConfig(0, 0, encoder=stack, decoder=stack)


PRESETS = {
    "tiny": Recipe(
        _shape(128, 256, 2, 4, prenorm=True, final_norm=True),
        init="scaled",
        precision="fp32",
        max_updates=2_500,
        update_tokens=1_024,
        learning_rate=3e-3,
        warmup_updates=200,
        dropout=0.0,
        checkpoint_every=500,
        valid_sentences=500,
        log_every=50,
    ),
    "small": Recipe(
        _shape(256, 768, 3, 4),
        init="scaled",
        max_updates=30_000,
        update_tokens=16_384,
        learning_rate=1e-3,
        warmup_updates=2_000,
        weight_decay=0.03,
        clip_norm=1.0,
        dropout=0.1,
        checkpoint_every=1_000,
    ),
    "base": Recipe(_shape(512, 2048, 6, 8, positions="learned")),
    "big": Recipe(_shape(1024, 4096, 6, 16, positions="learned"), update_tokens=131_072, learning_rate=3e-4),
}
FOR_THE_SAMPLE = replace(PRESETS["tiny"], max_updates=500, warmup_updates=100, checkpoint_every=100)


def read_recipe(
    path: Path | None = None,
    preset: str | None = None,
    options: dict[str, Any] | None = None,
    shape: ModelConfig | None = None,
    default: Recipe = PRESETS["small"],
    encoding: str = "utf-8",
) -> Recipe:
    """A preset, then the file's settings, then the command line's `options` (where they are not None).

    `shape` is that of the model to start from, and takes the place of the preset's.
    """
    table = read_table(path, encoding) if path else {}
    if path and not table:
        raise InputError(f"{path} holds no settings. Check the file, or leave out --config.")
    where = str(path or "The training settings")
    base = default
    for name in (table.pop("preset", None), preset):
        if name not in (None, *PRESETS):
            raise InputError(f"{where}: preset should be one of {', '.join(PRESETS)}, not {name!r}.")
        base = PRESETS[name] if name else base

    given = {name: value for name, value in (options or {}).items() if value is not None}
    model = table.setdefault("model", {})
    if not isinstance(model, dict) or any(key.endswith("vocabulary") for key in model):
        raise InputError(f"{where}: model should be a table, without vocabulary sizes. The data set decides those.")
    if "arch" in given:
        model["arch"] = given.pop("arch")
    if shape is not None:
        if model.setdefault("arch", "levt" if shape.architecture.autoregressive else shape.arch) != shape.arch:
            shared = {name: getattr(shape, name) for name in SHARED_SHAPE}
            shape = ModelConfig(shape.source_vocabulary, shape.target_vocabulary, **shared)
        base = replace(base, model=shape)
    recipe = build(Recipe, table | given, where, base)
    if "match_probability" in table and not recipe.with_memory:
        raise InputError(f"{where}: match_probability applies only with --with-memory. Add that, or remove it.")
    for name, architectures in _APPLIES_TO.items():
        if name in table and recipe.model.arch not in architectures:
            raise InputError(f"{where}: {name} applies only to --arch {' or '.join(architectures)}. Remove it.")
    return recipe
