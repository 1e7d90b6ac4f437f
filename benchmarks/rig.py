"""The benchmark's files, and how it runs and times each side."""

import json
import os
import random
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from levtprobe import PROBES, Model, Runtime, Translator, bundled, load_model
from levtprobe.checkpoint.fairseq_export import export_model
from levtprobe.files.reading import read_lines
from levtprobe.files.writing import write_lines
from levtprobe.text.ids import Ids

# The paper's study leaves out the probes that look inside the network, and those that need further input.
_OTHERS = ("source-use", "layers", "attention-heads", "speed", "post-edit", "tm-matches")
STUDY = [name for name in PROBES if name not in _OTHERS]
BATCH_TOKENS = {"cpu": (512, 1024, 2048, 4096), "cuda": (4096, 8192, 16_384)}  # fairseq gets the best of these.

# A small parent, because a child's peak memory starts from its parent's.
_WATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024, file=sys.stderr)
"""


class Row(NamedTuple):
    work: str
    theirs: float | None  # The other side's seconds, if it is installed.
    ours: float
    remark: str = ""


def sample_text(folder: Path) -> tuple[Path, Path]:
    """20,000 different lines and their translations. Each is two sentences of the bundled sample."""
    sides = read_lines(bundled.SAMPLE_SOURCE), read_lines(bundled.SAMPLE_REFERENCE)
    pairs = [divmod(number, len(sides[0])) for number in random.Random(1).sample(range(len(sides[0]) ** 2), 20_000)]
    paths = folder / "sample.en", folder / "sample.fr"
    for path, lines in zip(paths, sides, strict=True):
        write_lines(path, (f"{lines[first]} {lines[second]}" for first, second in pairs))
    return paths


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    megabytes: float


def run(*command: object, request: Any = None) -> Run:
    """Time a whole process. Both sides run without any OpenBLAS override, which would hold fairseq back."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    environment["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    watched = [sys.executable, "-c", _WATCH, *map(str, command)]
    done = subprocess.run(watched, input=json.dumps(request), capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr)
    return Run(done.stdout, *map(float, done.stderr.split()[-2:]))


def levtprobe(*arguments: object) -> Run:
    return run(sys.executable, "-m", "levtprobe", *arguments)


@dataclass(frozen=True)
class Rig:
    source: Path
    reference: Path
    python: Path | None  # fairseq's.
    device: str
    repeats: int
    folder: Path

    @cached_property
    def model(self) -> Model:
        return load_model("levt")

    @cached_property
    def references(self) -> list[str]:
        return read_lines(self.reference)

    def compile_kernels(self) -> None:
        """They are compiled once after an installation, which no row should include."""
        for name, precision in product(("levt", "cmlm", "teacher"), ("fp32", "fast")):
            Translator(load_model(name), runtime=Runtime(self.device, precision)).translate(["Open the door."])

    def text(self, lines: int) -> tuple[Path, Path]:
        """The first lines of the two files."""
        paths = self.folder / f"raw-{lines}.en", self.folder / f"raw-{lines}.fr"
        for path, whole in zip(paths, (self.source, self.reference), strict=True):
            write_lines(path, read_lines(whole)[:lines])
        return paths

    def tokens(self, lines: int) -> Path:
        path, side = self.folder / f"tokens-{lines}.en", self.model.pipeline.source
        write_lines(path, (" ".join(side.tokenize(line)) for line in read_lines(self.source)[:lines]))
        return path

    def ids(self, lines: int) -> list[Ids]:
        return [self.model.pipeline.source.vocabulary.encode(line.split()) for line in read_lines(self.tokens(lines))]

    def export(self, model: Model, name: str) -> Path:
        path = self.folder / name / "model.pt"
        if not path.exists():
            export_model(model, path)
        return path

    def generate(self, model: Path, lines: int, *options: str) -> tuple[float, list[str], int]:
        """fairseq-generate's seconds, its outputs, and its best batch size, which a sample of the lines decides."""

        def once(count: int, batch: int) -> Run:
            data = model.parent / f"bin-{count}"
            if not data.exists():
                prefix = self.tokens(count).with_suffix("")
                flags = "--only-source", "-s", "en", "-t", "fr", "--srcdict", model.parent / "dict.en.txt"
                run(self.python, "-m", "fairseq_cli.preprocess", *flags, "--testpref", prefix, "--destdir", data)
                (data / "dict.fr.txt").write_bytes((model.parent / "dict.fr.txt").read_bytes())
            flags = options or ("--task", "translation_lev", "--iter-decode-max-iter", "9", "--beam", "1")
            flags += ("--cpu",) * (self.device == "cpu")
            common = data, "--path", model, "-s", "en", "-t", "fr", "--max-tokens", batch, "--num-workers", 0
            return run(self.python, "-m", "fairseq_cli.generate", *common, *flags)

        batch = min(BATCH_TOKENS[self.device], key=lambda batch: once(lines // 3, batch).seconds)
        runs = [once(lines, batch) for _ in range(self.repeats)]
        rows = (line.split("\t") for line in runs[0].output.splitlines() if line.startswith("H-"))
        outputs = [row[2] for row in sorted(rows, key=lambda row: int(row[0][2:]))]
        return median(one.seconds for one in runs), outputs, batch

    def decodes(
        self, sources: Sequence[Ids], jobs: Sequence[tuple[Sequence[Ids] | None, int]], batch_tokens: int | None = None
    ) -> list[Any]:
        """fairseq's seconds, in one warm process, for each (starts, rounds at most). Without fairseq, each is None."""
        if self.python is None:
            return [None] * len(jobs)
        request = {
            "model": str(self.export(self.model, "levt")),
            "device": self.device,
            "sources": sources,
            "jobs": jobs,
            "batch_tokens": [batch_tokens] if batch_tokens else BATCH_TOKENS[self.device],
        }
        return json.loads(run(self.python, Path(__file__).with_name("fairseq_decodes.py"), request=request).output)
