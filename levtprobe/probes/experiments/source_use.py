"""Does each decision read the source at all?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from levtprobe.inspection.states import State
from levtprobe.probes import base
from levtprobe.probes.base import Column, Row, Table
from levtprobe.probes.common import replays
from levtprobe.results.measurements import Observation
from levtprobe.study.damage import NO_PERMUTATION

UNRELATED = "no-accuracy"
CHANGED = Column.percent("changed", "Decisions changed")
_MOVED = "“Probability moved” is the total variation distance between a decision's two distributions."
MOVED = Column.percent("moved", "Probability moved", explanation=_MOVED)
DELETED = [
    Column.percent("deleted", "Deleted, given the line's own source"),
    Column.percent("deleted-swapped", "Deleted, given the other source"),
]


class SourceUse(base.Probe):
    name = "source-use"
    title = "Use of the source"
    caption = "The hypothesis is held fixed, and another line's source takes the place of its own."
    needs = ("rounds",)
    from_matches = reports_bleu = False
    reads = ()

    def lacks(self, system: base.System) -> str | None:
        return NO_PERMUTATION if system.data.damaged.donors is None else None

    def conditions(self, system: base.System) -> base.Conditions:
        unrelated = {UNRELATED: system.condition(system.start("no-accuracy"))} if "revision" in system.offers else {}
        return {"default": system.condition()} | unrelated

    def measure_together(
        self, lines: Sequence[base.Line], traces: Sequence[base.Traces]
    ) -> Iterable[base.Observations]:
        found: list[list[Observation]] = [[] for _ in lines]
        for start in traces[0]:
            prefix, rounds = (f"{start}/", 1) if start == UNRELATED else ("", replays.ROUNDS)
            states = replays.early_states(lines, (own[start] for own in traces), rounds)
            for observations, totals in zip(found, _compare(lines, states), strict=True):
                for stage, (count, changed, moved, before, after) in totals.items():
                    observations += [
                        (prefix + stage, "changed", (changed, count)),
                        (prefix + stage, "moved", (moved, count)),
                    ]
                    if stage == "delete":
                        observations.append((prefix + stage, "deleted", (before, count)))
                        observations.append((prefix + stage, "deleted-swapped", (after, count)))
        return found

    def tables(self) -> base.Tables:
        drafts = "On the model's own drafts, the decisions are those of the first two rounds at most."
        unrelated = (
            "On the unrelated start, they are round 1's, and the other source is the one that this start translates."
        )
        rows = [
            Row(prefix + stage, label, heading, explanation=text)
            for prefix, heading, text in (("", "Own drafts", drafts), (f"{UNRELATED}/", "Unrelated start", unrelated))
            for stage, label in replays.DECISIONS.items()
        ]
        yield Table(rows, [CHANGED, MOVED], appendix=True)
        yield Table([replace(row, label=row.heading, heading="") for row in rows], DELETED, appendix=True)

    def trends(self) -> base.Trends:
        return [(Row(stage, label), CHANGED) for stage, label in replays.DECISIONS.items()]


def _compare(lines: Sequence[base.Line], states: Sequence[Sequence[State]]) -> Iterator[dict[str, list[float]]]:
    """For each line and stage: the decisions, those that change, the distance, and the deletions before and after."""
    from levtprobe.inspection.decisions import with_other_sources

    system = lines[0].system
    donors, network = system.data.damaged.donors or [], system.engine().networks[0]
    others = [system.data.sentence(donors[line.number]).source for line in lines]
    # A line cannot be measured if the other source is blank, or is the same as its own.
    states = [
        [state for state in own if other not in ((), state.source)] for own, other in zip(states, others, strict=True)
    ]
    sources = [other for own, other in zip(states, others, strict=True) for _ in own]
    comparisons = list(with_other_sources(network, [state for own in states for state in own], sources))
    for own, found in zip(states, replays.by_line(comparisons, states), strict=True):
        totals = {stage: np.zeros(5) for stage in replays.decided_stages(system)}
        for state, (first, second, distances) in zip(own, found, strict=True):
            totals[state.stage] += np.array(
                [len(first), (first != second).sum(), distances.sum(), first.sum(), second.sum()]
            )
        yield {stage: numbers.tolist() for stage, numbers in totals.items()}
