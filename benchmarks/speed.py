"""levtprobe side by side with real fairseq and CTranslate2. Prints the tables of docs/performance.md.

    python benchmarks/speed.py --src news.en --ref news.fr --fairseq-python .fairseq/bin/python

Give English-French text that the bundled models have not seen, and run it on an idle machine.
A processor with AVX-512 is measured twice: as it is, and with both sides limited to AVX2.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from budgets import budgets
from decoding_rows import base, beam, cmlm, single, study, translate, warm
from rig import Rig, Row, sample_text
from tabulate import tabulate
from training_rows import train

from levtprobe import Runtime

PARTS = {part.__name__: part for part in (translate, warm, single, study, train, beam, cmlm, base)}
LIMIT_TO_AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "CT2_FORCE_CPU_ISA": "AVX2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--src", type=Path, help="without it, the bundled sample's sentences are joined in pairs")
    parser.add_argument("--ref", type=Path)
    parser.add_argument("--fairseq-python", type=Path, help="without it, fairseq's side is left out")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--repeats", type=int, default=3, help="whole processes are timed by the median of this many")
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "budgets"], default=[*PARTS, "budgets"])
    parser.add_argument("--no-avx2", action="store_true", help="do not measure again with AVX2 alone")
    parser.add_argument("--json", action="store_true", help="print the rows of one measurement as JSON")
    given = parser.parse_args()
    if (given.src is None) != (given.ref is None):
        parser.error("give both --src and --ref, or neither")
    return given


def measure(rig: Rig, names: list[str]) -> list[Row]:
    rows = []
    for name in filter(names.__contains__, PARTS):
        for row in PARTS[name](rig):
            rows.append(row)
            print(*cells(row), sep=" | ", file=sys.stderr)
    return rows


def cells(row: Row) -> tuple[str, ...]:
    theirs, ratio = ("", "") if row.theirs is None else (f"{row.theirs:.3g}", f"{row.theirs / row.ours:.2f}x")
    return row.work, theirs, f"{row.ours:.3g}", ratio, row.remark


def show(title: str, rows: list, headers: tuple[str, ...]) -> None:
    print(title, tabulate(rows, headers, "github", disable_numparse=True), sep="\n\n", end="\n\n", flush=True)


def main() -> None:
    given = arguments()
    hardware = f"{Runtime(given.device).hardware}, torch {torch.__version__}"
    instructions = torch.backends.cpu.get_cpu_capability() if given.device == "cpu" else "GPU"
    with TemporaryDirectory() as name:
        folder = Path(name)
        text = (given.src, given.ref) if given.src else sample_text(folder)
        rig = Rig(*text, given.fairseq_python, given.device, given.repeats, folder)
        rig.compile_kernels()
        columns = {instructions: measure(rig, given.only)}
        if given.json:
            print(json.dumps(columns[instructions]))
            return
        if instructions == "AVX512" and columns[instructions] and not given.no_avx2:
            command = [sys.executable, *sys.argv, "--json"]
            printed = subprocess.check_output(command, env=os.environ | LIMIT_TO_AVX2)
            columns = {"AVX2": [Row(*row) for row in json.loads(printed)]} | columns
        if columns[instructions]:
            ratios = [[rows[0].work, *(cells(row)[3] for row in rows)] for rows in zip(*columns.values(), strict=True)]
            if any(row.theirs for row in columns[instructions]):
                show(f"How many times as fast levtprobe is, on {hardware}", ratios, ("Work", *columns))
            for title, rows in columns.items():
                show(
                    f"{title}, on {hardware}",
                    list(map(cells, rows)),
                    ("Work", "The other side, s", "levtprobe, s", "Ratio", ""),
                )
        if "budgets" in given.only:
            show(f"levtprobe alone, on {hardware}", list(budgets(rig)), ("", "Measured"))


if __name__ == "__main__":
    main()
