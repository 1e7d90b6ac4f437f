"""The promises of docs/architecture.md about how the package is put together."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import levtprobe
from levtprobe import bundled

PACKAGE = Path(levtprobe.__file__).parent


def imports_of(path, nodes=lambda tree: tree.body):
    """The modules that a file imports from levtprobe, by default only at its top level."""
    found = (node for node in nodes(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom))
    names = {f"{node.module}.{alias.name}" for node in found for alias in node.names}
    return {name.removeprefix("levtprobe.") for name in names if name.startswith("levtprobe.")}


def test_the_lower_packages_never_import_the_higher():
    order = ["files", "text", "kernels", "model", "checkpoint", "decode", "metrics", "results"]
    for place, package in enumerate(order):
        higher = {*order[place + 1 :], "study", "probes", "report", "train", "cli"}
        for path in (PACKAGE / package).glob("*.py"):
            assert not {name.split(".")[0] for name in imports_of(path)} & higher, path


def test_no_modules_import_each_other_in_a_circle():
    modules = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imports_of(path)}
        for module, path in modules.items()
    }
    assert set(TopologicalSorter(graph).static_order()) >= modules.keys()


def test_only_the_command_line_imports_typer_or_the_command_line():
    for path in set(PACKAGE.rglob("*.py")) - {*(PACKAGE / "cli").iterdir(), PACKAGE / "__main__.py"}:
        assert "typer" not in path.read_text(encoding="utf-8")
        assert not any(name.startswith("cli.") for name in imports_of(path, ast.walk))


@pytest.mark.slow
def test_a_probe_can_be_edited_or_deleted_without_touching_the_others(tmp_path, few):
    package = Path(shutil.copytree(PACKAGE, tmp_path / "copy/levtprobe"))
    (package.parent / "checkpoints").symlink_to(bundled.MODELS)

    def run(*arguments):
        command, environment = [sys.executable, "-m", "levtprobe"], os.environ | {"PYTHONPATH": str(package.parent)}
        return subprocess.run([*command, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True)

    def probe():
        done = run("probe", "length", "top-lengths", "-m", "levt", "--src", few["en"], "--ref", few["fr"])
        assert done.returncode == 0, done.stderr
        return {path.name.rpartition("-")[0]: path.stat().st_ino for path in tmp_path.glob("reports/results/*.npz")}

    before, file = probe(), package / "probes/experiments/top_lengths.py"
    file.write_text(file.read_text(encoding="utf-8") + "# Edited.\n", encoding="utf-8")
    after = probe()
    assert after["length"] == before["length"] and after["top-lengths"] != before["top-lengths"]

    file.unlink()
    registry = package / "probes/registry.py"
    registry.write_text(registry.read_text().replace('    "top_lengths:TopLengths",\n', ""))
    printed = run("probe", "--help").stdout
    assert "--seeds" in printed and "top-lengths" not in printed and "--k " not in printed
    assert "no probe 'top-lengths'" in run("probe", "top-lengths").stderr
    assert not [path for path in package.rglob("*.py") if "top-lengths" in path.read_text(encoding="utf-8")]
    assert run("report").returncode == 0 and (tmp_path / "reports/tables/top-lengths.md").exists()


def test_every_imported_library_is_declared():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["bertscore"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    modules = set()
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "verify/fairseq_side.py"}:
        modules.update(re.findall(r"(?m)^ *(?:from (?=\S+ import)|import )(\w+)", path.read_text(encoding="utf-8")))
    modules -= {*sys.stdlib_module_names, "levtprobe", "triton"}  # Triton comes with the builds of torch that use it.
    distributions = packages_distributions()
    assert {distributions[module][0].lower().replace("_", "-") for module in modules} == declared
