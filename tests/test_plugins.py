"""Probes and metrics that users add without changing levtprobe."""

import json
import sys
from pathlib import Path

import pytest
import sacrebleu

EXAMPLES = Path(__file__).parent.parent / "examples"
SWEEP = EXAMPLES / "penalty_sweep.py"


@pytest.fixture
def data(few):
    return "-m", "levt", "--src", few["en"], "--ref", few["fr"]


def values(outcome):
    return {(record["condition"], record["metric"]): record["value"] for record in json.loads(outcome.ok())}


def test_the_tutorials_probe_has_its_option_table_and_figure(cli, data, few, tmp_path):
    found = values(cli("probe", "penalty-sweep", "--plugin", SWEEP, "--penalties", "0,3", *data, "--format", "json"))
    references = few["fr"].read_text(encoding="utf-8").splitlines()
    for penalty in (0.0, 3.0):
        outputs = cli("translate", "-i", few["en"], "--eos-penalty", penalty).ok().splitlines()
        assert found[str(penalty), "bleu"] == pytest.approx(sacrebleu.corpus_bleu(outputs, [references]).score)
    assert len(found) == 4

    cli("report", "--latex").ok()  # The report needs no plugin, because each result describes its tables.
    assert "Penalty 3" in (tmp_path / "reports/tables/penalty-sweep.tex").read_text(encoding="utf-8")
    assert (tmp_path / "reports/figures/penalty-sweep.pdf").read_bytes().startswith(b"%PDF")


def test_a_plugins_options_exist_only_with_the_plugin(cli, data):
    assert "--penalties" in cli("probe", "--plugin", SWEEP, "--help").ok()
    assert "--penalties" not in cli("probe", "--help").ok()
    cli("probe", "penalty-sweep", *data).refused("no probe")
    cli("probe", "penalty-sweep", "--plugin", SWEEP, "--penalties", "high", *data).refused("--penalties high")
    cli("probe", "quality", "--plugin", SWEEP, "--penalties", "1", *data).refused("--penalties does not apply")


def test_an_edited_plugin_is_run_again(cli, data, write):
    for number in (1, 2):
        body = f"    def measure(self, line, traces):\n        yield 'all', 'constant', {number}"
        plugin = write("mine.py", ["import levtprobe", "class Mine(levtprobe.Probe):", "    name = 'mine'", body])
        assert values(cli("probe", "mine", "--plugin", plugin, *data, "--format", "json")) == {
            ("all", "constant"): number
        }
    cli("report").ok()
    assert Path("reports/figures/mine.png").exists()


def test_a_plugins_metric_joins_the_tables(cli, few, write):
    outputs = cli("translate", "-i", few["en"]).ok().splitlines()
    data = "--src", few["en"], "--ref", write("ref", [*outputs[:3], *(f"Non, {line}" for line in outputs[3:])])
    arguments = "probe", "quality", "-m", "levt", *data, "--plugin", EXAMPLES / "exact_match.py", "--metrics", "exact"
    assert values(cli(*arguments, "--format", "json"))["default", "exact"] == 3 / 12
    assert "Exact match" in cli(*arguments).ok()


def test_an_installed_plugin_needs_no_option(cli, data, write, tmp_path, monkeypatch):
    write("site/sweeps.py", SWEEP.read_text(encoding="utf-8").splitlines())
    write("site/sweeps-1.dist-info/METADATA", ["Name: sweeps", "Version: 1"])
    write("site/sweeps-1.dist-info/entry_points.txt", ["[levtprobe.plugins]", "sweeps = sweeps"])
    monkeypatch.syspath_prepend(tmp_path / "site")
    try:
        assert len(values(cli("probe", "penalty-sweep", "--penalties", "1", *data, "--format", "json"))) == 2
    finally:
        sys.modules.pop("sweeps", None)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["import levtprobe", "1 / 0"], ["line 2", "ZeroDivisionError"]),
        (["def broken(:"], ["SyntaxError"]),
        (["import levtprobe", "class Mine(levtprobe.Probe):", "    name = 'quality'"], ["Two probes"]),
        (
            [
                "import dataclasses, levtprobe",
                "@dataclasses.dataclass(frozen=True)",
                "class Mine(levtprobe.Probe):",
                "    name = 'mine'",
                "    seed: int = 1",
            ],
            ["field seed", "Rename"],
        ),
    ],
)
def test_a_faulty_plugin_gets_one_message(cli, data, write, lines, words):
    cli("probe", "quality", "--plugin", write("bad.py", lines), *data).refused(*words)


