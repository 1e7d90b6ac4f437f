"""`probe tm-matches --split train`, on a corpus whose similarities are a worked example."""

import json
import shutil
from pathlib import Path

import pytest

from levtprobe import open_dataset
from levtprobe.train.data import save_with_targets

# Each source, its domain, and the band of its best match among the other sources of that domain.
CORPUS = [
    ("one two three four five", "a", "0.6-and-over"),  # 3/5 with the next line.
    ("one two three red blue", "a", "0.6-and-over"),
    ("one two cat dog bird", "a", "0.4-to-0.6"),  # 2/5 with both lines above.
    ("one green pink black white", "a", "under-0.4"),  # 1/5.
    ("one two three four six", "b", "under-0.4"),  # Its close match is in the other domain.
    ("north south east west", "b", "under-0.4"),
]
COMMAND = "probe", "tm-matches", "--split", "train", "--data"


@pytest.fixture
def data_directory(cli, write):
    write("c.en", (source for source, _, _ in CORPUS))
    write("c.de", (f"Das ist Satz {number}" for number in range(len(CORPUS))))
    write("domains", (domain for _, domain, _ in CORPUS))
    options = "--valid-size", 0, "--test-size", 0, "--merges", 10, "--workers", 1, "-o", "data"
    cli("prepare", "--src", "c.en", "--ref", "c.de", "--domains", "domains", "--matches", *options).ok()
    return Path("data")


def test_training_shares_by_domain(cli, data_directory):
    records = json.loads(cli(*COMMAND, data_directory, "--format", "json").ok())
    assert len(records) == 9
    for record in records:
        bands = [f"match-{band}" for _, domain, band in CORPUS if record["domain"] in (domain, "all")]
        assert record["n"] == len(bands)
        assert record["value"] == pytest.approx(bands.count(record["condition"]) / len(bands))
    assert "16.7" in cli(*COMMAND, data_directory).ok()
    cli("report", "--latex").ok()
    table = Path("reports/tables/tm-matches.tex").read_text(encoding="utf-8")
    assert "16.7" in table and "fewer than" not in table


def test_distilled_data_keeps_the_similarities(cli, data_directory):
    dataset = open_dataset(data_directory)
    save_with_targets(dataset, dataset.splits["train"].source, Path("distilled"), {})
    assert cli(*COMMAND, "distilled", "--format", "csv").ok() == cli(*COMMAND, data_directory, "--format", "csv").ok()


def test_data_of_an_earlier_release_names_the_command_to_run(cli, cases):
    shutil.copytree(cases.parent / "stored/format-1/data", "old")
    cli(*COMMAND, "old").refused("levtprobe prepare --matches")


@pytest.mark.parametrize(("content", "message"), [("a\t0.4\t1\n", "counts 1 pairs"), ("a\t0.4", "damaged")])
def test_truncated_histogram_is_refused(cli, data_directory, content, message):
    (data_directory / "train.tm.histogram").write_text(content)
    cli(*COMMAND, data_directory).refused(message)
