"""What does each head's oracle gain?"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from levtprobe.probes import base
from levtprobe.probes.base import BLEU, Column, Combination, Figure, Plot, Row, Table, option
from levtprobe.probes.common import layouts, measures, oracles
from levtprobe.text.outputs import Output

# For each kind of round: its decisions, each with the field of `Policy` that its oracle takes over.
_LENGTH = {"length": ("insert", oracles.OracleLength())}
_FIXED_LENGTH_TOKEN = {"token": ("fill", oracles.oracle_fill_fixed_length)}
ORACLES: dict[tuple[str, ...], dict[str, tuple[str, Any]]] = {
    ("delete", "placeholder", "token"): {
        "deletion": ("delete", oracles.oracle_delete),
        "placeholder": ("insert", oracles.OracleLength()),
        "token": ("fill", oracles.oracle_fill),
    },
    ("length", "mask", "token"): {**_LENGTH, "masking": ("mask", oracles.oracle_mask), **_FIXED_LENGTH_TOKEN},
    ("length", "token"): {**_LENGTH, **_FIXED_LENGTH_TOKEN},
    ("insert",): {"gap": ("insert", oracles.OracleLength()), "token": ("fill", oracles.oracle_insert)},
}
LABELS = {
    "deletion": "Deletion head",
    "placeholder": "Placeholder head",
    "length": "Length head",
    "masking": "Choice of masks",
    "gap": "Choice of gaps",
    "token": "Token head",
}
_SHAPLEY = (
    "Shapley values split the total among the heads. They include what an oracle gains only together with the others, "
    "so a large share does not show that a head is at fault."
)
GAIN = Column("gain", "BLEU gained (Shapley)", explanation=_SHAPLEY)
ALONE = Column("gain-alone", "BLEU gained alone", explanation="A gain is measured from plain decoding.")
SHARE = Column.percent("share", "Share of the total")
HEAD_ROWS = [*map(Row, LABELS, LABELS.values())]


def swaps(heads: Sequence[str]) -> dict[tuple[str, ...], str]:
    """Each set of heads that can be swapped for their oracles, with the name of that condition."""
    chosen = (swap for size in range(len(heads) + 1) for swap in combinations(heads, size))
    return {swap: "oracle-" + "+".join(swap) if swap else "default" for swap in chosen}


def shapley_weights(head: str, heads: Sequence[str]) -> dict[str, float]:
    """The weights that give what swapping this head adds, averaged over every order of swapping the heads."""
    weights = {}
    for swap, name in swaps(heads).items():
        others = len(swap) - (head in swap)
        weights[name] = (1 if head in swap else -1) / (len(heads) * math.comb(len(heads) - 1, others))
    return weights


@dataclass(frozen=True)
class Blame(base.Probe):
    against: str | None = option(None, "A system or a model whose output the oracles aim at, such as teacher.")

    optional_after = None  # See `to_table`. Without --against, a result's key does not mention it.
    name = "blame"
    title = "What each head's oracle gains"
    needs = ("rounds",)
    reads = ()

    @property
    def caption(self) -> str:  # type: ignore[override]
        target = "the reference" if self.against is None else f"the output of {self.against}"
        return (
            f"A head is replaced by an oracle, which aligns the hypothesis with {target} and makes the decision that "
            "leads there. BLEU is measured against the references."
        )

    def other_systems(self) -> Iterable[str]:
        return () if self.against is None else (self.against,)

    def notes(self, system: base.System) -> base.Notes:
        if "mask" in system.stages:
            yield "The masking oracle keeps the schedule, and masks the unaligned tokens first."
        if "insert" in system.stages:
            yield "The gap oracle inserts into each stretch that is too short, and the token oracle fills its middle."

    def _targets(self, system: base.System) -> Sequence[Output]:
        return system.others[str(self.against)].outputs_in(system.data)

    def conditions(self, system: base.System) -> base.Conditions:
        rules = ORACLES[system.stages]
        if self.against is not None:
            targets = list(map(system.data.side.vocabulary.encode, self._targets(system)))
            rules = {head: (field, oracles.Aimed(oracle, targets)) for head, (field, oracle) in rules.items()}
        return {name: system.condition(**dict(map(rules.__getitem__, swap))) for swap, name in swaps([*rules]).items()}

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        for condition, trace in traces.items():
            yield from measures.bleu(line, condition, trace.output)
        yield from measures.bleu(line, "all-oracles", trace.output)  # The last condition has them all.
        if self.against is not None:
            yield from measures.bleu(line, "target", self._targets(line.system)[line.number])

    def combinations(self, system: base.System) -> Iterable[Combination]:
        heads = tuple(ORACLES[system.stages])
        total = {swaps(heads)[heads]: 1.0, "default": -1.0}
        for condition, weights in ({h: shapley_weights(h, heads) for h in heads} | {"all-heads": total}).items():
            yield Combination(condition, "gain", "bleu", weights)
            yield Combination(condition, "share", "bleu", weights, divided_by=total)
        for head in heads:
            yield Combination(head, "gain-alone", "bleu", {f"oracle-{head}": 1.0, "default": -1.0})

    def tables(self) -> base.Tables:
        partial = {
            swap: name for own in ORACLES.values() for swap, name in swaps([*own]).items() if 0 < len(swap) < len(own)
        }
        labels = {partial[swap]: f"Oracle {' + '.join(swap)}" for swap in sorted(partial, key=len)}
        rows = [
            Row(name, label, against="default") for name, label in (labels | {"all-oracles": "All oracles"}).items()
        ]
        target = Row("target", f"The output of {self.against}", of_data=True)
        subtitle = "" if self.against is None else f"against {self.against}"
        yield Table(HEAD_ROWS, [ALONE], subtitle=subtitle)
        total = Row("all-heads", "Total", explanation="The total is what all the oracles gain together.")
        in_combination = ", ".join(filter(None, (subtitle, "in all combinations")))
        yield Table([*HEAD_ROWS, total], [GAIN], name="shapley", subtitle=in_combination, appendix=True)
        yield Table(HEAD_ROWS, [SHARE], name="shapley")
        yield layouts.details(Table([layouts.PLAIN, *rows, target], [replace(BLEU, best=None)], subtitle=subtitle))

    def figure(self) -> Figure:
        plots = [Plot([Row(head, head) for head in LABELS], ALONE, "Oracle", bars=True)]
        aim = "" if self.against is None else f", aiming at the output of {self.against}"
        return Figure(f"The BLEU that each head's oracle gains alone{aim}", plots, appendix=True)

    def trends(self) -> base.Trends:
        return [(row, ALONE) for row in HEAD_ROWS]
