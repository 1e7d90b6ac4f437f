"""fairseq's settings, to and from a `ModelConfig`."""

import re
from pathlib import Path
from typing import Any, NamedTuple, get_args

from levtprobe import limits
from levtprobe.checkpoint.pickles import Opaque
from levtprobe.errors import InputError
from levtprobe.files.settings import build
from levtprobe.model.architectures import ARCHITECTURES
from levtprobe.model.config import HEADS, Activation, ModelConfig


class _Defaults(NamedTuple):
    """What an architecture's name implies, for settings that a file leaves out."""

    dim: int = 512
    ffn_dim: int = 2048
    heads: int = 8
    layers: int = 6
    prenorm: bool = False


_BASE, _BIG, _BIG_PRENORM = _Defaults(), _Defaults(1024, 4096, 16), _Defaults(1024, 4096, 16, prenorm=True)
_NAMED_SIZES = {
    "levenshtein_transformer": _BASE,
    "levenshtein_transformer_wmt_en_de": _BASE,
    "levenshtein_transformer_vaswani_wmt_en_de_big": _BIG,
    "levenshtein_transformer_wmt_en_de_big": _BIG_PRENORM,
    **{
        name + size: _BASE
        for name in ("cmlm_transformer", "nonautoregressive_transformer", "iterative_nonautoregressive_transformer")
        for size in ("", "_wmt_en_de")
    },
    "insertion_transformer": _BASE,
    "transformer": _BASE,
    "transformer_tiny": _Defaults(64, 64, 2, 2),
    "transformer_iwslt_de_en": _Defaults(512, 1024, 4),
    "transformer_wmt_en_de": _BASE,
    "transformer_vaswani_wmt_en_de_big": _BIG,
    "transformer_vaswani_wmt_en_fr_big": _BIG,
    "transformer_wmt_en_de_big": _BIG,
    "transformer_wmt_en_de_big_t2t": _BIG_PRENORM,
}
# Each of these changes the arithmetic when it is set.
_NOT_IMPLEMENTED = (
    *("adaptive_input", "adaptive_softmax_cutoff", "no_cross_attention", "cross_self_attention", "base_layers"),
    *("quant_noise_pq", "quant_noise_scalar", "scale_attn", "scale_heads", "scale_fc", "scale_resids"),
    *("encoder_layers_to_keep", "decoder_layers_to_keep", "encoder_xformers_att_config", "decoder_xformers_att_config"),
)
_LENGTH_SETTINGS = {"length_offset": "pred_length_offset", "copy_source": "src_embedding_copy"}
_NOUNS = {int: "a whole number", bool: "true or false", str: "a string"}


