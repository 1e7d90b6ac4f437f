from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial, wraps
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from levtprobe.cli import options
from levtprobe.cli.command_builder import options_of, with_parameters
from levtprobe.cli.console import progress_bar, say
from levtprobe.cli.options import flag, option
from levtprobe.errors import InputError

if TYPE_CHECKING:
    from levtprobe.cli.probe_options import ProbeChoice
    from levtprobe.study.data_options import DataOptions
    from levtprobe.study.encoded_test_set import Resources
    from levtprobe.study.planning import Plan
    from levtprobe.study.system_specs import OutputOptions

Format = Literal["table", "json", "csv"]
_DATA, _SOME = "Data", options.SOME_PROBES
_MODELS = f"{options.MODEL_HELP} Or a run's folder, or a glob. Repeat it for several. One label on several makes seeds."
_HYP = "A system given by its output, as lines, JSONL, a table, WMT XML or a log. Repeat it for several."
_METRICS = "Any of bleu, chrf, chrf++, ter, bleu-tokenized, bleu-compound-split, bertscore and plugins' metrics."


def _parse_output_options(
    hyp: Annotated[list[str] | None, option("--hyp", _HYP, metavar="[LABEL=]FILE")] = None,
    init: Annotated[Path | None, option("--init", "Your own starts, such as outputs to post-edit.", _DATA)] = None,
    hyp_field: options.HypField = None,
    hyp_marker: options.HypMarker = None,
    encoded: options.Encoded = False,
    encoding: options.Encoding = "utf-8",
) -> "OutputOptions":
    from levtprobe.study.system_specs import OutputOptions

    return OutputOptions(hyp or (), init, hyp_field or (), hyp_marker or (), encoding, encoded)


def _data(
    output_options: Annotated["OutputOptions", _parse_output_options],
    src: Annotated[Path | None, option("--src", "The sources, as lines or in WMT's SGML or XML.", _DATA)] = None,
    ref: Annotated[list[Path] | None, option("--ref", "Their references. Repeat it for several.", _DATA)] = None,
    test_set: Annotated[str | None, option("--test-set", "A public set from sacrebleu, such as wmt14.", _DATA)] = None,
    tm: Annotated[Path | None, option("--tm", "Each line's memory match, or a blank for none.", _DATA)] = None,
    tm_scores: Annotated[Path | None, option("--tm-scores", "The matches' similarities.", _DATA)] = None,
    domains: Annotated[Path | None, option("--domains", "Each line's domain.", _DATA)] = None,
    memory_src: Annotated[Path | None, option("--memory-src", "A memory's sources, or a TMX file.", _DATA)] = None,
    memory_ref: Annotated[Path | None, option("--memory-ref", "Their translations.", _DATA)] = None,
    memory_domains: Annotated[Path | None, option("--memory-domains", "Their domains.", _DATA)] = None,
    encoded: options.Encoded = False,
    encoding: options.Encoding = "utf-8",
    data: options.DataFolder = None,
    split: options.Split = None,
) -> "DataOptions":
    from levtprobe.study.data_options import DataOptions

    init = output_options.open_init()
    memory = memory_src, memory_ref, memory_domains
    return DataOptions(src, ref or (), test_set, tm, tm_scores, domains, init, *memory, encoded, encoding, data, split)


def _resources(
    stop_words: Annotated[Path | None, option("--stop-words", "Replaces the language's stop words.", _SOME)] = None,
    lexicon: Annotated[Path | None, option("--lexicon", "Replaces the language's word list.", _SOME)] = None,
    fit_src: Annotated[
        Path | None, option("--fit-src", "Sources to fit lengths on, if a model has no fit.", _SOME)
    ] = None,
    fit_ref: Annotated[Path | None, option("--fit-ref", "Their references.", _SOME)] = None,
    encoded: options.Encoded = False,
    encoding: options.Encoding = "utf-8",
) -> "Resources":
    from levtprobe.study.encoded_test_set import Resources

    options.check_together(fit_src=fit_src, fit_ref=fit_ref)
    return Resources(stop_words, lexicon, (fit_src, fit_ref) if fit_src and fit_ref else None, encoding, encoded)


