"""The benchmark's rows for decoding and for the probes."""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from time import perf_counter

import sacrebleu
import torch
from base_size import base_size
from rig import STUDY, Rig, Row, Run, levtprobe, run

from levtprobe import BestOf, Model, Runtime, TestSet, Translator, load_model
from levtprobe.probes.registry import PROBES
from levtprobe.study.planning import Study
from levtprobe.study.system_specs import SystemSpec

PRECISIONS = ("fp32", "fast")
SHORT_REPEATS = 3  # A run of a few seconds is noisy, so it is always repeated.


def same_lines(ours: list[str], theirs: list[str]) -> str:
    return f"{sum(a == b for a, b in zip(ours, theirs, strict=True)):,} of {len(ours):,} lines the same"


def whole_process(rig: Rig, work: str, model: Path, lines: int, *options: str) -> Iterator[Row]:
    """Tokens in and tokens out, for both. fairseq's input is binarised beforehand."""
    theirs, expected, batch = rig.generate(model, lines, *options) if rig.python else (None, [], 0)
    scores = []
    for precision in PRECISIONS:
        arguments = "translate", "-m", model, "-i", rig.tokens(lines), "--encoded", "--precision", precision
        runs = [levtprobe(*arguments, "--device", rig.device) for _ in range(max(rig.repeats, SHORT_REPEATS))]
        outputs = runs[0].output.splitlines()
        texts = [rig.model.pipeline.target.detokenize(line.split()) for line in outputs]
        scores.append(sacrebleu.corpus_bleu(texts, [rig.references[:lines]]).score)
        remarks = [f"{max(one.megabytes for one in runs):,.0f} MB"]
        if precision == "fast":
            remarks.append(f"{Runtime(rig.device, 'fast').precision}, BLEU {scores[1] - scores[0]:+.2f}")
        elif expected:
            remarks.append(f"{same_lines(outputs, expected)}; fairseq at {batch:,} tokens a batch")
        yield Row(f"{work}, {precision}", theirs, median(one.seconds for one in runs), "; ".join(remarks))


def in_this_process(rig: Rig, model: Model, precision: str) -> tuple[float, list[str]]:
    """The seconds and the outputs for 2,000 lines, once everything is loaded."""
    translator = Translator(model, runtime=Runtime(rig.device, precision))
    lines = rig.tokens(2000).read_text(encoding="utf-8").splitlines()
    translator.translate(lines[:20], encoded=True)
    began = perf_counter()
    outputs = translator.translate(lines, encoded=True)
    return perf_counter() - began, [output.text for output in outputs]


def translate(rig: Rig) -> Iterator[Row]:
    return whole_process(rig, "`translate`", rig.export(rig.model, "levt"), 2000)


def warm(rig: Rig) -> Iterator[Row]:
    """On a GPU, starting a process takes longer than decoding a test set does."""
    [theirs] = rig.decodes(rig.ids(2000), [(None, 10)])
    for precision in PRECISIONS:
        yield Row(f"Decoding in a warm process, {precision}", theirs, in_this_process(rig, rig.model, precision)[0])


def base(rig: Rig) -> Iterator[Row]:
    return whole_process(rig, "Base size, 32k vocabulary", rig.export(base_size(rig.model), "base"), 300)


