"""Running a study. All of a model's probes go through the engine together, one chunk of sentences at a time."""

import logging
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from levtprobe.decode.trace import Trace
from levtprobe.errors import InputError
from levtprobe.files.hashing import digest
from levtprobe.metrics.catalog import CorpusMetric
from levtprobe.plugins import is_built_in
from levtprobe.processes import ONE_PROCESS, Processes
from levtprobe.progress import Progress, silent
from levtprobe.results.definitions import get_system_definitions
from levtprobe.results.layout import Key
from levtprobe.results.measurements import Collector, Measurements, load_rows, save_rows
from levtprobe.results.output_check import OutputCheck, OutputChecker
from levtprobe.results.result import Result
from levtprobe.results.seeds import merge_seeds
from levtprobe.results.significance import assign_units
from levtprobe.results.store import Store
from levtprobe.study.line import Line, score_together
from levtprobe.study.planning import Job, Plan, Study
from levtprobe.study.probe_checks import check_rows, unmeasured_names
from levtprobe.study.system import System

log = logging.getLogger(__name__)

CHUNK_LINES = {"cpu": 256, "gpu": 1024}
SCORED_TOGETHER = 32  # Lines whose outputs a plugin's metric gets in one batch.

Decoded = dict[Job, tuple[Line, dict[Any, Trace]]]


def run_study(
    study: Study, plans: Sequence[Plan], store: Store, progress: Progress = silent, processes: Processes = ONE_PROCESS
) -> list[Result]:
    """Make and store every result that the store lacks. Under torchrun, only the main process gets them back."""
    if processes.size > 1 and (timed := next((probe for probe in study.probes if probe.timed), None)):
        raise InputError(f"{timed.name} times one process on its own. Run it without torchrun.")
    if len(plans) == 1:  # One model alone says nothing about the order of the systems, so it keeps its stored place.
        earlier = {job: store.earlier(job.result) or job.result for job in plans[0].jobs}
        jobs = [replace(job, result=replace(job.result, order=own.order)) for job, own in earlier.items()]
        plans = [replace(plans[0], jobs=jobs)]
    _log_redefinitions(plans, store)
    sizes = [sum(len(j.probe.conditions(j.system)) or 1 for j in plan.jobs if not _stored(j, store)) for plan in plans]
    results: list[Result] = []
    for index, plan in enumerate(plans):

        def show(share: float, index: int = index) -> None:
            progress(plans[index].system.spec.label, sum(sizes[:index]) + share * sizes[index], max(1, sum(sizes)))

        folder = store.folder / "work" / digest([plan.system.info.model, study.test.info.hash])
        with _locked(folder, processes):
            results += _ModelRun(study, plan, store, folder, show).run(processes)
    plugins = (probe for probe in study.probes if not is_built_in(type(probe)))
    for warning in (*study.warnings, *(text for probe in plugins for text in unmeasured_names(probe, results))):
        log.warning(warning)
    if cut := max((result.cut for result in results), default=0):
        log.warning("In one probe, %d sentence(s) were cut at the model's last position.", cut)
    return merge_seeds(results)


def _log_redefinitions(plans: Sequence[Plan], store: Store) -> None:
    for result in {job.result.system.label: job.result for plan in plans for job in plan.jobs[:1]}.values():
        definitions = get_system_definitions(result.system)
        earlier = store.earlier(result) if definitions else None
        if earlier and any(earlier.definitions.get(name, value) != value for name, value in definitions.items()):
            log.info(f"{result.system.label} has changed, so reports leave out its earlier results on this test set.")


def _stored(job: Job, store: Store) -> Result | None:
    return store.find(job.result) if job.is_reusable else None


