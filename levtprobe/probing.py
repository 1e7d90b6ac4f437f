"""Running probes from Python."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from levtprobe.checkpoint.labels import split_label
from levtprobe.checkpoint.load import LoadOptions
from levtprobe.checkpoint.locate import locate
from levtprobe.decode.decoding import Decoding
from levtprobe.findings import Findings, in_memory
from levtprobe.metrics.catalog import Metric, choose_metrics
from levtprobe.metrics.scoring import ScoringOptions
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.output_files.output_file import OutputFile
from levtprobe.plugins import installed_plugins
from levtprobe.probes.base import Probe
from levtprobe.probes.registry import available_probes, probe_named
from levtprobe.results.store import Store
from levtprobe.study.planning import Study
from levtprobe.study.runner import run_study
from levtprobe.study.system_specs import SystemSpec, first_pipeline, joined, model_systems
from levtprobe.study.systems_file import read_systems
from levtprobe.study.test_set import TestSet

ProbeName = str | Probe | type[Probe]
ModelName = Model | str | Path
Seeds = ModelName | list[ModelName]
Hyp = str | Path | Sequence[str] | OutputFile  # A file, or the translations themselves.


def probe(
    probes: ProbeName | Sequence[ProbeName],
    models: ModelName | Sequence[str | Path] | Mapping[str, Seeds | tuple[Seeds, Decoding]] | None = None,
    test: TestSet | None = None,
    *,
    hyps: Mapping[str, Hyp] | None = None,
    systems: Path | str | None = None,
    langs: str | None = None,
    decoding: Decoding | None = None,
    runtime: Runtime | None = None,
    seed: int = 1,
    results: Path | str | None = None,
    metrics: str | Sequence[str | Metric] | None = None,
    tokenize: str | None = None,
    lowercase: bool | None = None,
    force: bool = False,
    plugins: Sequence[str | Path] = (),
) -> Findings:
    """Run probes, given by name or as objects, on models named as for `-m` or in a dictionary by label.

    In the dictionary, a list is the seeds of one system, and a model may come with its own `Decoding`. `hyps` holds
    systems that are given by their outputs. With no `test`, the probes run on the bundled sample.
    With `results`, they are stored in that folder for `levtprobe report`.
    """
    plugins = [*installed_plugins(), *([plugins] if isinstance(plugins, str | Path) else plugins)]
    given, known = [probes] if isinstance(probes, str | Probe | type) else list(probes), available_probes(plugins)
    usual = [name for name, kind in known.items() if kind.in_all]
    entries = [one for entry in given for one in (usual if entry == "all" else [entry])]
    named = (probe_named(entry, known) if isinstance(entry, str) else entry for entry in entries)
    chosen = [entry() if isinstance(entry, type) else entry for entry in named]
    loading = LoadOptions(langs=langs, force=force)
    defaults = SystemSpec("", decoding=decoding or Decoding(), runtime=runtime or Runtime())
    specs = joined(
        _model_specs(models or (() if hyps or systems else "levt"), loading, defaults),
        *(read_systems(Path(systems), loading, defaults) if systems else ()),
        [
            SystemSpec(label, runtime=defaults.runtime, outputs=_open_outputs(label, hyp))
            for label, hyp in (hyps or {}).items()
        ],
    )
    scoring = ScoringOptions(choose_metrics(metrics, plugins), tokenize, lowercase)
    test, words = test or TestSet.bundled_sample(), first_pipeline(specs, loading)
    study = Study(chosen, test, seed, scoring, force, skip="all" in given, words=words)
    with TemporaryDirectory() as scratch:
        found = run_study(study, study.plan(specs), Store(Path(results or scratch)))
        return Findings([in_memory(result, result.numbers()) for result in found])


def _model_specs(models: Any, loading: LoadOptions, defaults: SystemSpec) -> list[SystemSpec]:
    if not isinstance(models, Model | Mapping):
        names = map(str, [models] if isinstance(models, str | Path) else models)
        return model_systems(
            list(map(split_label, names)), loading, decoding=defaults.decoding, runtime=defaults.runtime
        )
    specs = []
    for label, entry in ({"model": models} if isinstance(models, Model) else models).items():
        seeds, own = entry if isinstance(entry, tuple) else (entry, defaults.decoding)
        spec = replace(
            defaults, label=label, decoding=own, own_settings=(*own.changed(),) if entry is not seeds else ()
        )
        for model in seeds if isinstance(seeds, list) else [seeds]:
            if isinstance(model, Model):
                specs.append(replace(spec, load=partial(lambda loaded: loaded, model)))
            else:
                specs.append(replace(spec, load=partial(loading.read, path := locate(model)), path=path))
    return specs


def _open_outputs(label: str, hyp: Hyp) -> OutputFile:
    return hyp if isinstance(hyp, OutputFile) else OutputFile(hyp, name=f"the outputs of {label}")