class FairseqSettings:
    """A checkpoint's settings as one flat table of scalars, whichever way they were stored."""

    def __init__(self, contents: dict[str, Any], where: Path) -> None:
        self.where = where
        self.values: dict[str, Any] = _scalars(contents.get("args"))
        if not self.values:
            sections = _table(contents.get("cfg"))
            model, task = _scalars(sections.get("model")), _scalars(sections.get("task"))
            self.values = _scalars(sections.get("bpe")) | model
            for group in ("encoder", "decoder", "quant_noise"):
                nested = _scalars(_table(sections.get("model")).get(group))
                self.values |= {f"{group}_{name}": value for name, value in nested.items()}
            self.values |= {name: task[name] for name in ("data", "source_lang", "target_lang") if name in task}
            self.values["arch"] = model.get("_name") or model.get("arch")
            self.values["task"] = task.get("_name") or task.get("task") or model.get("task")
            for name, value in self.values.items():  # omegaconf's references, such as ${model.decoder.embed_dim}.
                if isinstance(value, str) and (link := re.fullmatch(r"\$\{(model|task)\.([\w.]+)\}", value)):
                    self.values[name] = (task if link[1] == "task" else self.values).get(link[2].replace(".", "_"))
        if not self.get("arch", ""):
            raise InputError(f"{where} holds no fairseq settings (`args` or `cfg`). Name a file that fairseq saved.")

    def get[T](self, name: str, default: T) -> T:
        """A setting, which must be of the default's type."""
        value, kind = self.values.get(name), type(default)
        if value is None:
            return default
        if kind is bool and value in (0, 1):
            value = bool(value)
        if type(value) is not kind:
            raise InputError(f"{self.where}: the setting {name} should be {_NOUNS[kind]}, not {value!r:.60}.")
        return value

    @property
    def arch(self) -> str:
        """The name of the architecture in levtprobe's table."""
        name = self.get("arch", "")
        return next((ours for ours, own in ARCHITECTURES.items() if name.startswith(own.fairseq_arch)), "transformer")

    @property
    def _shares_all_embeddings(self) -> bool:
        return self.get("share_all_embeddings", self.arch == "cmlm")

    def check_supported(self) -> None:
        architecture = ARCHITECTURES[self.arch]
        arch, task = self.get("arch", ""), self.get("task", architecture.fairseq_task)
        if arch not in _NAMED_SIZES:
            known = ", ".join(own.fairseq_arch for own in ARCHITECTURES.values())
            raise InputError(f"{self.where} has the architecture {arch:.100}. levtprobe reads {known}.")
        # Other tasks mark sentences in other ways. Forks keep `lev` in the name of theirs.
        if task != architecture.fairseq_task and not ("lev" in task and architecture.stages):
            raise InputError(f"{self.where}: levtprobe does not implement the task {task:.100} for {arch}.")
        refused = list(_NOT_IMPLEMENTED)
        if not self._shares_all_embeddings:
            refused.append("merge_src_tgt_embed")
        if architecture.stages:  # fairseq's LevT then skips all its decoder layers.
            refused.append("decoder_layerdrop")
        for name in refused:
            if self.values.get(name):
                raise self._not_implemented(name)

    def model_config(self, rows: tuple[int, int], versions: tuple[float, float]) -> ModelConfig:
        """`rows` and `versions` are the source's and target's embedding rows, and the two stacks' `version`."""
        get, defaults = self.get, _NAMED_SIZES[self.get("arch", "")]
        encoder = self._stack("encoder", "source", defaults)
        if defaults in (_BASE, _NAMED_SIZES["transformer_tiny"]):
            defaults = defaults._replace(dim=encoder["dim"], ffn_dim=encoder["ffn_dim"])
        decoder = self._stack("decoder", "target", defaults)
        encoder["final_norm"] = encoder["prenorm"] and versions[0] >= 2
        decoder["final_norm"] = decoder["prenorm"] and versions[1] > 2 and not get("no_decoder_final_norm", False)
        decoder["embedding_norm"] &= ARCHITECTURES[self.arch].autoregressive
        if get("decoder_output_dim", decoder["dim"]) != decoder["dim"]:
            raise self._not_implemented("decoder_output_dim")
        activation = get("activation_fn", "relu").replace("gelu_fast", "gelu_accurate")
        if activation not in get_args(Activation):
            raise self._not_implemented("activation_fn")
        tied = "decoder" if get("share_decoder_input_output_embed", False) else "none"
        table = {
            "source_vocabulary": rows[0],
            "target_vocabulary": rows[1],
            "arch": self.arch,
            "encoder": encoder,
            "decoder": decoder,
            "activation": activation,
            "scale_embedding": not get("no_scale_embedding", False),
            "tied": "all" if self._shares_all_embeddings else tied,
        }
        if ARCHITECTURES[self.arch].stages == HEADS:
            table |= self._heads(decoder["layers"])
        if "length" in ARCHITECTURES[self.arch].stages:
            table |= {ours: get(theirs, False) for ours, theirs in _LENGTH_SETTINGS.items()}
        return build(ModelConfig, table, str(self.where))

    def _stack(self, side: str, text: str, defaults: _Defaults) -> dict[str, Any]:
        get = self.get
        positions = "learned" if get(f"{side}_learned_pos", False) else "sinusoidal"
        longest = get(f"max_{text}_positions", get("max_positions", 1024))
        return {
            "dim": get(f"{side}_embed_dim", defaults.dim),
            "ffn_dim": get(f"{side}_ffn_embed_dim", defaults.ffn_dim),
            "layers": get(f"{side}_layers", defaults.layers),
            "heads": get(f"{side}_attention_heads", defaults.heads),
            "prenorm": get(f"{side}_normalize_before", defaults.prenorm),
            "embedding_norm": get("layernorm_embedding", False),
            "positions": "none" if get("no_token_positional_embeddings", False) else positions,
            "max_positions": longest if positions == "learned" else min(longest, limits.POSITIONS),
        }

    def _heads(self, layers: int) -> dict[str, Any]:
        found = re.fullmatch(",".join([r"\s*0*([1-9][0-9]{0,5})\s*"] * 3), self.get("early_exit", "6,6,6"))
        if not found:
            raise self._not_implemented("early_exit")
        delete = "delete" if self.get("no_share_discriminator", False) else "decoder"
        gap = "gap" if self.get("no_share_maskpredictor", False) else "decoder"
        if self.get("share_discriminator_maskpredictor", False):
            gap = "delete"
        exits = [
            min(int(depth), layers) if stack == "decoder" else int(depth)
            for depth, stack in zip(found.groups(), (delete, gap, "decoder"), strict=True)
        ]
        return {"exits": None if exits == [layers] * 3 else exits, "delete_stack": delete, "gap_stack": gap}

    def _not_implemented(self, name: str) -> InputError:
        return InputError(f"{self.where}: levtprobe does not implement the setting {name} = {self.values[name]!r:.60}.")


