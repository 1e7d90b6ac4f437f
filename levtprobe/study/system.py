"""A system, as a probe sees it: a model with its start and its decoding options, or given outputs, on one test set."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from levtprobe.decode.condition import BestOf, Condition, Start, empty_start, given_start
from levtprobe.decode.decoding import Decoding
from levtprobe.decode.policy import Policy
from levtprobe.errors import InputError
from levtprobe.metrics.scoring import Scoring
from levtprobe.model.architectures import ARCHITECTURES, Architecture
from levtprobe.study.encoded_test_set import EncodedTestSet, Origin
from levtprobe.text.lengths import LengthFit

if TYPE_CHECKING:  # These import torch, which `probe --help` does not need.
    from levtprobe.decode.engine import Engine
    from levtprobe.model.model import Model
    from levtprobe.study.checked_systems import CheckedSystem


@dataclass(frozen=True, eq=False)
class System:
    data: EncodedTestSet
    scoring: Scoring
    decoding: Decoding = field(default_factory=Decoding)
    fit: LengthFit | None = None  # The model's own length statistics.
    architecture: Architecture | None = ARCHITECTURES["levt"]  # None for a file of outputs.
    from_matches: bool = False
    checked: "CheckedSystem | None" = None
    others: Mapping[str, "CheckedSystem"] = field(default_factory=dict)  # Those that a probe's `other_systems` names.

    @property
    def stages(self) -> tuple[str, ...]:
        """Those of its decoder's rounds. A teacher and a file of outputs have none."""
        return self.architecture.stages if self.architecture else ()

    @property
    def offers(self) -> set[str]:
        return self.architecture.offers if self.architecture else set()

    @property
    def model(self) -> "Model":
        """For a probe that `needs` a model."""
        assert self.checked is not None and self.checked.spec.load is not None
        return self.checked.spec.load()

    def engine(self, model: "Model | None" = None) -> "Engine":
        """An engine with this system's device and precision, for its model or for a changed one."""
        assert self.checked is not None
        return self.checked.spec.engine(model=model)

    @property
    def seed(self) -> int:
        return self.data.seed

    def hash_of(self, name: str) -> object:
        """Identifies an entry of a probe's `reads`. None stands for absent or standard."""
        if name == "hardware":
            return self.checked and self.checked.spec.runtime.hardware
        return self.scoring.chosen_metrics() if name == "metrics" else self.data.hash_of(name)

    def start(self, origin: Origin | None = None) -> Start:
        """The system's own start, or a damaged reference."""
        if origin is None:
            return given_start if self.from_matches else empty_start
        return lambda sentence: self.data.start(origin, sentence.line)[1]

    def condition(self, start: Start | None = None, at_round: int | None = None, **rules: Any) -> Condition | BestOf:
        """The user's decoding, with some fields of `Policy` replaced in round `at_round` (None: in every round)."""
        if at_round is not None and not 1 <= at_round <= self.decoding.rounds:
            raise InputError(f"A probe alters round {at_round}, but rounds go from 1 to {self.decoding.rounds}.")
        if unknown := rules.keys() - {own.name for own in fields(Policy)}:
            raise InputError(f"A condition has no rule {min(unknown)}. The rules are delete, insert, fill and mask.")
        return self.decoding.condition(self.fit, start or self.start(), at_round, **rules)
