"""Words that do not exist."""

from dataclasses import replace

from levtprobe.probes import base
from levtprobe.probes.base import Column, Question, Row, Table
from levtprobe.probes.common import layouts
from levtprobe.study.line import Hypothesis
from levtprobe.text.words import is_word

_COUNTED = "The share of words counts only those made of letters, apostrophes and hyphens."
SHARE = Column.percent("words-share", "Invalid words", 2, best="lowest", explanation=_COUNTED)


class InvalidWords(base.Probe):
    name = "invalid-words"
    title = "Invalid words"
    caption = "A word of the output is invalid if it is not in the language's word list, the source or the reference."
    needs = ()
    reports_bleu = False
    reads = ("lexicon",)
    statistics = dict.fromkeys(("words", "sentences"), "count")

    def lacks(self, system: base.System) -> str | None:
        if system.data.lexicon is None:
            return f"there is no standard word list for {system.data.side.lang}; give --lexicon"
        return None

    def measure(self, line: base.Line, traces: base.Traces) -> base.Observations:
        hypotheses: dict[str, Hypothesis] = {"final": traces["default"].output}
        if line.system.from_matches:
            hypotheses["unedited"] = line.start()
        for condition, tokens in hypotheses.items():
            invalid = len(line.invalid_words(tokens))
            yield condition, "words", invalid
            yield condition, "words-share", (invalid, sum(map(is_word, line.side.moses_words(line.tokens(tokens)))))
            yield condition, "sentences", invalid > 0
            yield condition, "sentences-share", invalid > 0

    def tables(self) -> base.Tables:
        words, sentences = Column("words", "Invalid words", 0), Column("sentences", "Sentences with one", 0)
        columns = [words, SHARE, sentences, Column.percent("sentences-share", "Sentences with one")]
        rows = [Row("final", against="unedited"), Row("unedited", heading="Unedited match", of_data=True)]
        yield Table(rows, [replace(column, best="lowest") for column in columns], "list")

    def questions(self) -> base.Questions:
        yield Question(
            "Does it write words that are not in the word list, source or reference?",
            "final",
            Column.percent("sentences-share", "Sentences with one"),
        )

    def trends(self) -> base.Trends:
        return [(layouts.OUTPUT, SHARE)]
