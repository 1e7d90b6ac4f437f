"""Planning a study: which probes run on which systems, and what identifies each result."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from levtprobe.checkpoint.load import LoadOptions
from levtprobe.decode.decoding import changed_options
from levtprobe.errors import InputError
from levtprobe.files.hashing import as_json
from levtprobe.files.settings import to_table
from levtprobe.metrics.bertscore import BertScore
from levtprobe.metrics.scoring import ScoringOptions
from levtprobe.plugins import code_hash, is_built_in
from levtprobe.probes.base import Probe
from levtprobe.probes.registry import PROBES, layout_of
from levtprobe.results.definitions import get_metric_key, get_system_definitions
from levtprobe.results.result import FROM_MATCHES, DataInfo, Result, SystemInfo
from levtprobe.study.checked_systems import CheckedSystem, Checker
from levtprobe.study.encoded_test_set import Resources
from levtprobe.study.probe_checks import check_description, check_metric_names
from levtprobe.study.skipping import Skipped
from levtprobe.study.system import System
from levtprobe.study.system_specs import SystemSpec, model_systems
from levtprobe.study.test_set import TestSet
from levtprobe.study.versions import versions
from levtprobe.text.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class Job:
    """One probe on one system. `result` has everything but the numbers."""

    probe: Probe
    system: System
    result: Result

    @property
    def checks_output(self) -> bool:
        return self.probe.uses_decoding and self.probe.checks_output

    @property
    def is_reusable(self) -> bool:
        """Timings are never reused. Nor are the numbers of a user's probe or metric, which may depend on anything."""
        metrics = self.system.scoring.metrics if "metrics" in self.probe.reads else ()
        return not self.probe.timed and all(is_built_in(type(part)) for part in (self.probe, *metrics))


@dataclass(frozen=True, eq=False)
class Plan:
    """The jobs that one model, or one file of outputs, runs together."""

    system: CheckedSystem
    jobs: list[Job]


