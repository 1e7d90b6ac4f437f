"""Deleting more, or less, than the model would."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from levtprobe.decode.policy import Threshold
from levtprobe.errors import InputError
from levtprobe.probes import base
from levtprobe.probes.base import BLEU, Column, Figure, Plot, Row, System, Table, option
from levtprobe.probes.common import layouts, measures
from levtprobe.study.damage import NO_PERMUTATION
from levtprobe.study.encoded_test_set import Origin

# Each start's name in the conditions, with the damage that makes it and the words for it.
STARTS: dict[str, tuple[Origin | None, str]] = {
    "default": (None, "from the usual start"),
    "no-accuracy": ("no-accuracy", "from an unrelated start"),
    "no-fluency": ("no-fluency", "from a shuffled start"),
}


class Forcing(NamedTuple):
    start: str
    threshold: float | None = None  # None is plain decoding.
    early: bool = False  # The threshold applies in round 1, in place of the chosen round.

    def __str__(self) -> str:
        rule = "plain" if self.threshold is None else f"threshold-{self.threshold:g}"
        return f"{self.start}/{rule}/round-1" if self.early else f"{self.start}/{rule}"


@dataclass(frozen=True)
class ForcedDeletion(base.Probe):
    thresholds: tuple[float, ...] = option(tuple(n / 10 for n in range(1, 10)), "The thresholds, as in 0.3,0.7.")
    at_round: int | Literal["all"] = option(2, "The round in which a threshold applies, or `all`.")

    name = "forced-deletion"
    title = "Forced deletion"
    caption = "A token is deleted when its probability of deletion is above the threshold, which is usually 0.5."
    reads = ()

    def __post_init__(self) -> None:
        if not self.thresholds or not all(0 <= threshold <= 1 for threshold in self.thresholds):
            raise InputError("--thresholds are probabilities from 0 to 1, as in 0.3,0.5,0.7.")
        if len({f"{threshold:g}" for threshold in self.thresholds}) < len(set(self.thresholds)):
            raise InputError("--thresholds must differ within their first six digits.")
        if self.at_round != "all" and self.at_round < 1:
            raise InputError("--at-round is a round, counted from 1, or `all`.")

    def lacks(self, system: System) -> str | None:
        return None if self.at_round == "all" else measures.check_round(system, self.at_round)

    def notes(self, system: System) -> base.Notes:
        if self.at_round == "all":
            yield "The threshold applies in every round."
        if system.data.damaged.donors is None:
            yield f"The unrelated start is left out: {NO_PERMUTATION}."

    def _starts(self, system: System) -> dict[str, Origin | None]:
        if system.from_matches:
            return {"default": None}
        has_donors = system.data.damaged.donors is not None
        return {name: origin for name, (origin, _) in STARTS.items() if has_donors or origin != "no-accuracy"}

    def conditions(self, system: System) -> base.Conditions:
        conditions, number = {}, None if self.at_round == "all" else self.at_round
        for name, origin in self._starts(system).items():
            start = system.start(origin)
            conditions[Forcing(name)] = system.condition(start)
            conditions |= {
                Forcing(name, p): system.condition(start, number, delete=Threshold(p)) for p in self.thresholds
            }
            if number not in (None, 1) and (origin or system.from_matches):  # Round 1 has something to delete.
                conditions |= {
                    Forcing(name, p, True): system.condition(start, 1, delete=Threshold(p)) for p in self.thresholds
                }
        return conditions

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        for forcing, trace in traces.items():
            number = 1 if forcing.early else 2 if self.at_round == "all" else self.at_round
            # A sentence that has settled would only repeat its last round.
            played = trace.round(number) if number <= trace.rounds else trace.last
            forced = trace.history if self.at_round == "all" else [played]
            yield forcing, "deleted", (sum(sum(r.deleted) for r in forced), sum(len(r.before) for r in forced))
            yield forcing, "length-after-deletion", len(played.kept)
            yield forcing, "length", len(trace.output)
            yield from measures.bleu(line, forcing, trace.output)
            yield forcing, "rounds", trace.rounds
        for name, origin in self._starts(line.system).items():
            if origin is not None or line.system.from_matches:
                yield f"{name}/unedited", "length", len(line.start(origin))
                yield from measures.bleu(line, f"{name}/unedited", line.start(origin))
        yield "reference", "length", len(line.reference)

    def _rows(self, start: str, early: bool = False) -> list[Row]:
        heading = "Threshold in " + (
            "round 1" if early else "every round" if self.at_round == "all" else f"round {self.at_round}"
        )
        return [
            Row(str(Forcing(start, p, early)), f"{p:g}", heading, x=p, against=str(Forcing(start)))
            for p in sorted({*self.thresholds})
        ]

    def tables(self) -> base.Tables:
        rounds, which = ("all rounds delete", "round 2's") if self.at_round == "all" else ("this round deletes", "that")
        deleted = replace(layouts.DELETED, explanation=f"“Deleted” is the share of tokens that {rounds}.")
        shortened = Column("length-after-deletion", "Length after deletion")
        shortened = replace(shortened, explanation=f"The lengths are measured after {which} deletion and at the end.")
        for start, (origin, subtitle) in STARTS.items():
            plain, early = str(Forcing(start)), self._rows(start, early=True)
            rows = [
                Row(f"{start}/unedited", "Unedited start", of_data=True),
                Row(plain, "Usual deletion" if origin else "Plain decoding"),
            ]
            rows += self._rows(start)
            main = Table(rows, [BLEU], name=start if origin else "", subtitle=subtitle, requires=plain, compares="rows")
            yield replace(main, rows=rows + early, appendix=origin == "no-fluency") if origin else main
            columns = [deleted, shortened, layouts.FINAL_LENGTH, layouts.ROUNDS]
            yield layouts.details(replace(main, rows=[*rows, layouts.REFERENCE], columns=columns))
            yield layouts.details(replace(main, rows=early, columns=[deleted] if origin else [BLEU, deleted]))

    def questions(self) -> base.Questions:
        """One fixed threshold on each side of 0.5, because showing the best of several would overstate the gain."""
        rounds = "every round" if self.at_round == "all" else f"round {self.at_round}"
        thresholds = sorted({*self.thresholds})
        lower = [threshold for threshold in thresholds if threshold < 0.5]
        higher = [threshold for threshold in reversed(thresholds) if threshold > 0.5]
        for side, effect in ((lower, "more"), (higher, "less")):
            if side:
                threshold = side[len(side) // 2]
                yield layouts.ask_bleu_change(
                    f"Does another deletion threshold than 0.5 help in {rounds}?",
                    str(Forcing("default", threshold)),
                    label=f"Threshold {threshold:g} (deletes {effect})",
                    against=str(Forcing("default")),
                )

    def figure(self) -> Figure:
        plots = [
            Plot(self._rows(s), BLEU, "Deletion threshold", words.capitalize()) for s, (_, words) in STARTS.items()
        ]
        return Figure("BLEU by deletion threshold", plots, "0.5 is the model's own choice.")

    def trends(self) -> base.Trends:
        rows = self._rows("default")
        return [(Row("default/plain", "Plain decoding"), layouts.DELETED), (rows[(len(rows) - 1) // 6], BLEU)]
