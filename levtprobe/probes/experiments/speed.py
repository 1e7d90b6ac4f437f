"""What does the quality cost in time?"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import TYPE_CHECKING

from levtprobe import limits
from levtprobe.decode.condition import BestOf, Condition
from levtprobe.errors import InputError, counted
from levtprobe.probes import base
from levtprobe.probes.base import BLEU, Column, Figure, Plot, Row, Table, option
from levtprobe.probes.common import measures
from levtprobe.results.measurements import Observation
from levtprobe.text.ids import Ids

if TYPE_CHECKING:
    from levtprobe.decode.engine import Engine

_ALONE = (
    "Latency is the mean time to decode one sentence on its own. Its interval covers the choice of sentences and not "
    "the machine's noise."
)
LATENCY = Column("latency", "Latency (ms)", 1, 1000, best="lowest", explanation=_ALONE)
_BATCHED = "Throughput is measured on the whole set, in batches."
THROUGHPUT = Column("throughput", "Sentences a second", 1, best="highest", explanation=_BATCHED)

ROUNDS: tuple[int, ...] = (1, 2, 4, 10)
BEAMS: tuple[int, ...] = (1, 2, 4)

Setting = tuple["Engine", Condition | BestOf]


def _decode(setting: Setting, lines: Sequence[base.Line]) -> tuple[list[Ids], float]:
    """The outputs, and the seconds that they took."""
    sentences, began = [line.sentence for line in lines], perf_counter()
    outputs = [trace.output for (trace,) in setting[0].decode(sentences, [setting[1]])]
    return outputs, perf_counter() - began


@dataclass(frozen=True)
class Speed(base.Probe):
    rounds: tuple[int, ...] = option((), "The limits on rounds. By default 1,2,4,10, up to each system's own.")
    beams: tuple[int, ...] = option((), "A teacher's beam sizes. By default 1,2,4, up to its own.")
    latency_lines: int = option(100, "How many lines, evenly spread, are decoded one at a time.")

    name = "speed"
    title = "Quality against speed"
    caption = "Each time is one run, from token ids to token ids, after a warm-up."
    needs = ("model",)
    timed, in_all = True, False
    from_matches = False
    checks_output = False
    reads = ("hardware",)

    def __post_init__(self) -> None:
        for name, values, most in (("rounds", self.rounds, limits.ROUNDS), ("beams", self.beams, limits.BEAM)):
            if not all(1 <= value <= most for value in values):
                raise InputError(f"Each of --{name} must be from 1 to {most:,}.")
        if self.latency_lines < 1:
            raise InputError("--latency-lines must be at least 1.")

    def notes(self, system: base.System) -> base.Notes:
        yield f"Timed on {system.hash_of('hardware')}."

    def conditions(self, system: base.System) -> base.Conditions:
        return {}

    def _settings(self, system: base.System) -> dict[str, Setting]:
        """The system at each limit or beam size. By default, one that is not among them is also timed as it is."""
        assert system.checked is not None
        spec, engine, settings = system.checked.spec, system.engine(), {}
        if system.decoding.reranker:
            engine.reranker(system.decoding.reranker)  # Loading it is not timed.
        if system.stages:
            given, usual, own = self.rounds, ROUNDS, system.decoding.rounds
        else:
            given, usual, own = self.beams, BEAMS, spec.beam
        for size in sorted({*given} or {size for size in usual if size <= own}):
            if system.stages:
                limited = replace(system, decoding=replace(system.decoding, max_rounds=size))
                settings[f"rounds-{size}"] = engine, limited.condition()
            else:
                settings[f"beam-{size}"] = spec.engine(size), system.condition()
        return settings if given or own in usual else settings | {"default": (engine, system.condition())}

    def measure_together(
        self, lines: Sequence[base.Line], traces: Sequence[base.Traces]
    ) -> Iterable[base.Observations]:
        settings, numbers = self._settings(lines[0].system), lines[0].data.test.numbers
        chosen = set(numbers[:: math.ceil(len(numbers) / self.latency_lines)])
        alone = [[line] for line in lines if line.number in chosen and line.source]
        if lines[0].number == numbers[0]:  # The first use of each shape of matrix compiles a kernel for it.
            for warm_up in (lines, *alone):
                _decode([*settings.values()][-1], warm_up)
        found: dict[int, list[Observation]] = {line.number: [] for line in lines}
        for name, setting in settings.items():
            outputs, seconds = _decode(setting, lines)
            for line, output in zip(lines, outputs, strict=True):
                found[line.number] += measures.bleu(line, name, output)
                # The batch has one time. Sharing it among the lines would give an interval that means nothing.
                found[line.number].append((name, "throughput", (len(lines), seconds) if line is lines[0] else (0, 0)))
            for batch in alone:
                found[batch[0].number].append((name, "latency", _decode(setting, batch)[1]))
        return found.values()

    def _rows(self) -> list[Row]:
        rows = [Row(f"rounds-{n}", counted(n, "round"), x=n) for n in sorted({*(self.rounds or ROUNDS)})]
        rows += [Row(f"beam-{n}", f"Beam {n}", x=n) for n in sorted({*(self.beams or BEAMS)})]
        return [*rows, Row("default", "Its own setting")]

    def tables(self) -> base.Tables:
        yield Table(self._rows(), [BLEU, LATENCY, THROUGHPUT], appendix=True)

    def figure(self) -> Figure:
        plots = [Plot(self._rows(), BLEU, own.label, x_column=own, diagonal=False) for own in (LATENCY, THROUGHPUT)]
        return Figure(
            "BLEU against latency and throughput", plots, "The numbers are rounds, or beam sizes.", appendix=True
        )

    def trends(self) -> base.Trends:
        return [(row, LATENCY) for row in self._rows()]