def test_a_missing_plugin_is_named(cli, data):
    cli("probe", "quality", "--plugin", "absent.py", *data).refused("absent.py")


def test_a_table_warns_if_its_systems_ran_different_versions_of_a_plugin(cli, few, write):
    for model, ending in (("levt", ""), ("levt-kd", "# Edited.")):
        plugin = write("sweep.py", [*SWEEP.read_text(encoding="utf-8").splitlines(), ending])
        cli("probe", "penalty-sweep", "--plugin", plugin, "-m", model, "--src", few["en"], "--ref", few["fr"]).ok()
    cli("report").ok()
    assert "different versions" in Path("reports/tables/penalty-sweep.md").read_text(encoding="utf-8")


def test_an_interrupted_plugin_starts_again(cli, data, write, monkeypatch):
    """The plugin reads a file, so its own code does not show that its numbers have changed."""
    monkeypatch.setattr("levtprobe.study.runner.CHUNK_LINES", {"cpu": 4, "gpu": 4})
    code = """import pathlib, levtprobe
class Mine(levtprobe.Probe):
    name = "mine"
    def measure(self, line, traces):
        number = int(pathlib.Path("number").read_text())
        if (number, line.number) == (1, 9):
            raise KeyboardInterrupt
        yield "all", "number", number"""
    arguments = "probe", "mine", "--plugin", write("mine.py", [code]), *data, "--format", "json"
    write("number", [1])
    assert cli(*arguments).status == 130
    write("number", [2])
    assert values(cli(*arguments)) == {("all", "number"): 2}
    assert not list(Path("reports/work").glob("*/*"))


MISTAKE = """from dataclasses import dataclass
from levtprobe import *
{decorator}
class Mine(Probe):
    switch: bool = option(False, "A switch.")
    name = "mine"
    statistics = {statistics}
    def conditions(self, system):
        return {{1: system.condition({rules})}}
    def measure(self, line, traces):
        output = traces[1].output
        yield 1, {measured}
    def tables(self):
        return Table([Row({row})], [Column("size", "Size")])"""
CORRECT = {"decorator": "@dataclass(frozen=True)", "statistics": "{}", "rules": "", "measured": "'size', 2", "row": "1"}


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"decorator": ""}, "@dataclass"),
        ({"measured": "'bleu', line.chrf(output)"}, "takes line.bleu"),
        ({"measured": "'bleu-gain', 1"}, "takes line.bleu"),
        ({"measured": "'size', line.bleu(output)"}, "one number or a pair"),
        ({"measured": "'size', (1, 2, 3)"}, "3 numbers"),
        ({"measured": "'bleu', line.bleu(line.text(output))"}, "not as text"),
        ({"rules": "at_round=0"}, "from 1 to 10"),
        ({"rules": "at_round=11"}, "from 1 to 10"),
        ({"rules": "placeholder=BestLength()"}, "no rule placeholder"),
        ({"rules": "delete=lambda sentence, tokens, scores: scores.probabilities"}, "True or False"),
        ({"rules": "insert=lambda sentence, tokens, scores: [-1]"}, "from 0 up"),
        ({"statistics": "{'size': 'sum'}"}, "Use count"),
        ({"row": "1, label=1"}, "label"),
    ],
)
def test_a_probes_mistake_is_named_and_stores_nothing(cli, data, write, mistake, words):
    cli("probe", "mine", "--plugin", write("mine.py", [MISTAKE.format(**CORRECT | mistake)]), *data).refused(words)
    assert not list(Path().glob("reports/results/*"))


@pytest.mark.parametrize("mistake", [{}, {"row": "'typo'"}, {"statistics": "{'typo': 'count'}"}])
def test_a_misspelt_name_gets_a_warning(cli, data, write, mistake):
    outcome = cli("probe", "mine", "--plugin", write("mine.py", [MISTAKE.format(**CORRECT | mistake)]), *data)
    assert "2.0" in outcome.ok() and ("names typo" in outcome.err) == bool(mistake)
    cli("report").ok()


def test_a_field_called_custom_keeps_its_own_default(cli, data, write):
    code = MISTAKE.format(**CORRECT | {"measured": "'size', self.custom"})
    plugin = write("mine.py", [code.replace("switch: bool = option(False", "custom: int = option(7")])
    assert values(cli("probe", "mine", "--plugin", plugin, *data, "--format", "json")) == {("1", "size"): 7}
