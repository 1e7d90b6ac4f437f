"""The decoding settings that users choose, as options or in a policy file, and the conditions that they stand for."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from levtprobe import limits
from levtprobe.checkpoint.locate import named_in
from levtprobe.decode.condition import BestOf, Condition, Start, given_start
from levtprobe.decode.drafts import FirstLength, NearbyLength, likeliest, rerank
from levtprobe.decode.policy import BestLength, ForcedLength, Policy, Threshold
from levtprobe.errors import InputError
from levtprobe.files.settings import build, check_format, read_table, to_table
from levtprobe.model.architectures import ARCHITECTURES, Architecture
from levtprobe.text.lengths import PAPER_FIT, LengthFit

FORMAT = 1
DEFAULT_BEAM = 4
LengthRule = Literal["model", "source", "ratio", "regression"]

# Candidate n takes item n of both lists, cyclically: a change to the first length, and one to (penalty, threshold).
_STEPS = (0, 1, -1, 2, 3)
_CHANGES = ((0.0, 0.0), (-1.0, 0.2), (1.0, 0.0), (-2.0, 0.2))
MOST_CANDIDATES = len(_STEPS) * len(_CHANGES)
# What a reranker chooses among if the settings ask for one draft only.
_RERANKED = {"candidates": 8, "length_beam": 5}


def external_length(rule: str, fit: LengthFit) -> ForcedLength:
    return ForcedLength(*{"source": (1, 0), "ratio": (fit.ratio, 0), "regression": (fit.slope, fit.intercept)}[rule])


@dataclass(frozen=True)
class Decoding:
    """The defaults are fairseq's, except that a CMLM plays all its rounds."""

    max_rounds: int | None = None  # None is the architecture's own: 10, or 1 for a vanilla NAT.
    eos_penalty: float = 0.0
    delete_threshold: float = 0.5
    first_length: LengthRule = "model"  # Where the length of an empty start's first draft comes from.
    first_scale: float = 1.0  # What that length is multiplied by.
    candidates: int = 1  # How many drafts near that length are decoded. `rerank` keeps one of them.
    length_beam: int = 1  # For a model with a length head: how many neighbouring lengths are decoded.
    stop_early: bool = False  # For a CMLM: stop by fairseq's default rule, which can leave masks in the output.
    reranker: str | None = None  # The name or path of a teacher that chooses among the drafts.

    optional_after = "candidates"  # See `to_table`.

    def __post_init__(self) -> None:
        if isinstance(self.reranker, Path):
            object.__setattr__(self, "reranker", str(self.reranker.absolute()))
        if not isinstance(self.reranker, str | None) or self.reranker == "":
            raise InputError("The reranker must be a bundled model's name or a model's path.")
        if self.max_rounds is not None and not 1 <= self.max_rounds <= limits.ROUNDS:
            raise InputError(f"--max-rounds must be from 1 to {limits.ROUNDS:,}, not {self.max_rounds}.")
        if not 0 <= self.eos_penalty <= 1e6:
            raise InputError(
                f"--eos-penalty must be from 0 to a million (fairseq ignores a negative one), not {self.eos_penalty}."
            )
        if not 0 <= self.delete_threshold <= 1:
            raise InputError(f"delete_threshold is a probability from 0 to 1, not {self.delete_threshold}.")
        if not (0 < self.first_scale <= 10 and 1 <= self.candidates <= MOST_CANDIDATES):
            raise InputError(f"first_scale must be above 0 and at most 10, and candidates from 1 to {MOST_CANDIDATES}.")
        if not 1 <= self.length_beam <= limits.BEAM:
            raise InputError(f"--length-beam must be from 1 to {limits.BEAM}, not {self.length_beam}.")

    @classmethod
    def from_options(cls, policy: Path | None = None, **options: Any) -> "Decoding | None":
        """A policy file's settings, overridden by the options that are not None. None if nothing was given."""
        given = {name: value for name, value in options.items() if value is not None}
        if policy is None and not given:
            return None
        decoding = cls()
        if policy is not None:
            table = {"format": FORMAT} | read_table(policy)
            check_format(table, FORMAT, policy)
            del table["format"]
            if not table:
                raise InputError(f"{policy} holds no decoding settings. `levtprobe tune` writes a policy file.")
            decoding = build(cls, table, str(policy)).from_folder(policy.parent)
        return replace(decoding, **given)

    def from_folder(self, folder: Path) -> "Decoding":
        """The settings of a file in this folder, from which the reranker's path starts."""
        return replace(self, reranker=self.reranker and str(named_in(folder, self.reranker)))

    def dumps(self) -> str:
        """As a policy file."""
        table = {"format": FORMAT} | to_table(replace(self, max_rounds=self.rounds))
        return "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in table.items())

    @property
    def rounds(self) -> int:
        """`max_rounds` as a number. Before `fitted_to` has chosen an architecture, the default is a LevT's."""
        return self.max_rounds or ARCHITECTURES["levt"].rounds

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        return {own.name: value for own in fields(self) if (value := getattr(self, own.name)) != own.default}

    def fitted_to(self, architecture: Architecture) -> "Decoding":
        """These settings without those that do not apply to the architecture, and with its default for the rounds."""
        kept = {name: value for name, value in self.changed().items() if name in architecture.settings}
        if "reranker" in kept and not kept.keys() & _RERANKED.keys():
            kept |= {name: count for name, count in _RERANKED.items() if name in architecture.settings}
        return replace(Decoding(architecture.rounds), **kept)

    @property
    def uses_fit(self) -> bool:
        return self.first_length in ("ratio", "regression")

    def check_fit(self, fit: LengthFit | None) -> LengthFit:
        if fit is None:
            raise InputError(
                f'The policy has first_length = "{self.first_length}", and this model has no length statistics. '
                "Add them with `levtprobe import --fit-src F --fit-ref F`, or tune a policy on this model."
            )
        return fit

    def condition(
        self,
        fit: LengthFit | None = None,
        start: Start = given_start,
        at_round: int | None = None,
        **rules: Any,
    ) -> Condition | BestOf:
        """These settings with some fields of `Policy` replaced: in round `at_round`, or with None in every round."""
        policies = [self._policies(index, fit) for index in range(max(self.candidates, self.length_beam))]
        if self.reranker:  # The teacher may also prefer the plain output.
            policies = list(dict.fromkeys([*policies, (Policy(), Policy())]))
        conditions, scores_itself = [], self.candidates > 1 and not self.reranker
        for usual, first in policies:
            altered = {} if first == usual else {1: first}
            if at_round is None:
                altered = {number: replace(policy, **rules) for number, policy in altered.items()}
            else:
                altered[at_round] = replace(altered.get(at_round, usual), **rules)
            policy = replace(usual, **rules) if at_round is None else usual
            conditions.append(Condition(start, policy, altered, self.rounds, scores_itself, self.stop_early))
        choose = rerank if self.candidates > 1 else likeliest
        return conditions[0] if len(conditions) == 1 else BestOf(tuple(conditions), choose, self.reranker)

    def _policies(self, index: int, fit: LengthFit | None) -> tuple[Policy, Policy]:
        """The usual policy and round 1's, for one of the candidates or one length of the beam."""
        candidate, offset = (index, 0) if self.candidates > 1 else (0, index - self.length_beam // 2)
        steps, (penalty, threshold) = _STEPS[candidate % len(_STEPS)], _CHANGES[candidate % len(_CHANGES)]
        usual = Policy(
            Threshold(min(1.0, self.delete_threshold + threshold)), BestLength(max(0.0, self.eos_penalty + penalty))
        )
        rule = usual.insert
        if self.first_length != "model":
            rule = external_length(self.first_length, self.check_fit(fit) if self.uses_fit else PAPER_FIT)
        if (self.first_length, self.first_scale, steps) != ("model", 1.0, 0):
            rule = FirstLength(usual.insert, rule, self.first_scale, steps)
        return usual, replace(usual, insert=NearbyLength(rule, offset) if offset else rule)


def changed_options(options: Mapping[str, Any], architecture: Architecture = ARCHITECTURES["levt"]) -> dict[str, Any]:
    """Those of a system's decoding options, beam size and precision that differ from the defaults."""
    defaults = asdict(Decoding().fitted_to(architecture)) | {"beam": DEFAULT_BEAM, "precision": "fp32"}
    return {name: value for name, value in options.items() if value not in (None, defaults[name])}