def settings_for(config: ModelConfig) -> dict[str, Any]:
    """The settings from which fairseq builds this network. The `version` tensor says if a final norm is missing."""
    encoder, decoder, architecture = config.encoder, config.decoder, config.architecture
    impossible = {
        "a final norm after post-norm layers": any(s.final_norm and not s.prenorm for s in (encoder, decoder)),
        "positions in only one of the two stacks": (encoder.positions == "none") != (decoder.positions == "none"),
        "this choice of embedding_norm": decoder.embedding_norm
        != (encoder.embedding_norm and architecture.autoregressive),
        "the swish activation": config.activation == "swish",  # fairseq names it, and fails when it runs it.
    }
    for what, found in impossible.items():
        if found:
            raise InputError(f"This model cannot be exported: fairseq cannot run a network with {what}.")
    values: dict[str, Any] = {
        "arch": architecture.fairseq_arch,
        "task": architecture.fairseq_task,
        "criterion": architecture.fairseq_criterion,
        "label_smoothing": 0.1,
        "activation_fn": config.activation,
        "no_scale_embedding": not config.scale_embedding,
        "share_all_embeddings": config.tied == "all",
        "share_decoder_input_output_embed": config.tied != "none",
        "layernorm_embedding": encoder.embedding_norm,
        "no_token_positional_embeddings": encoder.positions == "none",
    }
    for side, text, stack in (("encoder", "source", encoder), ("decoder", "target", decoder)):
        values |= {
            f"{side}_embed_dim": stack.dim,
            f"{side}_ffn_embed_dim": stack.ffn_dim,
            f"{side}_layers": stack.layers,
            f"{side}_attention_heads": stack.heads,
            f"{side}_normalize_before": stack.prenorm,
            f"{side}_learned_pos": stack.positions == "learned",
            f"max_{text}_positions": stack.max_positions,
        }
    if architecture.fairseq_noise:
        values["noise"] = architecture.fairseq_noise
    if "length" in architecture.stages:
        values |= {theirs: getattr(config, ours) for ours, theirs in _LENGTH_SETTINGS.items()}
    if architecture.stages == HEADS:
        values |= {
            "early_exit": ",".join(map(str, config.exits or (decoder.layers,) * 3)),
            "no_share_discriminator": config.delete_stack == "delete",
            "no_share_maskpredictor": config.gap_stack == "gap",
            "share_discriminator_maskpredictor": config.gap_stack == "delete",
        }
    return values


def _unwrap(value: Any) -> Any:
    """What a Namespace, a dataclass, an omegaconf node, an enumeration's member or a path holds."""
    if not isinstance(value, Opaque):
        return value
    if isinstance(value.state, dict):
        if value.name.startswith("omegaconf."):
            inner = value.state.get("_content", value.state.get("_val", value.state.get("content")))
            plain_node = isinstance(inner, Opaque) and not inner.name.startswith("omegaconf.")
            return _unwrap(inner) if plain_node else inner
        return value.state
    if value.arguments and all(isinstance(part, str) for part in value.arguments):
        return str(Path(*value.arguments))
    return value


def _table(value: Any) -> dict[Any, Any]:
    table = _unwrap(value)
    return table if isinstance(table, dict) else {}


def _scalars(table: Any) -> dict[str, Any]:
    """A table's scalar settings. Of a list only the first item is kept; anything else is kept as being set."""
    values = {}
    for name, stored in _table(table).items():
        value = _unwrap(stored)
        if isinstance(value, list | tuple):
            value = _unwrap(value[0]) if value else None
            value = value if value is None or name == "data" else "a list"
        if isinstance(name, str):
            values[name] = value if isinstance(value, str | int | float | None) else Ellipsis
    return values
