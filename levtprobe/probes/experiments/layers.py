"""How deep in the decoder is each decision made?"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from levtprobe.inspection.states import State
from levtprobe.model.config import HEADS, Head, ModelConfig
from levtprobe.probes import base
from levtprobe.probes.base import BLEU, Column, Combination, Figure, Plot, Row, Table
from levtprobe.probes.common import measures, oracles, replays
from levtprobe.results.measurements import Observation
from levtprobe.text.alignment import align
from levtprobe.text.ids import MAX_GAP, PAD, Ids

DEEPEST = 48
DEPTHS = [Row(f"depth-{n}", f"Layer {n}", x=n) for n in range(1, DEEPEST + 1)]
# What exits early: all heads, or one of a LevT's. Each has a suffix for its metrics, and words.
EXITS: dict[Head | None, tuple[str, str]] = {
    None: ("", "all heads"),
    "delete": ("-delete", "the deletion head"),
    "placeholder": ("-placeholder", "the placeholder head"),
    "token": ("-token", "the token head"),
}
_EXITING = "The head that is named exits at this layer. The others are left as they are."
SCORES, GAINS = (
    [
        Column(name + suffix, f"{label}, {words.removeprefix('the ')}", explanation=_EXITING)
        for suffix, words in EXITS.values()
    ]
    for name, label in (("bleu", "BLEU"), ("gain", "BLEU gained"))
)


def right_classes(state: State, reference: Ids, config: ModelConfig) -> list[Collection[int]]:
    """The classes that the oracle accepts for each decision. There is none for a token in a stretch of wrong length."""
    tokens = state.row[1:-1]
    if state.stage == "delete":
        return [[int(flag)] for flag in align(tokens, reference).delete]
    if state.stage == "token":
        is_rewritten = "gap-filling" not in config.architecture.offers
        right = oracles.right_tokens((PAD,) * len(tokens) if is_rewritten else tokens, reference)
        return [[right[place - 1]] if place - 1 in right else [] for place in state.places(config)]
    classes: list[Collection[int]] = [[PAD if state.stage == "insert" else 0]] * (len(tokens) + 1)
    for unmatched, missing in oracles.stretches(tokens, reference):
        if (lacking := len(missing) - len(unmatched)) > 0:
            classes[unmatched.stop] = missing if state.stage == "insert" else [min(lacking, MAX_GAP)]
    return classes


class Layers(base.Probe):
    name = "layers"
    title = "Decisions by decoder layer"
    caption = "A head reads the decoder after this layer, and not after the one that it was trained on."
    needs = ("rounds",)
    from_matches = False
    in_all = False
    reads = ()

    @staticmethod
    def _depths(system: base.System) -> list[Row]:
        return DEPTHS[: system.model.config.deepest_exit]

    @staticmethod
    def _exits(system: base.System) -> list[Head | None]:
        return list(EXITS) if system.stages == HEADS else [None]

    def lacks(self, system: base.System) -> str | None:
        return f"the decoder has over {DEEPEST} layers" if system.model.config.deepest_exit > DEEPEST else None

    def notes(self, system: base.System) -> base.Notes:
        config = system.model.config
        if any(config.route(head)[1] < config.deepest_exit for head in HEADS):
            yield "A head that the model lets exit early never reads a deeper layer than that."

    def measure_together(
        self, lines: Sequence[base.Line], traces: Sequence[base.Traces]
    ) -> Iterable[base.Observations]:
        from levtprobe.inspection.changed_model import with_exit

        system, model = lines[0].system, lines[0].system.model
        plain = [own["default"].output for own in traces]
        found: list[list[Observation]] = [[] for _ in lines]
        states = replays.early_states(lines, (own["default"] for own in traces))
        states = [[state for state in own if state.stage != "length"] for own in states]  # The encoder decides that.
        final = replays.decisions_at(system.engine(), states)
        right = [
            [right_classes(s, line.sentence.reference, model.config) for s in own]
            for line, own in zip(lines, states, strict=True)
        ]
        for depth, row in enumerate(self._depths(system), 1):
            for head in self._exits(system):
                shallow = with_exit(model, depth, head)
                is_whole = shallow.config.identity == model.config.identity
                outputs = plain if is_whole else replays.outputs(system.engine(shallow), lines)
                for observations, line, output in zip(found, lines, outputs, strict=True):
                    observations += measures.bleu(line, row.condition, output, "bleu" + EXITS[head][0])
            engine = system.engine(with_exit(model, depth))
            early = final if depth == model.config.deepest_exit else replays.decisions_at(engine, states)
            for n, observations in enumerate(found):
                observations += _agreements(system, row.condition, states[n], early[n], final[n], right[n])
        return found

    def combinations(self, system: base.System) -> Iterable[Combination]:
        """What each early exit gains or loses against the full depth."""
        *early, full = self._depths(system)
        for row in early:
            for suffix in (EXITS[head][0] for head in self._exits(system)):
                yield Combination(
                    row.condition, f"gain{suffix}", f"bleu{suffix}", {row.condition: 1, full.condition: -1}
                )

    def tables(self) -> base.Tables:
        yield Table(DEPTHS, SCORES, appendix=True)
        yield Table(DEPTHS, GAINS, name="gain", subtitle="against the last layer", supplementary=True)
        for name, target in (("agreement", "the last layer"), ("oracle", "the oracle")):
            text = "The decisions are those of plain decoding's first two rounds."
            if name == "oracle":
                text += " A token counts only where the oracle knows the right one."
            columns = [
                Column.percent(f"{name}-{s}", label, explanation=text)
                for s, label in replays.DECISIONS.items()
                if s != "length"
            ]
            yield Table(DEPTHS, columns, name=name, subtitle=f"in agreement with {target}", supplementary=True)

    def figure(self) -> Figure:
        words = (own for _, own in EXITS.values())
        plots = [
            Plot(DEPTHS, replace(column, label="BLEU"), "Exit layer", f"Exiting with {text}")
            for column, text in zip(SCORES, words, strict=True)
        ]
        return Figure("BLEU by exit layer", plots, appendix=True)

    def trends(self) -> base.Trends:
        return [(row, BLEU) for row in DEPTHS[:3]]


def _agreements(
    system: base.System,
    condition: str,
    states: Sequence[State],
    early: Sequence[Sequence[int]],
    final: Sequence[Sequence[int]],
    right: Sequence[Sequence[Collection[int]]],
) -> Iterator[Observation]:
    for stage in (stage for stage in replays.decided_stages(system) if stage != "length"):
        differing, count = replays.differing(stage, states, early, final)
        yield condition, f"agreement-{stage}", (count - differing, count)
        own = (both for state, *both in zip(states, early, right, strict=True) if state.stage == stage)
        judged = [choice in classes for both in own for choice, classes in zip(*both, strict=True) if classes]
        yield condition, f"oracle-{stage}", (sum(judged), len(judged))
