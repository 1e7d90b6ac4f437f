"""Comparing the systems' scores: each with the baseline, and those that differ in their training with each other."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from levtprobe.report.findings.evidence import EffectTest, Evidence, TestFamily
from levtprobe.report.findings.prose import Paragraph, Span, cite_table
from levtprobe.report.names import join_words, shorten
from levtprobe.results.result import FROM_MATCHES, SystemInfo
from levtprobe.results.training import RECIPE_PARTS

FACTORS = {"distilled": "distillation", "with_memory": "memory training"}  # By field of `Training`.
DECLARED_FACTOR = "the declared factor"


class Pair(NamedTuple):
    """A system that has `factor`, and a control that lacks it."""

    factor: str
    label: str
    control: str
    differences: tuple[str, ...] = ()  # What else differs.
    unrecorded: tuple[str, ...] = ()  # What could differ too.
    is_declared: bool = False

    @property
    def is_controlled(self) -> bool:
        return self.is_declared or not (self.differences or self.unrecorded)


class Headline:
    """The baseline is the report's, or the first system that remains if that one's output is degenerate."""

    def __init__(self, evidence: Evidence, family: TestFamily) -> None:
        comparison = evidence.experiment.comparison
        self.column = comparison.layout.scores[0]
        self.table = evidence.find_table("", self.column)
        key = "default", self.column.metric
        estimates = {label: by_key[key] for label, by_key in evidence.estimates.items() if key in by_key}
        self.scores = {label: estimate.value or 0 for label, estimate in estimates.items()}
        self.systems = {
            result.system.label: result.system for result in comparison.shown if result.system.label in estimates
        }
        self.baseline = comparison.baseline.system.label
        if self.baseline not in estimates:
            self.baseline = next(iter(estimates), "")
        self.pairs = list(find_pairs(self.systems))
        label_pairs = [(label, self.baseline) for label in estimates if label != self.baseline]
        label_pairs += [(pair.label, pair.control) for pair in self.pairs]
        self.tests: dict[tuple[str, str], EffectTest] = {}
        for label, other in dict.fromkeys(label_pairs):
            if test := family.add_test(estimates[label], estimates[other]):
                self.tests[label, other] = test

    def write_paragraphs(self) -> Iterator[Paragraph]:
        if not self.scores:
            return
        outcomes: dict[str, list[str]] = {"Better": [], "Worse": [], "The same score": [], "Inconclusive": []}
        for label in sorted(self.scores, key=lambda label: -self.column.merit(self.scores[label])):
            if test := self.tests.get((label, self.baseline)):
                outcomes[self._get_outcome(test)].append(label)
        score = f"{self.column.show(self.scores[self.baseline])} {self.column.label}"
        subject = f"The baseline, {self.baseline}," if len(self.scores) > 1 else self.baseline
        lists = "".join(f" {outcome}: {', '.join(labels)}." for outcome, labels in outcomes.items() if labels)
        yield Paragraph.of(
            "text", Span("Quality.", "strong"), f" {subject} scores {score}", *cite_table(self.table), f".{lists}"
        )
        yield from self._write_pairs()

    def _get_outcome(self, test: EffectTest) -> str:
        if not test.sign:
            return "The same score" if test.effect.is_exactly_zero else "Inconclusive"
        return "Better" if (test.sign > 0) == (self.column.best == "highest") else "Worse"

    def _write_pairs(self) -> Iterator[Paragraph]:
        """Pairs that lead to the same statement share it."""
        groups = defaultdict(list)
        for pair in self.pairs:
            if test := self.tests.get((pair.label, pair.control)):
                groups[self._write_statement(pair, test)].append((pair, test))
        has_matches = any(system.matches for system in self.systems.values())
        for (lead, ending), group in sorted(groups.items(), key=lambda item: bool(item[0][1])):
            starts = {"matches" if self.systems[pair.label].matches else "an empty start" for pair, _ in group}
            condition = f" from {starts.pop()}" if has_matches and len(starts) == 1 else ""
            figures = (
                f"{pair.label} minus {pair.control} is {test.format_effect(self.column)}" for pair, test in group
            )
            yield Paragraph.of("item", f"{lead}{condition}: {'; '.join(figures)}. {ending}".strip())

    def _write_statement(self, pair: Pair, test: EffectTest) -> tuple[str, str]:
        """Return the words before and after the pair's figures."""
        metric = self.column.label
        if not pair.is_controlled:
            reasons = [f"also differ in {join_words(pair.differences)}"] if pair.differences else []
            reasons += [f"do not both record {join_words(pair.unrecorded)}"] if pair.unrecorded else []
            return (
                f"{metric} with and without {pair.factor}",
                f"These {', and '.join(reasons)}, so no cause is claimed.",
            )
        basis = "In a declared pair" if pair.is_declared else "All else recorded being equal"
        if not test.sign:
            return f"{basis}, {pair.factor} has an inconclusive effect on {metric}", ""
        return f"{basis}, {pair.factor} {'raises' if test.sign > 0 else 'lowers'} {metric}", ""


def find_pairs(systems: Mapping[str, SystemInfo]) -> Iterator[Pair]:
    """Yield each system's declared control, or else its closest control for each factor that it has."""
    for system in systems.values():
        if system.training.control is not None:
            control = systems.get(shorten(system.training.control + FROM_MATCHES * bool(system.matches)))
            if control:
                factors = [
                    FACTORS[name]
                    for name in FACTORS
                    if getattr(system.training, name) and not getattr(control.training, name)
                ]
                yield Pair(
                    factors[0] if len(factors) == 1 else DECLARED_FACTOR, system.label, control.label, is_declared=True
                )
            continue
        for name in (name for name in FACTORS if getattr(system.training, name)):
            candidates = [
                _compare_systems(name, system, other)
                for other in systems.values()
                if getattr(other.training, name) is False
                and (other.arch, other.matches) == (system.arch, system.matches)
            ]
            if candidates:
                yield min(candidates, key=_measure_distance)


def _measure_distance(pair: Pair) -> tuple[bool, int]:
    """A control that differs in a second factor is the last choice."""
    return bool({*pair.differences} & {*FACTORS.values()}), len(pair.differences + pair.unrecorded)


def _compare_systems(factor_name: str, system: SystemInfo, control: SystemInfo) -> Pair:
    values = {part: (system.recipe.get(part), control.recipe.get(part)) for part in RECIPE_PARTS}
    for name in FACTORS.keys() - {factor_name}:
        values[FACTORS[name]] = getattr(system.training, name), getattr(control.training, name)
    unrecorded = tuple(part for part, pair in values.items() if None in pair)
    differences = tuple(part for part, (first, second) in values.items() if part not in unrecorded and first != second)
    if system.options != control.options:
        differences += ("decoding options",)
    return Pair(FACTORS[factor_name], system.label, control.label, differences, unrecorded)
