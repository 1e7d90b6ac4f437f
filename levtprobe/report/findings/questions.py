"""The findings' table and figure: a row and a panel for each question, and a column for each system."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from levtprobe.report.figures.charts import CURVES, Chart, Curves
from levtprobe.report.findings.evidence import EffectTest, Evidence, TestFamily
from levtprobe.report.findings.headline import Headline
from levtprobe.report.names import join_words
from levtprobe.report.outline import Section
from levtprobe.report.tables.table import INCONCLUSIVE_MARK, Block, Cell, Header, Line, PrintedTable
from levtprobe.results.layout import Column, Plot, Question


@dataclass(frozen=True)
class Answer:
    """One row. It has `tests` if its figures are differences, and otherwise `values`. Both are by system."""

    question: str
    table: PrintedTable | None
    column: Column
    values: dict[str, float] = field(default_factory=dict)
    tests: dict[str, EffectTest] = field(default_factory=dict)
    reversals: dict[str, list[str]] = field(default_factory=dict)  # The variants in which the sign is the opposite.

    def build_cell(self, label: str) -> Cell:
        if test := self.tests.get(label):
            return Cell(self.column.show(test.effect.value, signed=True), marks=INCONCLUSIVE_MARK * (not test.sign))
        return Cell(self.column.show(self.values[label])) if label in self.values else Cell()


def answer_headline(headline: Headline) -> Iterator[Answer]:
    question = "Which system translates best?"
    yield Answer(question, headline.table, headline.column, values=headline.scores)
    tests = {label: test for (label, other), test in headline.tests.items() if other == headline.baseline}
    column = replace(headline.column, label=f"{headline.column.label} minus {headline.baseline}'s")
    yield Answer(question, headline.table, column, tests=tests)


def answer_question(question: Question, evidence: Evidence, family: TestFamily) -> Answer:
    metric = question.column.metric
    key = question.condition, metric
    answer = Answer(question.text, evidence.find_table(question.table, question.column), question.column)
    for label, estimates in evidence.estimates.items():
        if question.against is None:
            if key in estimates:
                answer.values[label] = estimates[key].value or 0
        elif test := evidence.test_condition(family, label, key, question.against):
            answer.tests[label] = test
            variants = {
                row.label: evidence.test_condition(TestFamily(), label, (row.condition, metric), row.against)
                for row in question.variants
            }
            answer.reversals[label] = [
                name for name, variant in variants.items() if variant and variant.effect.value * test.effect.value < 0
            ]
    return answer


def build_exhibits(
    section: Section, answers: Sequence[Answer], labels: Sequence[str], method: str
) -> Iterator[PrintedTable | Chart]:
    """Yield the table, and the figure if any difference has an interval. `labels` orders the systems."""
    answers = [answer for answer in answers if answer.values or answer.tests]
    labels = [label for label in labels if any(label in answer.values or label in answer.tests for answer in answers)]
    if not answers:
        return
    numbers: dict[str, int] = {}
    lines = []
    panels = []
    notes = []
    for answer in answers:
        question = answer.question + (f" (Table {answer.table.number})" if answer.table else "")
        number = numbers.setdefault(question, len(numbers) + 1)
        lines.append(Line(f"{number}. {question}", answer.column.label, tuple(map(answer.build_cell, labels))))
        panels.append(_build_panel(answer, f"{number}. {answer.column.label}", labels[:CURVES]))
        notes += _describe_reversals(answer, number)
    block = Block("", tuple(Header("", label) for label in labels), tuple(lines))
    caption = [method]
    if any("ΔBLEU" in line.label for line in lines):
        caption.append("ΔBLEU is the change from the same system's plain decoding.")
    yield PrintedTable(
        name=section.findings_name,
        title="The paper's questions",
        caption=" ".join(caption),
        source="",
        notes=tuple(notes),
        panels=(block,),
        part="findings",
        number=section.findings_number,
    )
    if panels := [panel for panel in panels if panel.points]:
        yield Chart(
            name=section.findings_name,
            title=f"The differences in Table {section.findings_number}, with their intervals",
            caption="A hollow marker's interval includes zero."
            + f" Only the first {CURVES} systems are drawn." * (len(labels) > CURVES),
            plots=panels,
            part="findings",
            number=section.findings_number,
            systems=labels[:CURVES],
        )


def _build_panel(answer: Answer, title: str, labels: Sequence[str]) -> Curves:
    """A point's x is the index of its system."""
    points = {}
    scale = answer.column.scale
    for index, label in enumerate(labels):
        if (test := answer.tests.get(label)) and test.interval:
            points[label] = [
                (float(index), test.effect.value * scale, test.interval[0] * scale, test.interval[1] * scale)
            ]
    return Curves(Plot([], answer.column, title=title), points)


def _describe_reversals(answer: Answer, number: int) -> list[str]:
    labels_by_variants = defaultdict(list)
    for label, variants in answer.reversals.items():
        if variants and answer.tests[label].sign:
            labels_by_variants[join_words(variants)].append(label)
    cases = [f"at {variants} for {join_words(labels)}" for variants, labels in labels_by_variants.items()]
    return (
        [f"In question {number}, removing a fixed share of the tokens reverses the sign {'; '.join(cases)}."]
        if cases
        else []
    )
