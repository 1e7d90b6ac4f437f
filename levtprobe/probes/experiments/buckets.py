"""Where does the model fail?"""

from bisect import bisect_right
from collections import Counter
from typing import NamedTuple

from levtprobe.probes import base
from levtprobe.probes.base import BLEU, SCORES, Column, Figure, Plot, Row, Table
from levtprobe.probes.common import layouts, measures

_WORDS = (
    "Word accuracy is the share of reference words that appear in the output. Words are grouped by how often they "
    "occur in the test references, and by their number of subword pieces."
)
WORD_ACCURACY = Column.percent("word-accuracy", "Word accuracy", best="highest", explanation=_WORDS)


class Scale(NamedTuple):
    """A quantity that is divided into buckets."""

    name: str
    heading: str
    bounds: tuple[int, ...]  # Each bucket's lowest value.

    def bucket(self, value: int) -> str:
        index = bisect_right(self.bounds, value)
        if index == len(self.bounds):
            return f"{self.bounds[-1]}-and-over"
        low, high = self.bounds[index - 1], self.bounds[index] - 1
        return str(low) if low == high else f"{low}-to-{high}"

    def condition(self, value: int) -> str:
        return f"{self.name}/{self.bucket(value)}"

    def rows(self, counted: bool = False) -> list[Row]:
        return [Row(self.condition(b), self.bucket(b).replace("-", " "), self.heading, counted) for b in self.bounds]


SOURCE_LENGTH = Scale("source-length", "By source tokens", (0, 10, 20, 30, 50))
FREQUENCY = Scale("frequency", "By occurrences", (1, 2, 5, 20, 100))
PIECES = Scale("pieces", "By pieces", (1, 2, 3, 4))


class Buckets(base.Probe):
    name = "buckets"
    title = "Where the model fails"
    needs = ()
    reads = ("metrics",)

    def notes(self, system: base.System) -> base.Notes:
        return measures.word_notes(system)

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        output, condition = traces["default"].output, SOURCE_LENGTH.condition(len(line.source))
        yield from measures.scores(line, condition, output)
        yield condition, "signed-length-error", len(output) - len(line.reference)
        yield condition, "length-error", abs(len(output) - len(line.reference))

        unused = Counter(line.side.words(line.tokens(output)))
        found, wanted = Counter[str](), Counter[str]()
        words, spans = line.side.words(line.reference), line.side.word_spans(line.reference)
        for word, (start, end) in zip(words, spans, strict=True):
            for condition in (FREQUENCY.condition(line.data.word_counts[word]), PIECES.condition(end - start)):
                found[condition] += unused[word] > 0
                wanted[condition] += 1
            unused[word] -= 1
        scales = (FREQUENCY, PIECES) if line.side.has_subwords else (FREQUENCY,)
        for condition in (scale.condition(bound) for scale in scales for bound in scale.bounds):
            yield condition, "word-accuracy", (found[condition], wanted[condition])

    def tables(self) -> base.Tables:
        yield Table(SOURCE_LENGTH.rows(counted=True), [SCORES, *layouts.LENGTH_ERRORS], appendix=True)
        yield Table(FREQUENCY.rows() + PIECES.rows(), [WORD_ACCURACY], appendix=True)

    def figure(self) -> Figure:
        plots = [Plot(SOURCE_LENGTH.rows(), column, "Source tokens") for column in (BLEU, layouts.LENGTH_ERRORS[1])]
        plots.append(Plot(FREQUENCY.rows(), WORD_ACCURACY, "Occurrences in the references"))
        plots.append(Plot(PIECES.rows(), WORD_ACCURACY, "Pieces in the word"))
        return Figure("Quality by source length and by kind of word", plots, appendix=True)

    def trends(self) -> base.Trends:
        return [(Row("pieces/1", "One piece"), WORD_ACCURACY), (Row("pieces/2", "Two pieces"), WORD_ACCURACY)]
