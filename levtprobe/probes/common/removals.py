"""The grid of damaged references that `pld-accuracy` and `token-match` share."""

from dataclasses import dataclass, replace
from functools import cached_property

from levtprobe.decode.condition import Condition, Start
from levtprobe.decode.policy import KEEP_ALL, InsertRule, Policy
from levtprobe.errors import InputError
from levtprobe.probes.base import Column, Plot, Probe, Question, Row, System, Trends, option
from levtprobe.study.damage import Removal, RemovalKind, parse_rates
from levtprobe.study.encoded_test_set import Origin

HEADINGS: dict[RemovalKind, str] = {
    "subword": "Subwords removed",
    "word": "Whole words removed",
    "random": "Any tokens removed",
}


def one_insertion(start: Start, rule: InsertRule) -> Condition:
    """One round on exactly this start, with no deletion, no cap and no penalty."""
    return Condition(start, Policy(KEEP_ALL, rule, capped=False), max_rounds=1)


@dataclass(frozen=True)
class RemovalProbe(Probe):
    rates: tuple[float, ...] | None = option(None, "The shares of tokens to remove, as in 10,20.", parse_rates)

    from_matches = False
    reads = ("init",)

    def origins(self, system: System) -> list[Origin]:
        return ["custom"] if system.data.test.init is not None else [*self._removals]

    @cached_property
    def _removals(self) -> list[Removal]:
        """The user's rates for all three kinds, or else the paper's."""
        low = self.rates or [percent / 100 for percent in range(5, 26, 5)]
        high = self.rates or [percent / 100 for percent in range(10, 101, 10)]
        paired = [] if self.rates else [Removal("subword", None), Removal("word", None)]
        by_kind = [Removal("subword", rate) for rate in low] + [Removal("word", rate) for rate in low]
        return by_kind + paired + [Removal("random", rate) for rate in high]

    def check(self, system: System) -> None:
        data = system.data
        if data.test.init is None:
            return
        if self.rates:
            raise InputError("--rates does not apply with --init, which gives the one condition `custom`.")
        for number, (tokens, reference) in enumerate(zip(data.init, data.references, strict=True), 1):
            remaining = iter(reference)
            if stray := next((token for token in tokens if token not in remaining), None):
                raise InputError(
                    f"{data.test.init.name}, line {number}: this is not a subsequence of its reference (at the "
                    f"token {stray[:40]!r}). Make each line by removing tokens from the reference, as `perturb` does. "
                    "To start from another system's output, run `probe post-edit` on its own."
                )

    def compare_removals(self, text: str, metric: str, label: str) -> Question:
        """Return `metric` with subwords removed minus `metric` with as many whole words removed."""
        pairs = zip(self._rows_of("subword"), self._rows_of("word"), strict=True)
        variants = tuple(replace(subwords, against=words.condition) for subwords, words in pairs if subwords.x)
        column = Column(metric, f"{label}, subwords minus whole words (points)", scale=100)
        return Question(text, str(Removal("subword", None)), column, str(Removal("word", None)), variants=variants)

    def rows(self) -> list[Row]:
        return [*(row for kind in HEADINGS for row in self._rows_of(kind)), Row("custom", "Given by --init")]

    def plots(self, column: Column) -> list[Plot]:
        """One plot of this column against the rate for each kind of removal."""
        return [
            Plot([row for row in self._rows_of(kind) if row.x], column, "Removal rate (%)", title)
            for kind, title in HEADINGS.items()
        ]

    def middle_trends(self, *columns: Column) -> Trends:
        """These columns at the middle rate of random removal."""
        rows = self._rows_of("random")
        names = rows[(len(rows) - 1) // 2].condition, "custom"
        return [(Row(name, name), column) for name in names for column in columns]

    def _rows_of(self, kind: RemovalKind) -> list[Row]:
        removals = sorted((own for own in self._removals if own.kind == kind), key=lambda own: own.rate or 2)
        return [_row(removal) for removal in removals]


def _row(removal: Removal) -> Row:
    row = Row(str(removal), heading=HEADINGS[removal.kind])
    if removal.rate:
        return replace(row, label=f"{100 * removal.rate:g}%", x=100 * removal.rate)
    text = "The two paired rows remove the same number of tokens from each sentence."
    return replace(row, label="Paired", explanation=text)
