"""Translation quality."""

from dataclasses import replace
from typing import Any

from levtprobe.decode import trace_json
from levtprobe.metrics.catalog import sentence_bleu
from levtprobe.probes import base
from levtprobe.probes.base import BLEU, SCORES, Column, Question, Row, Table
from levtprobe.probes.common import layouts, measures
from levtprobe.text.ids import UNK

DECODED = Row("default")
MATCHED = [
    Row("unedited/with-match", "Unedited match", counted=True, of_data=True),
    Row("default/with-match", "Decoded", counted=True, against="unedited/with-match"),
]
UNEDITED = "The unedited match is the translation memory's own text, and is empty where there is no match."


class Quality(base.Probe):
    name = "quality"
    title = "Translation quality"
    needs = ()
    explorer = True
    headline = True
    reads = ("similarities", "lexicon", "metrics")
    statistics = dict.fromkeys(("cut", "unknown-in-start"), "count")

    def notes(self, system: base.System) -> base.Notes:
        if "mask" in system.stages and not system.decoding.stop_early:
            yield "A CMLM always plays all its rounds."

    def conditions(self, system: base.System) -> base.Conditions:
        return {"default": system.condition(confidences=True)}

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        trace = traces["default"]
        parts = ["", "/with-match"] if line.start() else [""]
        if line.similarity is not None:
            parts.append(f"/match-{layouts.band(line.similarity)}")
        for part in parts:
            yield from measures.scores(line, f"default{part}", trace.output)
            if line.system.stages:
                yield f"default{part}", "rounds", trace.rounds
            if line.system.from_matches:
                yield from measures.chosen_metrics(line, f"unedited{part}", line.start())
                yield f"unedited{part}", "length-ratio", (len(line.start()), len(line.reference))
        if line.system.stages:
            yield "default", "cut", trace.cut
        if line.system.from_matches:
            yield "default", "unknown-in-start", trace.start.count(UNK)

    def details(self, line: base.Line, traces: base.Traces) -> dict[str, Any]:
        """What the sentence explorer shows."""
        trace, test, vocabulary = traces["default"], line.data.test, line.side.vocabulary
        return {
            "line": line.number + 1,
            "source": line.source_text,
            "reference": line.reference_text,
            "output": line.text(trace.output),
            "bleu": round(sentence_bleu(line.bleu(trace.output)), 1) if line.system.scoring.has_bleu else None,
            "duplicates": measures.count_duplicates(trace.output),
            "invalid": [] if line.data.lexicon is None else line.invalid_words(trace.output),
            "domain": None if test.domains is None else test.domains[line.number],
            "start": vocabulary.decode(trace.start),
            "stages": trace.stages,
            "rounds": [trace_json.edits(played, vocabulary) for played in trace.history],
        }

    def tables(self) -> base.Tables:
        quality, empty = [SCORES, layouts.LENGTH_RATIO], Column.percent("empty", "Empty outputs", best="lowest")
        yield Table([DECODED], [*quality, layouts.ROUNDS, empty], "list")
        yield Table([Row("unedited", heading="Unedited match", of_data=True, explanation=UNEDITED)], quality, "list")
        yield Table(MATCHED, [SCORES], name="matches", subtitle="on the lines with a match")
        for table in self._breakdowns(quality):
            yield replace(table, supplementary=True)

    @staticmethod
    def _breakdowns(quality: list[Column]) -> base.Tables:
        unknown = Column("unknown-in-start", "Unknown tokens in the matches", 0)
        yield Table([Row("default", of_data=True)], [unknown], "list", "matches")
        yield Table([Row("default")], quality, "domains", "domains", "by domain")
        for name, heading, columns in (("default", "", quality), ("unedited", "Unedited match", [BLEU])):
            rows = [
                Row(
                    f"{name}/match-{band}",
                    label,
                    heading,
                    counted=True,
                    against=f"unedited/match-{band}",
                    of_data=bool(heading),
                )
                for band, label in layouts.BANDS.items()
            ]
            yield Table(
                rows, columns, name="bands", subtitle="by the match's similarity", baseline_name="the unedited match"
            )

    def questions(self) -> base.Questions:
        column = Column.percent("length-ratio", "Output minus reference length")
        yield Question("Is the output as long as the reference?", "default", column, against=1)

    def trends(self) -> base.Trends:
        return [(Row("default", "Output"), column) for column in (BLEU, layouts.LENGTH_RATIO, layouts.ROUNDS)]
