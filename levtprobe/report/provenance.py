"""What made a section's numbers, as terms and their descriptions."""

from collections.abc import Iterator

from levtprobe.report.names import describe_data, describe_settings, shorten
from levtprobe.report.outline import Section
from levtprobe.results.result import SystemInfo


def provenance(section: Section) -> Iterator[tuple[str, str]]:
    results = [result for experiment in section.experiments for result in experiment.comparison.results]
    yield "Data", f"{describe_data(results[0].data)}; hash {results[0].data.hash}"
    yield "Seed", str(results[0].seed)
    systems = (result.system for result in sorted(results, key=lambda result: result.order) if result.system.model)
    yield from dict.fromkeys((f"System {system.label}", _system(system)) for system in systems)

    by_settings: dict[str, list[str]] = {}
    for experiment in section.experiments:
        for name, value in experiment.comparison.first.settings.items():
            if value is not None and value is not False:
                by_settings.setdefault(describe_settings({name: value}), []).append(experiment.name)
    for setting, names in by_settings.items():
        yield "Setting", f"{setting} ({'every probe' if len(names) == len(section.experiments) else ', '.join(names)})"

    made: dict[tuple[tuple[str, str], ...], dict[str, list[str]]] = {}
    for result in results:
        made.setdefault(tuple(result.versions.items()), {}).setdefault(result.probe, []).append(result.system.label)
    if len(made) > 1:
        yield "Warning", "These results come from different versions, code or devices. Run `probe` again to align them."
    for environment, probes in made.items():
        if len(made) > 1:
            yield "Made as follows", "; ".join(f"{shorten(p)} on {', '.join(own)}" for p, own in probes.items())
        if environment:
            yield "Versions", describe_settings(dict(environment))
    yield from dict.fromkeys((f"{name} signature", text) for own in results for name, text in own.signatures.items())


def _system(system: SystemInfo) -> str:
    facts = {
        "model": system.model,
        "vocabulary": system.vocabulary,
        "matches": system.matches,
        "architecture": system.arch,
        **system.options,
        "updates": system.updates,
        "seeds": system.seeds if system.seeds > 1 else None,
    }
    return describe_settings({name: value for name, value in facts.items() if value not in (None, "")})
