"""From raw text to a report on the paper's four systems, through the command line."""

import json
from pathlib import Path

import pytest

from levtprobe import bundled

SYSTEMS = {
    "plain": "--data data --init-from teacher",
    "kd": "--data data-kd",
    "tm": "--data data --with-memory",
    "kd-tm": "--data data-kd --with-memory",
}


@pytest.mark.slow
def test_the_whole_chain(cli, micro_config, write):
    def run(command):
        return cli(*command.split()).ok()

    files = bundled.SAMPLE_SOURCE, bundled.SAMPLE_REFERENCE
    pairs = zip(*(path.read_text(encoding="utf-8").splitlines() for path in files), strict=True)
    short = [pair for pair in pairs if max(map(len, pair)) < 40]
    # Each sentence comes twice, a word apart, so that the memory has matches.
    short += [(f"Yes, {source}", f"Oui, {target}") for source, target in short]
    for name, lines in zip(("raw.en", "raw.fr"), zip(*short, strict=True), strict=True):
        write(name, lines)
    run("prepare --src raw.en --ref raw.fr --merges 500 --max-length 20 --valid-size 4 --test-size 8 --matches -o data")

    train = f"train --config {micro_config(checkpoint_every=10).name} --max-updates 20"
    run(f"{train} --data data --arch transformer -o teacher")
    run("distill -m teacher --data data -o data-kd")
    for name, options in SYSTEMS.items():
        run(f"{train} {options} -o {name}")
        log = [json.loads(line) for line in Path(name, "log.jsonl").read_text().splitlines()]
        losses = [record for record in log if record["event"] == "train"]
        assert losses[-1]["loss"] < losses[0]["loss"]
        assert ("start_delete_loss" in losses[0]) == name.endswith("tm")

    models = " ".join(f"-m {name}={name}/best" for name in SYSTEMS)
    data = "--src data/test.en --ref data/test.fr --tm data/test.tm.fr"
    records = json.loads(run(f"probe quality pld-accuracy {models} {data} --format json"))
    expected = {(probe, name) for probe in ("quality", "pld-accuracy") for name in SYSTEMS}
    expected |= {("quality", f"{name}+tm") for name in SYSTEMS}
    assert {(record["probe"], record["system"]) for record in records} == expected
    run("report --latex")
    for report in ("reports/report.md", "reports/report.tex"):
        text = Path(report).read_text(encoding="utf-8")
        assert all(name in text for name in SYSTEMS)
