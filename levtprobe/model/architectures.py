"""The table of architectures. Everything that differs between two kinds of model is looked up here."""

from dataclasses import dataclass
from typing import Literal

_FIRST_LENGTH = ("first_length", "first_scale")


@dataclass(frozen=True)
class Architecture:
    title: str
    stages: tuple[str, ...]  # The stages of one round. An autoregressive model has none.
    # Two classes, as `module:name`. They are imported when they are needed, because they import torch.
    decoder: str | None
    objective: str
    settings: tuple[str, ...]  # The decoding settings that apply to it.
    fairseq_arch: str  # fairseq's named sizes add a suffix to this.
    fairseq_noise: str | None = None
    fairseq_task: str = "translation_lev"
    fairseq_criterion: str = "nat_loss"
    rounds: int = 10  # The default of --max-rounds.
    # What it has learnt to do with an initial hypothesis: to correct it, or only to add to it.
    start: Literal["revises", "completes"] | None = None

    @property
    def autoregressive(self) -> bool:
        return not self.stages

    @property
    def markers(self) -> int:
        """How many sentence markers fairseq adds: `</s>` alone for an autoregressive model, and otherwise `<s>` too."""
        return 1 if self.autoregressive else 2

    @property
    def offers(self) -> set[str]:
        """What a probe can ask for in its `needs`: the stages, and some abilities that several kinds of model share."""
        abilities = {
            "model": True,  # It can be run, unlike a file of outputs.
            "rounds": bool(self.stages),
            "first-length": "first_length" in self.settings,  # Round 1 predicts the whole sentence's length.
            "gap-filling": bool({"placeholder", "mask", "insert"} & {*self.stages}),
            "removal": bool({"delete", "mask"} & {*self.stages}),  # It chooses tokens to take out.
            "revision": self.start == "revises",
        }
        return {*self.stages, *(name for name, has in abilities.items() if has)}


ARCHITECTURES = {
    "levt": Architecture(
        "Levenshtein Transformer",
        ("delete", "placeholder", "token"),
        "levtprobe.decode.levenshtein:LevenshteinDecoder",
        "levtprobe.train.objectives:LevenshteinObjective",
        ("max_rounds", "eos_penalty", "delete_threshold", *_FIRST_LENGTH, "candidates", "reranker"),
        "levenshtein_transformer",
        "random_delete",
        start="revises",
    ),
    "transformer": Architecture(
        "Transformer (autoregressive)",
        (),
        None,
        "levtprobe.train.objectives:NextTokenObjective",
        ("beam",),
        "transformer",
        fairseq_task="translation",
        fairseq_criterion="label_smoothed_cross_entropy",
    ),
    "cmlm": Architecture(
        "Conditional masked language model",
        ("length", "mask", "token"),
        "levtprobe.decode.mask_predict:MaskPredictDecoder",
        "levtprobe.train.length_objectives:MaskedObjective",
        ("max_rounds", "length_beam", "stop_early", *_FIRST_LENGTH, "reranker"),
        "cmlm_transformer",
        "random_mask",
    ),
    "nat": Architecture(
        "Non-autoregressive Transformer",
        ("length", "token"),
        "levtprobe.decode.rewriting:RewritingDecoder",
        "levtprobe.train.length_objectives:NatObjective",
        ("max_rounds", "length_beam", *_FIRST_LENGTH, "reranker"),
        "nonautoregressive_transformer",
        "full_mask",
        rounds=1,
    ),
    "iterative-nat": Architecture(
        "Iterative non-autoregressive Transformer",
        ("length", "token"),
        "levtprobe.decode.rewriting:RewritingDecoder",
        "levtprobe.train.length_objectives:IterativeNatObjective",
        ("max_rounds", "length_beam", *_FIRST_LENGTH, "reranker"),
        "iterative_nonautoregressive_transformer",
        "full_mask",
        start="revises",
    ),
    "insertion": Architecture(
        "Insertion Transformer",
        ("insert",),
        "levtprobe.decode.insertion:InsertionDecoder",
        "levtprobe.train.insertion_objective:InsertionObjective",
        ("max_rounds", "eos_penalty"),
        "insertion_transformer",
        "random_delete",
        start="completes",
    ),
}