@dataclass
class Study:
    probes: Sequence[Probe]
    test: TestSet
    seed: int = 1
    scoring: ScoringOptions = field(default_factory=ScoringOptions)
    force: bool = False  # Whether the checks on the test set's form, language and dictionary are skipped.
    resources: Resources = field(default_factory=Resources)
    skip: bool = False  # Whether a probe that can run on no system is only listed in `skipped`. Else it is an error.
    words: Pipeline | None = None  # For a study whose systems are all files of outputs.
    skipped: Skipped = field(default_factory=Skipped, init=False)
    warnings: dict[str, None] = field(default_factory=dict, init=False)  # An ordered set.

    def plan(self, specs: Sequence[SystemSpec]) -> list[Plan]:
        """Check every system against the data before any decoding starts."""
        checker = Checker(self.test, self.resources, self.seed, self.force, self.words)
        systems = checker.check_all(specs)
        outputs = [system.given for system in systems if system.given is not None]
        scoring = self.test.scoring([data.side for data in checker.encoded.values()], self.scoring, outputs)
        for metric in scoring.metrics:
            if isinstance(metric, BertScore):
                metric.device = str(systems[0].spec.runtime.torch_device)
        probes = [probe for place, probe in enumerate(self.probes) if probe not in self.probes[:place]]
        others = {name: _other(name, systems, checker) for probe in probes for name in probe.other_systems()}
        plans, began, copies, labels = [], time.time(), Counter[str](), Counter[tuple[str, str]]()
        for place, checked in enumerate(systems):
            system = System(checked.data, scoring, checked.decoding, checked.fit, checked.architecture)
            system, jobs = replace(system, checked=checked, others=others), []
            for probe in (probe for probe in probes if probe.needs_model or place == 0):
                for start, (own_system, info) in enumerate(self._systems(probe, checked, system)):
                    fitted = probe.for_system(own_system)
                    result = self._result(fitted, checked, own_system, info, (began, 2 * place + start))
                    labels[result.table, info.label] += 1
                    if labels[result.table, info.label] > info.seeds:
                        raise InputError(f"Two systems would be called {info.label}. Give them other labels.")
                    copies[result.key] += 1
                    jobs.append(
                        Job(fitted, own_system, replace(result, system=replace(info, copy=copies[result.key] - 1)))
                    )
            plans.append(Plan(checked, jobs))
        if not self.skip:
            self.skipped.refuse_probes_that_never_run()
        return plans

    @cached_property
    def _data_info(self) -> DataInfo:
        sources = self.test.sources.lines
        return replace(self.test.info, distinct_lines=len({sources[number] for number in self.test.numbers}))

    def _systems(self, probe: Probe, checked: CheckedSystem, system: System) -> Iterator[tuple[System, SystemInfo]]:
        """The system from its usual start and from the matches, or nothing if the probe cannot run on it."""
        if not self.skipped.allows(probe, system, checked.info):
            return
        probe.check(system)
        info = replace(checked.info, options=_options(checked, probe.uses_decoding))
        yield system, info if probe.needs_model else SystemInfo("memory")
        if probe.from_matches and self.test.matches is not None and "revision" in system.offers:
            label, series = info.label + FROM_MATCHES, info.series and info.series + FROM_MATCHES
            yield (
                replace(system, from_matches=True),
                replace(info, label=label, matches=self.test.matches.hash, series=series),
            )

    def _result(
        self, probe: Probe, checked: CheckedSystem, system: System, info: SystemInfo, order: tuple[float, int]
    ) -> Result:
        scoring, notes, warnings, signatures = system.scoring, list(probe.notes(system)), list[str](), {}
        inputs = {name: system.hash_of(name) for name in ("domains", *probe.reads)}
        settings = to_table(probe) | {name: found for name, found in inputs.items() if found is not None}
        definitions = get_system_definitions(info)
        if "metrics" in probe.reads:
            check_metric_names(probe, scoring.metrics)
            custom_metrics = (metric for metric in scoring.metrics if not is_built_in(type(metric)))
            definitions |= {get_metric_key(metric.name): code_hash(type(metric)) for metric in custom_metrics}
        for name in probe.other_systems():
            other = system.others[name]
            settings[f"outputs of {name}"] = replace(other.info, options=_options(other)).identity
        if PROBES.get(probe.name, type(probe)) is not type(probe):  # A user's class that has a built-in probe's name.
            settings["class"] = type(probe).__qualname__
        if probe.uses_decoding:
            notes += _policy_notes(system) if system.stages else checked.notes()
            warnings += system.data.warnings
        if probe.reports_bleu:
            metrics = scoring.metrics if "metrics" in probe.reads else [scoring.named("bleu")]
            warnings += scoring.warnings()
            settings, signatures = settings | scoring.settings(), scoring.signatures(metrics)
        self.warnings |= dict.fromkeys(warnings)
        warnings += checked.warnings if probe.needs_model else ()
        self.warnings |= dict.fromkeys(f"{checked.info.label}: {warning}" for warning in checked.warnings)
        check_description(probe, layout := layout_of(probe, scoring.metrics))
        return Result(
            probe.name,
            info,
            self._data_info,
            self.seed,
            as_json(settings),
            title=probe.title or probe.name,
            caption=probe.caption,
            layout=layout,
            notes=tuple(notes),
            warnings=tuple(warnings),
            uses_decoding=probe.uses_decoding,
            definitions=definitions,
            defined_at=order[0],
            versions=versions() | {"device": checked.spec.runtime.torch_device.type},
            probe_code=code_hash(type(probe)),
            signatures=signatures,
            order=order,
        )


def _options(checked: CheckedSystem, uses_decoding: bool = True) -> dict[str, Any]:
    """The options that tell the system from the same model at its defaults."""
    if checked.architecture is None:
        return {}
    options = (
        asdict(checked.decoding) | {"beam": checked.spec.beam, "reranker": checked.reranker} if uses_decoding else {}
    )
    options = {name: value for name, value in options.items() if name in checked.architecture.settings}
    return changed_options(options | {"precision": checked.spec.runtime.precision}, checked.architecture)


def _other(name: str, systems: Sequence[CheckedSystem], checker: Checker) -> CheckedSystem:
    """The system with this label, or else the model with this name, at its default settings."""
    if not (found := [system for system in systems if system.spec.label == name]):
        try:
            specs = model_systems([(name, name)], LoadOptions(force=checker.force), runtime=systems[0].spec.runtime)
            found = [checker.check(specs[0])] * len(specs)
        except InputError as error:
            labels = ", ".join(dict.fromkeys(system.spec.label for system in systems))
            raise InputError(
                f"{name} is none of the systems ({labels}), and cannot be used as a model: {error} "
                "A file of outputs needs --hyp LABEL=FILE, and is then named by its label."
            ) from None
    if len(found) > 1:
        raise InputError(f"{name} stands for {len(found)} models or files, and the outputs of one are needed.")
    return found[0]


def _policy_notes(system: System) -> Iterator[str]:
    decoding = system.decoding
    if decoding.changed().keys() & {"delete_threshold", "first_length", "first_scale", "candidates"}:
        yield (
            "Plain decoding here means this system's own policy, which threshold 0.5 or rank 1 need not equal. "
            "A probe's own rule replaces the policy's for the head and the round that it alters."
        )
    if decoding.uses_fit:
        yield f"The policy's first length uses the model's fit: {decoding.check_fit(system.fit).describe()}."
