"""Planning, storing, resuming and sharing a study."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import levtprobe
from levtprobe.checkpoint.folder import save_model
from levtprobe.decode.engine import Engine
from levtprobe.probes.experiments.subwords import Subwords
from levtprobe.probes.experiments.top_lengths import TopLengths
from levtprobe.probes.registry import PROBES
from levtprobe.report.figures.charts import charts_of
from levtprobe.report.outline import outline
from levtprobe.results.measurements import Collector
from levtprobe.results.store import Store
from levtprobe.study import runner


@pytest.fixture
def decoded(monkeypatch):
    """The line numbers that reach the engine."""
    seen, original = [], Engine.decode

    def spy(engine, sentences, conditions):
        seen.extend(sentence.line for sentence in sentences)
        return original(engine, sentences, conditions)

    monkeypatch.setattr(Engine, "decode", spy)
    return seen


@pytest.mark.slow
def test_results_do_not_depend_on_batch_size_or_company(cli, write, few, monkeypatch):
    short = {
        name: write(f"short.{name}", path.read_text(encoding="utf-8").splitlines()[:4]) for name, path in few.items()
    }
    common = "-m", "levt", "--src", short["en"], "--ref", short["fr"], "--format", "json"
    outcome = cli("probe", "all", *common)
    together = json.loads(outcome.ok())
    assert "Skipped tm-matches" in outcome.err
    assert "--tm-scores" in outcome.err
    assert len({tuple(record.values())[:5] for record in together}) == len(together)
    monkeypatch.setitem(runner.CHUNK_LINES, "cpu", 3)
    for name in {name for name, kind in PROBES.items() if kind.in_all} - {"tm-matches", "post-edit"}:
        alone = json.loads(cli("probe", name, *common, "--batch-tokens", "64", "--results", "apart").ok())
        expected = [record for record in together if record["probe"] == name]
        assert expected
        assert alone == [pytest.approx(record, abs=1e-6) for record in expected]


def test_an_interrupted_run_resumes_and_a_finished_one_is_reused(cli, probe, few, decoded, monkeypatch, tmp_path):
    expected = probe("quality", "length", "--results", "whole", field=None)
    monkeypatch.setitem(runner.CHUNK_LINES, "cpu", 4)
    original = Collector.add

    def interrupt(collector, line, observations):
        if line == 9:
            raise KeyboardInterrupt
        original(collector, line, observations)

    with monkeypatch.context() as patch:
        patch.setattr(Collector, "add", interrupt)
        assert cli("probe", "quality", "length", "-m", "levt", "--src", few["en"], "--ref", few["fr"]).status == 130
    decoded.clear()
    assert probe("quality", "length", field=None) == probe("quality", "length", field=None) == expected
    assert decoded == [8, 9, 10, 11]
    assert not list((tmp_path / "reports/work").glob("*/*"))


def test_a_changed_model_data_or_option_never_reuses_a_result(probe, rigged, tmp_path, write, few):
    stored = Store(tmp_path / "reports")
    save_model(rigged(gap=0), tmp_path / "a/m")
    save_model(rigged(gap=2), tmp_path / "b/m")
    assert probe("quality", "-m", "a/m")["m", "default", "empty"] == 1
    assert probe("quality", "-m", "b/m")["m", "default", "empty"] == 0
    assert probe("quality", "-m", "a/m", "--eos-penalty", "99")["m", "default", "empty"] == 0
    probe("quality", "-m", "a/m", data=("--src", write("s", ["Yes."]), "--ref", write("r", ["Oui."])))
    assert len(stored.load()) == 3  # The result of b/m is superseded, as its label has a later definition.
    assert len({result.table for result in stored.load()}) == 2
    probe("quality", "-m", "renamed=a/m", "--batch-tokens", "50")
    assert [result.system.label for result in stored.load()] == ["renamed", "m", "m"]


def test_a_damaged_result_is_named_and_made_again(cli, probe, tmp_path):
    expected = probe("subwords")
    [path] = (tmp_path / "reports/results").glob("*.json")
    path.write_text(path.read_text()[:100])
    cli("report").refused(path.name, "damaged")
    assert probe("subwords") == expected
    path.write_text(path.read_text().replace('"format": 3', '"format": 4'))
    cli("report").refused("Upgrade")


def test_each_system_is_compared_with_the_first(probe, any_size_is_enough):
    found = probe("quality", "-m", "a=levt", "-m", "b=levt", "-m", "levt-kd", field=None)
    first, same, other = (found[system, "default", "bleu"] for system in ("a", "b", "levt-kd"))
    assert first["low"] < first["value"] < first["high"]
    assert (first["n"], first["p_value"]) == (12, None)
    assert (same["baseline"], same["difference"], same["p_value"]) == ("a", 0, 1)
    assert other["difference"] == pytest.approx(other["value"] - first["value"])
    assert other["difference_low"] < other["difference"] < other["difference_high"]


def test_blank_pairs_are_not_sentences(probe, few, write):
    padded = [
        write(f"padded.{name}", ["", *few[name].read_text(encoding="utf-8").splitlines(), " "]) for name in ("en", "fr")
    ]
    assert probe("quality", data=("--src", padded[0], "--ref", padded[1]), field=None) == probe("quality", field=None)


def test_a_blank_source_or_reference_goes_through_every_probe(probe, write):
    data = "--src", write("s", ["Yes.", "", "No."]), "--ref", write("r", ["Oui.", "Peut-être.", ""])
    assert probe("all", data=data)["levt", "default", "empty"] == pytest.approx(1 / 3)


def test_a_memory_is_searched_on_the_fly(cli, probe, few, write):
    sources = [f"{line} Indeed" for line in few["en"].read_text(encoding="utf-8").splitlines()]
    memory = "--memory-src", write("memory.en", sources), "--memory-ref", few["fr"]
    cli("retrieve", "--src", few["en"], *memory, "-o", "found").ok()
    found = probe("quality", "tm-matches", *memory)
    assert found == probe("quality", "tm-matches", "--tm", "found", "--tm-scores", "found.scores", "--results", "other")
    assert found["levt+tm", "unedited", "bleu"] == pytest.approx(100)


def test_a_public_test_set_comes_through_sacrebleu(cli, probe, few, monkeypatch):
    monkeypatch.setattr("sacrebleu.get_source_file", lambda name, pair: str(few[pair[:2]]))
    monkeypatch.setattr("sacrebleu.get_reference_files", lambda name, pair: [str(few[pair[3:]])])
    assert probe("quality", data=("--test-set", "wmt14")) == probe("quality", "--results", "other")
    cli("probe", "quality", "--test-set", "wmt99").refused("wmt99")
    cli("probe", "quality", "--test-set", "wmt17").refused("en-fr")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["qualty"], ["quality"]),
        (["quality", "--thresholds", "0.3"], ["--thresholds"]),
        (["quality", "--init", "few.fr"], ["--init", "--tm"]),
        (["quality", "--beam", "2"], ["--beam"]),
        (["pld-accuracy", "--tm", "few.tm"], ["--tm"]),
        (["pld-accuracy", "--eos-penalty", "1"], ["--eos-penalty"]),
        (["subwords", "--stop-words", "few.domain"], ["--stop-words"]),
        (["external-length", "--fit-src", "few.en", "--fit-ref", "few.fr"], ["--fit-src"]),
        (["tm-matches"], ["--tm-scores"]),
        (["tm-matches", "--tm-scores", "few.domain"], ["few.domain, line 1", "0 to 1"]),
        (["forced-deletion", "--thresholds", "30"], ["--thresholds"]),
        (["forced-deletion", "--at-round", "11"], ["--max-rounds"]),
        (["quality", "--domains", "few.tm"], ["few.tm, line"]),
        (["quality", "--tm", "absent"], ["absent"]),
        (["quality", "--results", "few.fr"], ["--results"]),
    ],
)
def test_a_wrong_option_is_refused(cli, few, tmp_path, arguments, words):
    cli("probe", *arguments, "-m", "levt", "--src", "few.en", "--ref", "few.fr").refused(*words)
    assert not (tmp_path / "reports").exists()


def test_wrong_data_is_refused(cli, few, write, levt):
    def quality(src, ref):
        return cli("probe", "quality", "-m", "levt", "--src", src, "--ref", ref)

    references = few["fr"].read_text(encoding="utf-8").splitlines()
    quality(few["en"], write("short", references[:-1])).refused("12 lines", "11 lines")
    quality(write("e1", []), write("e2", [])).refused("no sentences")
    quality(few["fr"], few["en"]).refused("few.fr", "--src")
    quality(few["en"], few["en"]).refused("few.en", "--ref")
    cli("probe", "quality", "--src", few["en"], "--ref", few["fr"], "--tm", few["en"]).refused("few.en", "--tm")
    assert "line 12" in quality(few["en"], write("half", [*references[:-1], ""])).err
    tokenised = [" ".join(levt.pipeline.target.split_words(line)) for line in references]
    quality(few["en"], write("tokenised", tokenised)).refused("--tokenized", "--force")


@pytest.mark.slow
def test_two_processes_give_one_processs_answer(probe, few, tmp_path, write):
    script = write(
        "sharded.py",
        [
            "from levtprobe.cli.app import main",
            "from levtprobe.study import runner",
            "runner.CHUNK_LINES['cpu'] = 4",
            "main()",
        ],
    )
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--rdzv-backend", "c10d"]
    launch += ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1", script]
    arguments = [
        "probe",
        "quality",
        "-m",
        "levt",
        "--src",
        few["en"],
        "--ref",
        few["fr"],
        "--device",
        "cpu",
        "--format",
        "json",
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else None
    done = subprocess.run(
        [*launch, *arguments], capture_output=True, text=True, cwd=tmp_path, env=environment, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == list(probe("quality", "--results", "alone", field=None).values())


def test_rerunning_one_model_keeps_the_baseline(probe, tmp_path):
    probe("subwords", "-m", "levt", "-m", "levt-kd")
    probe("subwords", "-m", "levt")
    assert [result.system.label for result in Store(tmp_path / "reports").load()] == ["levt", "levt-kd"]
    probe("subwords", "-m", "levt-kd", "-m", "levt")
    assert [result.system.label for result in Store(tmp_path / "reports").load()] == ["levt-kd", "levt"]


def test_a_label_in_another_encoding_is_still_stored(probe):
    assert {system for system, _, _ in probe("subwords", "-m", "caf\udce9=levt")} == {"caf\ufffd"}


def test_too_few_sentences_get_no_interval_and_no_mark(cli, probe, sample, write):
    one = "--src", write("one.en", sample["en"][:1]), "--ref", write("one.fr", sample["fr"][:1])
    printed = cli("probe", "quality", "-m", "levt", "-m", "levt-kd", *one).ok()
    assert "[" not in printed and "†" not in printed and "fewer than 100 distinct sentences" in printed

    data = "--src", write("s", sample["en"][:101]), "--ref", write("r", sample["fr"][:101])
    domains = write("d", ["lone", *["rest"] * 100])
    arguments = "-m", "levt", "-m", "levt-kd", *data, "--domains", domains, "--format", "json"
    found = json.loads(cli("probe", "quality", *arguments).ok())
    tested = {r["domain"]: r["low"] is not None and r["p_value"] is not None for r in found if r["baseline"]}
    assert tested == {"all": True, "lone": False, "rest": True}


def test_a_blank_line_is_no_domain(probe, write, monkeypatch):
    monkeypatch.setattr("levtprobe.limits.DOMAINS", 2)
    data = "--src", write("s", ["Yes.", "", "No."]), "--ref", write("r", ["Oui.", "", "Non."])
    assert probe("subwords", "--domains", write("d", ["a", "", "b"]), data=data)


def test_an_option_for_one_value_cannot_be_given_twice(cli, few):
    cli("probe", "quality", "--tm", few["tm"], "--tm", few["fr"]).refused("--tm was given 2 times")
    cli("probe", "quality", "--lowercase", "--no-lowercase").refused("--lowercase or --no-lowercase")
    cli("translate", "-i", few["en"], "--input", few["en"]).refused("--input was given 2 times")


def test_all_can_be_listed_with_other_names(cli, write):
    data = "-m", "levt", "--src", write("s", ["Yes."]), "--ref", write("r", ["Oui."])
    outcome = cli("probe", "all,quality", *data)
    assert outcome.ok().count("Translation quality") == 1
    assert "Skipped tm-matches" in outcome.err


def test_one_call_takes_two_settings_of_one_probe(few):
    probes = [TopLengths(k=1), TopLengths(k=2), TopLengths(k=2)]
    findings = levtprobe.probe(probes, "levt", levtprobe.TestSet.read(few["en"], few["fr"]))
    assert [result.settings["k"] for result in findings.results] == [1, 2]


def test_a_subclass_is_stored_apart_from_the_built_in_probe(few, tmp_path):
    class Constant(Subwords):
        def measure(self, line, traces):
            yield "final", "share", 1

    def final_share(chosen):
        findings = levtprobe.probe(chosen, "levt", levtprobe.TestSet.read(few["en"], few["fr"]), results=tmp_path)
        return next(record.value for record in findings.records if record.condition == "final")

    assert final_share(Constant()) == 1
    assert final_share("subwords") < 0.5
    assert len(Store(tmp_path).load()) == 2


def test_a_tiny_threshold_is_in_the_figure(probe, tmp_path):
    assert ("levt", "default/threshold-1e-05", "bleu") in probe("forced-deletion", "--thresholds", "0.00001,0.5")
    [chart] = charts_of(outline(Store(tmp_path / "reports").load()))["forced-deletion"]
    assert [point[0] for point in chart.plots[0].points["levt"]] == [0.00001, 0.5]


@pytest.mark.parametrize("suffix", [".jsonl", ".npz"])
def test_a_rerun_repairs_a_truncated_file(cli, probe, tmp_path, suffix):
    probe("quality")
    [path] = (tmp_path / "reports/results").glob(f"*{suffix}")
    size = path.stat().st_size
    path.write_bytes(path.read_bytes()[: size // 2])
    cli("report", "--html").refused("damaged", "Run its probe again")
    probe("quality")
    assert path.stat().st_size == size
    cli("report", "--html").ok()


def test_domains_add_almost_nothing_to_the_stored_results(probe, write, tmp_path):
    probe("length", "blame", "--results", "without")
    probe("length", "blame", "--results", "with", "--domains", write("d", range(12)))
    sizes = [sum(path.stat().st_size for path in (tmp_path / name).glob("results/*")) for name in ("without", "with")]
    assert sizes[0] < sizes[1] < 1.05 * sizes[0]


def test_the_baseline_is_an_option(cli, probe, few):
    found = probe("subwords", "-m", "levt", "-m", "levt-kd", "--baseline", "levt-kd", field=None)
    assert [found[system, "final", "share"]["baseline"] for system in ("levt", "levt-kd")] == ["levt-kd", None]
    cli("report", "--baseline", "levt-kd").ok()
    assert "differs from levt-kd" in Path("reports/tables/subwords.md").read_text(encoding="utf-8")
    cli("report", "--baseline", "levt-kb").refused("Did you mean levt-kd")
