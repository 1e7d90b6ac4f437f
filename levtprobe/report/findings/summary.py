"""Assembling a section's findings. Every statement in them describes a measured figure."""

from collections.abc import Iterator, Sequence

from levtprobe.errors import counted
from levtprobe.report.comparison import get_warnings
from levtprobe.report.figures.charts import Chart
from levtprobe.report.findings.claims import TestedClaim
from levtprobe.report.findings.evidence import Evidence, TestFamily
from levtprobe.report.findings.headline import Headline
from levtprobe.report.findings.prose import Paragraph, Span
from levtprobe.report.findings.questions import Answer, answer_headline, answer_question, build_exhibits
from levtprobe.report.findings.systems import describe_systems
from levtprobe.report.names import describe_size, join_words
from levtprobe.report.outline import Section
from levtprobe.report.tables.table import INCONCLUSIVE_MARK, PrintedTable
from levtprobe.results.result import Result
from levtprobe.results.significance import FEWEST_FOR_INTERVAL

Element = Paragraph | PrintedTable | Chart


def write_findings(section: Section) -> list[Element]:
    comparisons = [experiment.comparison for experiment in section.experiments]
    results = [result for comparison in comparisons for result in comparison.shown if result.system.model]
    degenerate_labels = set().union(*(comparison.degenerate_labels for comparison in comparisons))
    system_tests = TestFamily()
    other_tests = TestFamily()
    headlines = []
    answers: list[Answer] = []
    claims = []
    for experiment in section.experiments:
        evidence = Evidence(experiment, degenerate_labels)
        layout = experiment.comparison.layout
        if layout.headline and layout.scores:
            headlines.append(Headline(evidence, system_tests))
            answers += answer_headline(headlines[-1])
        answers += [answer_question(question, evidence, other_tests) for question in layout.questions]
        claims += [TestedClaim(claim, evidence, other_tests) for claim in layout.claims]

    test_count = system_tests.test_count + other_tests.test_count
    labels = list(dict.fromkeys(result.system.label for result in results))
    statements: list[Element] = [paragraph for headline in headlines for paragraph in headline.write_paragraphs()]
    legend = (
        f"“{INCONCLUSIVE_MARK}” marks an inconclusive difference." if any(answer.tests for answer in answers) else ""
    )
    statements += build_exhibits(section, answers, labels, legend)
    statements += (paragraph for claim in claims for paragraph in claim.write_paragraphs())
    sound_results = [result for result in results if result.system.label not in degenerate_labels]
    if statements:
        statements.insert(0, _describe_method(section, sound_results, test_count))
    elif sound_results or not results:
        statements = [Paragraph.of("text", "These probes state no findings. Their results are in their tables.")]
    return [*_write_warnings(results, degenerate_labels), *describe_systems(section), *statements]


def _write_warnings(results: Sequence[Result], degenerate_labels: set[str]) -> Iterator[Paragraph]:
    labels_by_warning: dict[str, dict[str, None]] = {}  # The inner dictionaries are ordered sets.
    for result in sorted(results, key=lambda result: result.system.label not in degenerate_labels):
        for warning in get_warnings(result):
            labels_by_warning.setdefault(warning, {})[result.system.label] = None
    all_labels = dict.fromkeys(result.system.label for result in results)
    for warning, labels in labels_by_warning.items():
        subject = "all systems" if len(labels) == len(all_labels) > 1 else join_words(list(labels))
        yield Paragraph.of("item", Span(f"Warning for {subject}.", "strong"), f" {warning}")
    if excluded := [label for label in all_labels if label in degenerate_labels]:
        yield Paragraph.of("text", f"Because of that output, the findings leave out {join_words(excluded)}.")


def _describe_method(section: Section, results: Sequence[Result], test_count: int) -> Paragraph:
    sentences = [f" {describe_size(section.data)}."]
    if test_count:
        seed_counts = {result.system.seeds for result in results}
        coverage = (
            "sentences and of seeds" if 1 not in seed_counts else "sentences, and of seeds where a system has several"
        )
        if seed_counts == {1}:
            coverage = "sentences, but not the variation between training runs"
        sentences.append(
            f"Intervals are 95%, corrected for {counted(test_count, 'test')}. They cover the choice of {coverage}. "
            "A difference is inconclusive unless its interval excludes zero."
        )
    elif (section.data.distinct_lines or section.data.lines) < FEWEST_FOR_INTERVAL:
        sentences.append(
            f"An interval needs {FEWEST_FOR_INTERVAL} distinct sentences, so every difference is inconclusive."
        )
    return Paragraph.of("text", Span("Evidence.", "strong"), " ".join(sentences))
