"""Everything that decides a network's shape and arithmetic."""

from dataclasses import dataclass
from typing import Any, Literal

from levtprobe import limits
from levtprobe.errors import InputError
from levtprobe.files.settings import to_table
from levtprobe.model.architectures import ARCHITECTURES, Architecture

Activation = Literal["relu", "relu_squared", "gelu", "gelu_accurate", "tanh", "swish", "linear"]
Head = Literal["delete", "placeholder", "token"]
HEADS: tuple[Head, ...] = ("delete", "placeholder", "token")


@dataclass(frozen=True)
class StackConfig:
    """The encoder or the decoder."""

    dim: int = 512
    ffn_dim: int = 2048
    layers: int = 6
    heads: int = 8
    prenorm: bool = False
    final_norm: bool = False
    embedding_norm: bool = False
    positions: Literal["sinusoidal", "learned", "none"] = "sinusoidal"
    max_positions: int = 1024  # The longest sentence, markers included.

    optional_after = "max_positions"  # See `to_table`.

    def __post_init__(self) -> None:
        if min(self.ffn_dim, self.layers, self.heads) < 1 or min(self.dim, self.max_positions) < 4:
            raise InputError("ffn_dim, layers and heads must be at least 1, and dim and max_positions at least 4.")
        if self.dim % self.heads:
            raise InputError(f"dim ({self.dim}) must be a multiple of heads ({self.heads}).")
        if self.max_positions > limits.POSITIONS:
            raise InputError(f"max_positions is {self.max_positions:,}, and the limit is {limits.POSITIONS:,}.")


@dataclass(frozen=True)
class ModelConfig:
    source_vocabulary: int
    target_vocabulary: int
    arch: str = "levt"  # A key of `ARCHITECTURES`.
    encoder: StackConfig = StackConfig()
    decoder: StackConfig = StackConfig()
    activation: Activation = "relu"
    scale_embedding: bool = True
    tied: Literal["all", "decoder", "none"] = "all"  # Which of the two embeddings and the output matrix are one.
    # LevT only: the layers that the three heads run (None means all), and the stacks that those layers are in.
    exits: tuple[int, int, int] | None = None
    delete_stack: Literal["decoder", "delete"] = "decoder"
    gap_stack: Literal["decoder", "delete", "gap"] = "decoder"  # Stored names call the placeholder head `gap`.
    # For a model with a length head. fairseq calls them pred_length_offset and src_embedding_copy.
    length_offset: bool = False  # The head predicts the target's length minus the source's.
    copy_source: bool = False  # Round 1 reads the source's embeddings in place of placeholders.

    optional_after = "gap_stack"

    def __post_init__(self) -> None:
        if self.arch not in ARCHITECTURES:
            raise InputError(f"arch should be one of {', '.join(ARCHITECTURES)}, not {self.arch!r}.")
        sizes = (self.source_vocabulary, self.encoder.dim), (self.target_vocabulary, self.decoder.dim)
        if self.tied == "all" and sizes[0] != sizes[1]:
            raise InputError('tied = "all" needs one vocabulary, and one dim for the encoder and the decoder.')
        if self.exits is not None and min(self.exits) < 1:
            raise InputError("Each of exits must be at least 1.")
        if self.gap_stack == "delete" and self.delete_stack != "delete":
            raise InputError('gap_stack = "delete" needs delete_stack = "delete".')
        has_own_routes = self.exits or self.delete_stack != "decoder" or self.gap_stack != "decoder"
        if has_own_routes and self.architecture.stages != HEADS:
            raise InputError("exits, delete_stack and gap_stack apply to a LevT only.")
        if self.length_offset and "length" not in self.architecture.stages:
            raise InputError("length_offset applies to a model with a length head: cmlm, nat or iterative-nat.")
        if self.copy_source and self.architecture.stages != ("length", "token"):
            raise InputError("copy_source applies to nat and iterative-nat only.")
        if self.copy_source and self.encoder.dim != self.decoder.dim:
            raise InputError("copy_source needs one dim for the encoder and the decoder.")

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.arch]

    @property
    def identity(self) -> dict[str, Any]:
        """Equal for two configs that describe the same network, even if their exits are written differently."""
        return dict(to_table(self), exits=[self.route(head) for head in HEADS])

    @property
    def depths(self) -> dict[str, int]:
        """The number of layers in each decoder stack. A head's own stack is as deep as its exit."""
        exits = self.exits or (self.decoder.layers,) * 3
        own = {"gap": exits[1], "delete": exits[0]}
        return {"decoder": self.decoder.layers} | {
            name: depth for name, depth in own.items() if name in (self.delete_stack, self.gap_stack)
        }

    def route(self, head: Head) -> tuple[str, int]:
        """The stack that feeds a head, and how many of its layers run."""
        index = HEADS.index(head)
        stack = (self.delete_stack, self.gap_stack, "decoder")[index]
        depth = self.depths[stack]
        return stack, min(self.exits[index], depth) if self.exits else depth

    @property
    def deepest_exit(self) -> int:
        return max(self.route(head)[1] for head in HEADS)

    @property
    def longest_source(self) -> int:
        """In tokens, without markers. A teacher's source has no `<s>`."""
        return self.encoder.max_positions - self.architecture.markers

    @property
    def longest_target(self) -> int:
        return self.decoder.max_positions - 2


@dataclass(frozen=True)
class Dropout:
    residual: float = 0.0
    attention: float = 0.0
    activation: float = 0.0