def beam(rig: Rig) -> Iterator[Row]:
    teacher = load_model("teacher")
    rows = list(whole_process(rig, "Teacher", rig.export(teacher, "teacher"), 2000, "--beam", "4"))
    yield from rows
    if find_spec("ctranslate2") is None:
        print("CTranslate2 is not installed, so its rows are left out.", file=sys.stderr)
        return
    import ctranslate2_side

    ctranslate2_side.convert(teacher, rig.folder / "ctranslate2")
    batch = min((512, 2048, 8192), key=lambda size: by_ctranslate2(rig, 600, "fp32", size).seconds)
    for precision, row in zip(PRECISIONS, rows, strict=True):
        runs = [
            by_ctranslate2(rig, 2000, Runtime(rig.device, precision).precision, batch)
            for _ in range(max(rig.repeats, SHORT_REPEATS))
        ]
        answers, work = [json.loads(one.output) for one in runs], f"Teacher against CTranslate2, {precision}"
        ours, outputs = in_this_process(rig, teacher, precision)
        remark = f"{same_lines(outputs, answers[0]['outputs'])}; CTranslate2 at {batch:,} tokens a batch"
        yield Row(f"{work}, decoding", median(answer["seconds"] for answer in answers), ours, remark)
        yield Row(f"{work}, whole process", median(one.seconds for one in runs), row.ours)


def by_ctranslate2(rig: Rig, lines: int, precision: str, batch_tokens: int) -> Run:
    """On a CPU it gives each core a batch of its own, as its manual advises for throughput."""
    kind = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16", "int8": "int8"}[precision]
    workers = torch.get_num_threads() if rig.device == "cpu" else 1
    options = {"device": rig.device, "compute_type": kind, "inter_threads": workers, "intra_threads": 1}
    files = {"model": str(rig.folder / "ctranslate2"), "input": str(rig.tokens(lines))}
    request = files | {"options": options, "batch_tokens": batch_tokens}
    return run(sys.executable, Path(__file__).with_name("ctranslate2_side.py"), request=request)


def cmlm(rig: Rig) -> Iterator[Row]:
    options = "--task translation_lev --iter-decode-max-iter 9 --iter-decode-force-max-iter --beam 1"
    return whole_process(rig, "CMLM, 10 rounds", rig.export(load_model("cmlm"), "cmlm"), 2000, *options.split())


def single(rig: Rig) -> Iterator[Row]:
    translator, lines = (
        Translator(rig.model, runtime=Runtime(rig.device)),
        rig.tokens(200).read_text(encoding="utf-8").splitlines(),
    )
    translator.translate(lines[:1], encoded=True)
    began = perf_counter()
    for line in lines:
        translator.translate([line], encoded=True)
    ours = perf_counter() - began
    [theirs] = rig.decodes(rig.ids(200), [(None, 10)], batch_tokens=1)
    yield Row("One sentence at a time", theirs, ours, f"{len(lines)} sentences, through the Python API")


def study(rig: Rig) -> Iterator[Row]:
    """fairseq is charged one plain decode from each distinct condition's start, and nothing for loading or scoring."""
    source, reference = rig.text(200)
    for name, names in (
        ("forced-deletion", ["forced-deletion"]),
        ("all", STUDY),
    ):
        planned = Study([PROBES[n]() for n in names], TestSet.read(source, reference), skip=True)
        [plan] = planned.plan([SystemSpec("levt", lambda: rig.model)])
        sentences = list(map(plan.jobs[0].system.data.sentence, planned.test.numbers))
        distinct = set()
        for job in plan.jobs:
            for condition in job.probe.conditions(job.system).values():
                assert not isinstance(condition, BestOf)
                policy = replace(condition.policy, confidences=False)
                altered = tuple(pair for pair in condition.altered.items() if pair[1] != policy)
                distinct.add((tuple(map(condition.start, sentences)), condition.max_rounds, policy, altered))
        kinds = list({entry[:2] for entry in distinct})
        seconds = dict(zip(kinds, rig.decodes([sentence.source for sentence in sentences], kinds), strict=True))
        data = "--src", source, "--ref", reference, "--device", rig.device, "--format", "json"
        ours = levtprobe("probe", *names, "-m", "levt", *data, "--results", rig.folder / f"results-{name}").seconds
        remark = f"{len(distinct)} distinct conditions on {len(sentences)} lines"
        yield Row(
            "The paper's study" if name == "all" else f"`probe {name}`",
            sum(seconds[entry[:2]] for entry in distinct) if rig.python else None,
            ours,
            remark,
        )
