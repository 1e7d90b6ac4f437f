"""Describing a section's systems, so that a reader knows what each label means."""

from collections.abc import Iterator

from levtprobe.errors import counted
from levtprobe.model.architectures import ARCHITECTURES
from levtprobe.report.findings.prose import Paragraph, Span
from levtprobe.report.names import describe_settings, shorten
from levtprobe.report.outline import Section
from levtprobe.results.result import FROM_MATCHES, SystemInfo


def describe_systems(section: Section) -> Iterator[Paragraph]:
    systems: dict[str, SystemInfo] = {}
    for result in (result for experiment in section.experiments for result in experiment.comparison.shown):
        # A probe that ignores the decoding options does not record them.
        if result.system.model and len(result.system.options) >= len(
            systems.get(result.system.label, result.system).options
        ):
            systems[result.system.label] = result.system
    repeats = {
        label
        for label, own in systems.items()
        if own.matches and label.removesuffix(FROM_MATCHES) in systems.keys() - {label}
    }
    spans: list[str | Span] = []
    for label, system in systems.items():
        if label not in repeats:
            spans += [" ", Span(label, "strong"), f": {', '.join(_facts(system))}."]
    if repeats:
        spans += [" ", Span(FROM_MATCHES, "strong"), ": the same model, started from translation-memory matches."]
    if spans:
        yield Paragraph.of("text", *spans[1:])


def _facts(system: SystemInfo) -> Iterator[str]:
    training, architecture = system.training, ARCHITECTURES.get(system.arch)
    if training.description:
        yield shorten(training.description, 300).removesuffix(".")
    else:
        yield architecture.title if architecture else "Given by its outputs"
        if training.distilled:
            yield "distilled"
        if training.with_memory:
            yield "trained with a memory"
    if system.series is not None and system.updates is not None:
        yield f"after {counted(system.updates, 'update')}"
    if system.seeds > 1:
        yield f"the mean of {system.seeds} seeds"
    if system.options:
        yield f"decoded with {describe_settings(system.options)}"
    if system.matches:
        yield "started from translation-memory matches"
