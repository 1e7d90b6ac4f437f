"""Which attention heads matter, and to which decisions?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import batched

from levtprobe.inspection.names import blocks_in, stack_shapes
from levtprobe.probes import base
from levtprobe.probes.base import BLEU, Column, Combination, Figure, Plot, Row, Table, option
from levtprobe.probes.common import measures, replays
from levtprobe.results.measurements import Observation

LINES_TOGETHER = 96  # The activations of this many lines are kept, and reused under every mask.
GAIN = Column("gain", "BLEU gained")
_CHANGED = (
    "A decision counts as changed if its likeliest class differs, at a state of plain decoding's first two rounds."
)
CHANGED = [
    Column.percent(f"changed-{stage}", f"{label} changed", explanation=_CHANGED)
    for stage, label in replays.DECISIONS.items()
]


@dataclass(frozen=True)
class AttentionHeads(base.Probe):
    stacks: tuple[tuple[str, int, int], ...] = option((), None)  # Each stack's name, layers and attention heads.

    name = "attention-heads"
    title = "Masking each attention head"
    caption = "One attention head's output is set to zero, in every pass of the network."
    needs = ("rounds",)
    in_all = from_matches = False
    baseline = "default"
    reads = ()

    def for_system(self, system: base.System) -> base.Probe:
        return replace(self, stacks=stack_shapes(system.model.config))

    def _rows(self) -> list[Row]:
        blocks = (
            block
            for stack, layers, heads in self.stacks
            for n in range(1, layers + 1)
            for block in blocks_in(stack, n, heads)
        )
        return [
            Row(block.head(n), f"Head {n}", f"{block.stack.capitalize()} {block.layer}, {block.kind}")
            for block in blocks
            for n in range(1, block.heads + 1)
        ]

    def measure_together(
        self, lines: Sequence[base.Line], traces: Sequence[base.Traces]
    ) -> Iterable[base.Observations]:
        for batch in zip(batched(lines, LINES_TOGETHER), batched(traces, LINES_TOGETHER), strict=True):
            yield from self._measure_masks(*batch)

    def _measure_masks(self, lines: Sequence[base.Line], traces: Sequence[base.Traces]) -> list[list[Observation]]:
        """A mask reuses the unmasked encoder and the unmasked layers below it, wherever its input is the same."""
        from levtprobe.inspection.changed_model import ChangedModel
        from levtprobe.inspection.network import SharedWork

        system, shared, found = lines[0].system, SharedWork(), list[list[Observation]]([] for _ in lines)
        states = replays.early_states(lines, (own["default"] for own in traces))
        unmasked: list[list[list[int]]] = []
        for condition in ("default", *(row.condition for row in self._rows())):
            mask = {} if condition == "default" else {condition: 0}
            engine = system.engine(ChangedModel.of(system.model, mask, shared=shared))
            decisions = replays.decisions_at(engine, states)
            unmasked = unmasked or decisions
            for n, (line, output) in enumerate(zip(lines, replays.outputs(engine, lines), strict=True)):
                found[n] += measures.bleu(line, condition, output)
                for stage in replays.decided_stages(system) if mask else ():
                    found[n].append(
                        (condition, f"changed-{stage}", replays.differing(stage, states[n], decisions[n], unmasked[n]))
                    )
        return found

    def combinations(self, system: base.System) -> Iterable[Combination]:
        return (Combination(row.condition, "gain", "bleu", {row.condition: 1, "default": -1}) for row in self._rows())

    def tables(self) -> base.Tables:
        yield Table(
            [Row("default", "No mask"), *self._rows()], [replace(BLEU, best=None), GAIN, *CHANGED], supplementary=True
        )

    def figure(self) -> Figure:
        rows = [replace(row, label=row.label.split()[-1]) for row in self._rows()]
        plots = [Plot(rows, column, "Attention head", heat_map=True) for column in (GAIN, *CHANGED)]
        return Figure("The effect of masking each attention head", plots, "Each row is one layer's attention.", True)