def command(
    choice: "ProbeChoice",
    data_options: Annotated["DataOptions", _data],
    output_options: Annotated["OutputOptions", _parse_output_options],
    resources: Annotated["Resources", _resources],
    loading: options.TextLoading,
    decoding: options.Decoding,
    runtime: options.Runtime,
    model: Annotated[
        list[str] | None, option("--model -m", _MODELS, None, "the bundled ones", metavar="[LABEL=]MODEL")
    ] = None,
    systems: Annotated[Path | None, option("--systems", "A TOML file of systems, each with its settings.")] = None,
    form: Annotated[Format, option("--format", "How to print the results.", default=True)] = "table",
    results: options.Results = options.REPORTS,
    baseline: options.Baseline = None,
    metrics: Annotated[str | None, option("--metrics", _METRICS, options.SCORING, "bleu,chrf")] = None,
    tokenize: options.Tokenize = None,
    lowercase: options.Lowercase = None,
    beam: options.Beam = None,
    seed: options.Seed = 1,
) -> None:
    """Run experiments on systems, print the results and store them for `report`.

    With no data, the probes run on the bundled sample.
    """
    from levtprobe import bundled
    from levtprobe.checkpoint.labels import split_label
    from levtprobe.metrics.catalog import choose_metrics
    from levtprobe.metrics.scoring import ScoringOptions
    from levtprobe.processes import join_processes
    from levtprobe.report.formats.printing import print_results
    from levtprobe.results.records import check_baseline
    from levtprobe.results.store import Store
    from levtprobe.study.planning import Study
    from levtprobe.study.runner import run_study
    from levtprobe.study.system_specs import SystemSpec, first_pipeline, joined, model_systems
    from levtprobe.study.systems_file import read_systems
    from levtprobe.study.training_matches import store_training_matches

    store, probes = Store(results), choice.probes(has_init=data_options.init is not None)
    if [probe.name for probe in probes] == ["tm-matches"] and data_options.is_prepared_training_set:
        assert data_options.folder is not None
        print_results([store_training_matches(probes[0], data_options.folder, seed, store)], form)
        return
    scoring = ScoringOptions(choose_metrics(metrics, choice.plugins), tokenize, lowercase)
    own_options: dict[str, Any] = {
        name: value for name, value in {"decoding": decoding, "beam": beam}.items() if value is not None
    }
    loading = replace(loading, data=data_options.folder)
    names = [split_label(name) for name in model or ()]
    if not (model or output_options.hyps or systems):
        names = [(name, str(bundled.MODELS / name)) for name in bundled.MODEL_NAMES]
    defaults: dict[str, Any] = {"runtime": runtime, **own_options}
    specs = joined(
        model_systems(names, loading, **defaults),
        *(read_systems(systems, loading, SystemSpec("", **defaults), data_options.encoding) if systems else ()),
        output_options.create_systems(runtime),
    )
    with join_processes(runtime.device) as processes, progress_bar(processes.is_main) as show:
        pipeline = first_pipeline(specs, loading)
        test = data_options.read(pipeline, show)
        study = Study(probes, test, seed, scoring, loading.force, resources, "all" in choice.names, pipeline)
        plans = study.plan(specs)
        _check_used(plans, choice, vars(data_options) | vars(resources) | vars(scoring) | own_options)
        check_baseline(baseline, (job.result for plan in plans for job in plan.jobs))
        if processes.is_main:
            labels = dict.fromkeys(f"“{spec.label}”" if "," in spec.label else spec.label for spec in specs)
            say(f"Probing {', '.join(labels)} on {test.info.name}.")
            for line in study.skipped.lines():
                say(line, "yellow")
        found = run_study(study, plans, store, show, processes)
    if found:
        print_results(found, form, baseline, with_findings="all" in choice.names)
    if form != "table":  # A table has the signatures in its notes.
        for name, text in {name: text for own in found for name, text in own.signatures.items()}.items():
            say(f"{name} signature: {text}")
        for hardware in {own.settings["hardware"] for own in found if "hardware" in own.settings}:
            say(f"Timed on {hardware}.")


def command_for(arguments: Sequence[str]) -> Callable[..., Any]:
    """`command`, with the options of the built-in probes and of the plugins that these arguments name."""
    from levtprobe.cli.probe_options import probe_group

    taken = [flag(name) for name in options_of(command)] + ["--dict", "--format", "--plugin", "--help"]
    choice, *others = signature(command).parameters.values()
    choice = choice.replace(annotation=Annotated["ProbeChoice", probe_group(arguments, taken)])
    return with_parameters(wraps(command)(partial(command)), [choice, *others])


def _check_used(plans: Sequence["Plan"], choice: "ProbeChoice", given: dict[str, Any]) -> None:
    """Refuse an option that none of the chosen probes uses."""
    from levtprobe.decode.applicable import check_options

    jobs = [job for plan in plans for job in plan.jobs]
    labels = ", ".join(dict.fromkeys(plan.system.spec.label for plan in plans))
    subject = f"`probe {' '.join(choice.names)}` with {labels}"
    read = {other for job in jobs for other in job.system.others.values()}
    decoded = (p.system for p in plans if p.system in read or any(job.probe.uses_decoding for job in p.jobs))
    architectures = {system.architecture for system in decoded if system.architecture}
    check_options(given.get("decoding"), given.get("beam"), architectures, subject)
    reads = {name for job in jobs for name in job.probe.reads}
    from_matches, scores = any(job.system.from_matches for job in jobs), any(job.probe.reports_bleu for job in jobs)
    used = {name: name in reads for name in ("init", "stop_words", "lexicon", "metrics")} | {
        "tm": from_matches,
        "tm_scores": "similarities" in reads,
        "memory_src": from_matches or "similarities" in reads,
        "fit": any("fit" in job.probe.reads and not job.system.fit for job in jobs),
        "tokenize": scores,
        "lowercase": scores,
    }
    own_fields = {field.name for job in jobs for field in fields(job.probe)}
    unused = [name for name, is_used in used.items() if given.get(name) is not None and not is_used]
    if name := next(iter(unused + [name for name in choice.given if name not in own_fields]), None):
        hint = {"init": " To start from your own sentences, use --tm.", "fit": " A model's own fit comes first."}
        shown = flag("fit_src" if name == "fit" else name)
        raise InputError(f"{shown} does not apply to {subject}. Leave it out.{hint.get(name, '')}")
