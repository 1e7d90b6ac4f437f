"""Whether the explanations are faithful: python benchmarks/faithfulness.py SOURCES [MODEL] [LINES]

Occlusion ranks the tokens by replacing them with <unk>. This check takes the two top-ranked ones out of the sentence
altogether, and counts how often the edit then flips. It does the same with two tokens chosen at random.
"""

import random
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from tabulate import tabulate

from levtprobe import Inspector
from levtprobe.results.significance import Sample, compare, estimate
from levtprobe.results.statistics import STATISTICS
from levtprobe.text.ids import BOS, EOS, PLACEHOLDER, UNK

REMOVED = 2


def flips(inspector, explanation, side, places):
    state, place = explanation.state, explanation.place
    field = "source" if side == "source" else "row"
    shorter = replace(state, **{field: tuple(t for n, t in enumerate(getattr(state, field)) if n not in places)})
    place -= 0 if side == "source" else sum(n < place for n in places)
    return inspector.decisions(shorter)[shorter.places(inspector.model.config).index(place)] != explanation.choice


def removable(explanation, side):
    """The token that an edit is about, and the two beside its gap, stay."""
    state, place = explanation.state, explanation.place
    if side == "source":
        return list(range(len(state.source)))
    own = (place, place + 1) if state.stage in ("placeholder", "insert") else (place,)
    return [n for n, token in enumerate(state.row) if token not in (BOS, EOS, PLACEHOLDER, UNK) and n not in own]


def measure(inspector, sources, edits_per_stage=3):
    """For each stage and side: the share of flips with the top tokens and with random ones, and their `Difference`."""
    rng, rows = random.Random(1), defaultdict(list)
    for line, translation in enumerate(inspector.translate(sources)):
        by_stage = defaultdict(list)
        for explanation in inspector.explain(translation):
            by_stage[explanation.state.stage].append(explanation)
        for stage, own in by_stage.items():
            for explanation in rng.sample(own, min(edits_per_stage, len(own))):
                for side in ("source", "hypothesis"):
                    if len(places := removable(explanation, side)) > REMOVED:
                        top = sorted(places, key=getattr(explanation, side).__getitem__, reverse=True)[:REMOVED]
                        both = (flips(inspector, explanation, side, n) for n in (top, rng.sample(places, REMOVED)))
                        rows[stage, side].append((line, *both, 1))
    found = {}
    for key, own in rows.items():
        top, chance = estimate([Sample(STATISTICS["ratio"], np.array(own, float)[:, [0, n, 3]]) for n in (1, 2)], 1)
        found[key] = top.value, chance.value, compare(top, chance, 1)
    return found


if __name__ == "__main__":
    path, model, lines = [*sys.argv[1:], *(None, "levt", "300")[len(sys.argv) - 1 :]]
    text = Path(path).read_text(encoding="utf-8").splitlines()
    table = [
        [
            *key,
            f"{top:.1%}",
            f"{chance:.1%}",
            f"{100 * gain.value:+.1f} [{100 * gain.low:+.1f}, {100 * gain.high:+.1f}]",
        ]
        for key, (top, chance, gain) in sorted(measure(Inspector(model), text[:: -(-len(text) // int(lines))]).items())
        if gain.low is not None
    ]
    print(tabulate(table, ["Stage", "Removed from", "Top two", "Random two", "Difference"], "pipe"))
