"""What a release wrote must open whole in every later one. Never remake these files."""

import json
import re
import shutil
from pathlib import Path

import pytest

from levtprobe import Decoding, Findings, InputError, Translator, bundled, load_model
from levtprobe.results.measurements import Measurements
from levtprobe.results.records import all_records
from levtprobe.results.store import Store
from levtprobe.train.data import open_dataset

STORED = Path(__file__).parent / "stored" / "format-1"


def test_results(cli, tmp_path):
    """Four lines, with similarities 0.2, 0.5, 0.7 and 0.9."""
    shutil.copytree(STORED / "reports", tmp_path / "reports")
    shares = [record.value for record in all_records(Store(tmp_path / "reports").load())]
    assert shares == [0.25, 0.25, 0.5]
    cli("report").ok()
    assert "50.0" in (tmp_path / "reports/tables/tm-matches.md").read_text(encoding="utf-8")


def test_prepared_data(sample):
    """The first eight pairs of the bundled sample."""
    dataset = open_dataset(STORED / "data")
    side, train = dataset.pipeline.target, dataset.splits["train"]
    assert [side.vocabulary.decode(ids.tolist()) for ids in train.target] == list(map(side.tokenize, sample["fr"][:8]))
    assert dataset.lengths.ratio == pytest.approx(train.target.lengths.sum() / train.source.lengths.sum())


def test_a_policy():
    assert Decoding.from_options(STORED / "policy.toml") == Decoding(10, 2.0, 0.6, "ratio", 1.1, 3)


def test_results_keep_their_values_intervals_and_tests(cli, tmp_path):
    """records.json is what the release printed for these results."""
    shutil.copytree(STORED / "study", tmp_path / "reports")
    expected = json.loads((STORED / "study/records.json").read_text(encoding="utf-8"))
    found = Findings.load(tmp_path / "reports").records
    assert [{name: getattr(record, name) for name in expected[0]} for record in found] == expected
    cli("report", "--latex", "--html").ok()
    assert "Options: max rounds 3." in (tmp_path / "reports/tables/blame-shapley.md").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="Run the probe again"):
        Findings.load(tmp_path / "reports").on_lines([0])


def test_a_rerun_gives_the_same_numbers_and_shares_a_table_with_old_results(cli, tmp_path):
    shutil.copytree(STORED / "study", tmp_path / "reports")
    before = Findings.load(tmp_path / "reports").records
    data = "--src", bundled.SAMPLE_SOURCE, "--ref", bundled.SAMPLE_REFERENCE
    cli("probe", "subwords", "-m", "levt", *data, "--max-rounds", "3").ok()
    after = Findings.load(tmp_path / "reports")
    assert [type(result.numbers()) is Measurements for result in after.results] == [True, False, False]
    assert list(map(vars, after.records)) == [pytest.approx(vars(record)) for record in before]


def test_model_folders():
    assert load_model("levt").fingerprint == "c0e879c82056570f"
    model = load_model(STORED / "model")
    assert model.fingerprint == "bbd4ebf241053bf0"
    assert Translator(model, Decoding(max_rounds=2)).translate(["Yes."])[0].trace.output == (157,) * 10


def test_a_training_run_resumes(cli, tmp_path):
    """The expected losses are those of the release, when it resumed the same run."""
    shutil.copytree(STORED / "run", tmp_path / "run", symlinks=True)
    outcome = cli(
        "train", "--data", STORED / "data", "--config", STORED / "micro.toml", "-o", "run", "--max-updates", 4
    )
    assert outcome.status == 0 and "Resuming after update 2" in outcome.err
    records = map(json.loads, (tmp_path / "run/log.jsonl").read_text().splitlines())
    losses = {record["update"]: record["loss"] for record in records if record["event"] == "train"}
    assert [losses[3], losses[4]] == pytest.approx([11.622482, 11.643700], abs=1e-4)


@pytest.mark.parametrize("number", range(5))
def test_the_releases_python_examples_run(number, tmp_path, monkeypatch, capsys):
    shutil.copytree(STORED / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    code = re.findall(r"```python\n(.*?)```", (STORED / "examples.md").read_text(encoding="utf-8"), re.DOTALL)[number]
    exec(code, names := {"__name__": "__main__"})
    assert capsys.readouterr().out or "step" in names or names["found"].rows.tolist() == [1]


def test_format_2_results_keep_their_values_and_lose_their_built_in_claims(cli, tmp_path):
    """records.json is what the release printed. Only the seeds' intervals differ, since their quantiles are exact."""
    shutil.copytree(STORED.with_name("format-2") / "study", tmp_path / "reports")
    expected = json.loads((tmp_path / "reports/records.json").read_text(encoding="utf-8"))
    actual = list(map(vars, Findings.load(tmp_path / "reports").records))
    for record in (*expected, *actual):
        if record["seeds"] > 1:
            del record["low"], record["high"], record["change_low"], record["change_high"], record["change_p_value"]
    assert actual == [pytest.approx(record) for record in expected]

    cli("report", "--latex", "--html").ok()
    findings = (tmp_path / "reports/report.md").read_text(encoding="utf-8").partition("## Tables")[0]
    assert not re.search(
        "Distillation improves|raises|too short|rounds after the third|keeps most|What to try", findings
    )
    assert "Does it recover from an unrelated start?" in findings
    assert re.search(r"One round scores lower.*\n\n- \*\*(Holds|Inconclusive):\*\* levt", findings)
    assert "TER" in (tmp_path / "reports/tables/quality.md").read_text(encoding="utf-8")