@contextmanager
def _locked(folder: Path, processes: Processes) -> Iterator[None]:
    """One command at a time works on a model and a test set. Another waits, and then finds the results stored."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_suffix(".lock"))
    if processes.is_main:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another levtprobe command that is probing the same model and data.")
            lock.acquire()
    try:
        processes.wait()
        yield
    finally:
        lock.release()


class _ModelRun:
    """Each job's finished chunks are saved in a folder, so that a run can resume or be shared among processes."""

    def __init__(self, study: Study, plan: Plan, store: Store, folder: Path, show: Callable[[float], None]) -> None:
        self.study, self.plan, self.store, self.show = study, plan, store, show
        self.stored = {job: _stored(job, store) for job in plan.jobs}
        self.folders = {}
        for job in (job for job in plan.jobs if self.stored[job] is None):
            made_by = job.result.versions, job.result.probe_code
            self.folders[job] = folder / digest([job.result.key, job.result.notes, made_by])
        on_cpu = plan.system.spec.runtime.torch_device.type == "cpu"
        self.chunks = list(batched(study.test.numbers, CHUNK_LINES["cpu" if on_cpu else "gpu"]))

    def run(self, processes: Processes) -> list[Result]:
        if self.folders:
            processes.on_main(self._discard_plugins_chunks)
            self._measure(self.chunks[processes.rank :: processes.size])
        processes.wait()
        if not processes.is_main:
            return []
        if self.folders and processes.size > 1:  # A process that cannot reach this folder has left its share undone.
            self._measure(self.chunks)
        return [self.store.relabel(stored) if stored else self._finish(job) for job, stored in self.stored.items()]

    def _discard_plugins_chunks(self) -> None:
        for job, folder in self.folders.items():
            if not job.is_reusable:
                shutil.rmtree(folder, ignore_errors=True)

    def _path(self, job: Job, chunk: Sequence[int]) -> Path:
        return self.folders[job] / f"lines-{chunk[0]}-{chunk[-1]}.npz"

    def _measure(self, chunks: Sequence[Sequence[int]]) -> None:
        for done, chunk in enumerate(chunks):
            if not (jobs := [job for job in self.folders if not self._path(job, chunk).exists()]):
                continue
            collectors, cut = {job: Collector() for job in jobs}, Counter[Job]()
            checkers = {job.system: OutputChecker() for job in jobs if job.checks_output}
            details: dict[Job, list[Any]] = {job: [] for job in jobs}
            waiting: dict[Job, list[Any]] = {job: [] for job in jobs if job.probe.measures_together}
            for place, decoded in enumerate(self._decode(jobs, chunk, checkers), 1):
                for job, (line, traces) in decoded.items():
                    if job in waiting:
                        waiting[job].append((line, traces))
                    else:
                        collectors[job].add(line.number, job.probe.measure(line, traces))
                    cut[job] += any(trace.cut for trace in traces.values())
                    if (found := job.probe.details(line, traces)) is not None:
                        details[job].append(found)
                self.show((done + place / len(chunk)) / len(chunks))
            for job, pairs in waiting.items():
                measured = job.probe.measure_together([line for line, _ in pairs], [traces for _, traces in pairs])
                for number, observations in zip(chunk, measured, strict=True):
                    collectors[job].add(number, observations)
            for job in jobs:
                check_rows(job.probe, rows := collectors[job].rows(), _statistics(job, rows))
                check = checkers[job.system].get_check() if job.checks_output else None
                save_rows(self._path(job, chunk), rows, {"cut": cut[job], "details": details[job], "check": check})

    def _decode(
        self, jobs: Sequence[Job], chunk: Sequence[int], checkers: dict[System, OutputChecker]
    ) -> Iterator[Decoded]:
        """Each job's line and traces, for one sentence after another. Each of `checkers` gets its plain output."""
        conditions = {job: job.probe.conditions(job.system) for job in jobs}
        sentences = list(map(self.plan.system.data.sentence, chunk))
        systems = {job.system for job in jobs}
        entries = [entry for job in jobs for entry in conditions[job].values()]
        decoded = self.plan.system.decode(sentences, entries + [system.condition() for system in checkers])
        waiting: list[Decoded] = []
        for sentence, traces in zip(sentences, decoded, strict=True):
            cache: dict[Any, Any] = {"sentence": sentence}
            lines, remaining = {system: Line(system, sentence.line, cache) for system in systems}, iter(traces)
            waiting.append(
                {job: (lines[job.system], {key: next(remaining) for key in conditions[job]}) for job in jobs}
            )
            for (system, checker), trace in zip(checkers.items(), remaining, strict=True):
                line = lines[system]
                output = tuple(line.tokens(trace.output))
                checker.add_line(line.source, line.reference, output, cut=trace.cut or trace.hit_beam_limit)
            if len(waiting) == SCORED_TOGETHER or sentence is sentences[-1]:
                _score_outputs(waiting)
                yield from waiting
                waiting = []

    def _finish(self, job: Job) -> Result:
        rows, extras = load_rows([self._path(job, chunk) for chunk in self.chunks])
        combinations = tuple(job.probe.combinations(job.system))
        units = assign_units(self.study.test.sources.lines)
        measurements = Measurements(rows, _statistics(job, rows), combinations, self.study.test.domains, units)
        check = (
            OutputCheck.from_parts([OutputCheck(**extra["check"]) for extra in extras]) if job.checks_output else None
        )
        result = replace(job.result, cut=sum(extra["cut"] for extra in extras), output_check=check)
        result = self.store.save(result, measurements, (row for extra in extras for row in extra["details"]))
        shutil.rmtree(self.folders[job])
        with suppress(OSError):
            self.folders[job].parent.rmdir()
        return result


def _score_outputs(lines: Sequence[Decoded]) -> None:
    """Score the outputs with the metrics that are not sacrebleu's, before the probes ask for them one by one."""
    scored = (pair for decoded in lines for job, pair in decoded.items() if "metrics" in job.probe.reads)
    if outputs := [(line, trace.output) for line, traces in scored for trace in traces.values()]:
        scoring = outputs[0][0].system.scoring
        for metric in scoring.reported:
            if not isinstance(scoring.named(metric), CorpusMetric):
                score_together(metric, outputs)


def _statistics(job: Job, keys: Iterable[Key]) -> dict[str, str]:
    return {metric: _statistic(job, metric) for _, metric in keys}


def _statistic(job: Job, metric: str) -> str:
    if metric in job.probe.statistics:
        return job.probe.statistics[metric]
    if "metrics" in job.probe.reads and metric in job.system.scoring.reported:
        return job.system.scoring.named(metric).statistic
    return metric[:4] if metric.startswith(("bleu", "chrf")) else "ratio"
