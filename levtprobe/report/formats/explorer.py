"""The sentence explorer's data: what `quality` stored for each sentence, with all systems' outputs side by side."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from levtprobe.report.names import describe_data
from levtprobe.report.outline import Experiment, Section, experiments_in

# For each test set. A browser still opens a page of this size in a few seconds.
SENTENCES = 5_000
CHARACTERS = 30_000_000


def explorer_sets(sections: Sequence[Section]) -> list[dict[str, Any]]:
    """One entry for each comparison that has sentences. `rows` is JSON, which the page parses when it is chosen."""
    sets = []
    for experiment in experiments_in(sections):
        comparison = experiment.comparison
        if comparison.layout.explorer and experiment.tables and (rows := list(_rows(experiment))):
            data = comparison.first.data
            capped = f"Only the first {len(rows):,} sentences are on this page." if len(rows) < data.lines else ""
            sets.append(
                {
                    "name": f"Table {experiment.tables[0].number}: {describe_data(data)}",
                    "note": " ".join(filter(None, (experiment.source, *experiment.remarks, capped))),
                    "systems": [result.system.label for result in comparison.shown],
                    "baseline": comparison.shown.index(comparison.baseline),
                    "rows": f"[{','.join(rows)}]",
                }
            )
    return sets


def _rows(experiment: Experiment) -> Iterator[str]:
    """[line, domain, source, reference, outputs], as JSON that cannot end a script element."""
    size, streams = 0, (result.details() if result.details else () for result in experiment.comparison.shown)
    for _, sentences in zip(range(SENTENCES), zip(*streams, strict=False), strict=False):
        row = [
            *(sentences[0][name] for name in ("line", "domain", "source", "reference")),
            list(map(_output, sentences)),
        ]
        text = json.dumps(row, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
        if (size := size + len(text)) > CHARACTERS:
            return
        yield text


def _output(sentence: dict[str, Any]) -> list[Any]:
    """[text, BLEU, duplicates, invalid words, start, rounds, stages]. A round has the lists of `trace_json.edits`."""
    stages = " ".join(sentence.get("stages", ()))  # Format 1 stored none, and only a LevT's rounds.
    rounds = [
        [played[name] for name in ("deleted", "gaps", "filled")]
        + [[round(100 * p) for p in played[name]] for name in ("delete_p", "gap_p", "fill_p")]
        for played in sentence["rounds"]
    ]
    return [*(sentence[name] for name in ("output", "bleu", "duplicates", "invalid", "start")), rounds, stages]
