"""Measurements of levtprobe alone, with no ratio to fairseq."""

from collections.abc import Iterator
from statistics import median
from time import perf_counter
from unittest.mock import patch

import torch
from rig import STUDY, Rig, levtprobe

import levtprobe as api
from levtprobe.decode import engine
from levtprobe.files.reading import read_lines
from levtprobe.files.writing import write_lines

SMALL = 100  # Lines.


def budgets(rig: Rig) -> Iterator[tuple[str, str]]:
    yield "`--help`", f"{median(levtprobe('--help').seconds for _ in range(5)):.2f} s"
    seconds = median(levtprobe("translate", "-i", rig.text(1)[0], "--device", rig.device).seconds for _ in range(5))
    yield "`translate`, one line", f"{seconds:.1f} s"

    demo = rig.folder / "demo"
    models = (part for name in ("levt", "levt-kd", "levt-tm", "teacher") for part in ("-m", name))
    seconds = levtprobe("probe", "all", *models, "--results", demo, "--device", rig.device).seconds
    seconds += levtprobe("probe", "quality", "buckets", "--results", demo, "--device", rig.device).seconds
    seconds += levtprobe("report", "--results", demo, "--latex", "--html").seconds
    yield "`make demo`, after installation", f"{seconds:.0f} s"
    seconds = median(levtprobe("report", "--results", demo, "--latex").seconds for _ in range(rig.repeats))
    yield "`report --latex` from its stored results", f"{seconds:.1f} s"

    yield "Tokenising, metrics and bootstrap in the paper's study", f"{outside_the_engine(rig):.0%}"

    sizes = []
    for copies in (1, 10):  # The same sentences, so that the work is ten times as much; their damage differs.
        paths = [rig.folder / f"copies-{copies}.{lang}" for lang in ("en", "fr")]
        for path, whole in zip(paths, (rig.source, rig.reference), strict=True):
            write_lines(path, read_lines(whole)[:SMALL] * copies)
        data = "--src", paths[0], "--ref", paths[1], "--device", rig.device
        sizes.append(levtprobe("probe", *STUDY, "-m", "levt", *data, "--results", rig.folder / "scaling"))
    small, large = sizes
    lines = f"the paper's study on {10 * SMALL:,} lines against {SMALL}"
    yield f"Time of {lines}", f"{large.seconds / small.seconds:.1f}x"
    yield f"Peak memory of {lines}", f"{large.megabytes / small.megabytes:.2f}x ({large.megabytes:.0f} MB)"


def outside_the_engine(rig: Rig) -> float:
    """The share of a study, on one thread, that is not the refinement loop."""
    inside, refine, threads = 0.0, engine._Group.refine, torch.get_num_threads()

    def timed(*arguments: object) -> object:
        nonlocal inside
        began = perf_counter()
        traces = refine(*arguments)
        inside += perf_counter() - began
        return traces

    torch.set_num_threads(1)
    with patch.object(engine._Group, "refine", timed):
        began = perf_counter()
        api.probe(STUDY, {"levt": rig.model}, api.TestSet.read(*rig.text(SMALL)))
        whole = perf_counter() - began
    torch.set_num_threads(threads)
    return 1 - inside / whole
