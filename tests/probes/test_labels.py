"""A label means its latest definition, and what qualifies a number is stored with it."""

import random
from dataclasses import replace

import pytest
import sacrebleu

import levtprobe
from levtprobe import Findings, TestSet, load_model
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.vocabulary import Vocabulary

METRIC = """
import levtprobe

class Characters(levtprobe.Metric):
    name = "{name}"

    def score(self, source, output, references):
        return {score}
"""


@pytest.fixture
def run_probe(cli, few):
    return lambda *arguments: cli("probe", *arguments, "--src", few["en"], "--ref", few["fr"], "--langs", "en-fr")


@pytest.fixture
def scores(few, write):
    """Write four files of outputs, a to d, and return their BLEU."""
    references = few["fr"].read_text(encoding="utf-8").splitlines()
    outputs = {
        name: [f"{line} et{' ' + name * index}" if n < 3 * index else line for n, line in enumerate(references)]
        for index, name in enumerate("abcd", 1)
    }
    for name, lines in outputs.items():
        write(name, lines)
    return {name: sacrebleu.corpus_bleu(lines, [references]).score for name, lines in outputs.items()}


def load_values(metric="bleu"):
    return [(r.system, r.seeds, pytest.approx(r.value)) for r in Findings.load().records if r.metric == metric]


def test_a_dropped_seed_leaves_the_report(run_probe, scores):
    run_probe("quality", "--hyp", "k=a", "--hyp", "k=b", "--hyp", "k=c").ok()
    assert "k has changed" in run_probe("quality", "--hyp", "k=b", "--hyp", "k=c").err
    assert load_values() == [("k", 2, (scores["b"] + scores["c"]) / 2)]


def test_two_systems_can_share_a_seed(run_probe, scores):
    run_probe("quality", "--hyp", "k=a", "--hyp", "k=b").ok()
    run_probe("quality", "--hyp", "j=a", "--hyp", "j=d").ok()
    assert load_values() == [("k", 2, (scores["a"] + scores["b"]) / 2), ("j", 2, (scores["a"] + scores["d"]) / 2)]


def test_an_edited_file_replaces_its_results_and_stays_the_baseline(run_probe, cli, scores, tmp_path):
    run_probe("quality", "length", "--hyp", "k=a", "--hyp", "other=b").ok()
    original = (tmp_path / "a").read_bytes()
    (tmp_path / "a").write_bytes((tmp_path / "c").read_bytes())
    run_probe("quality", "--hyp", "k=a").ok()
    assert load_values() == [("k", 1, scores["c"]), ("other", 1, scores["b"])]
    assert {system for system, _, _ in load_values("length")} == {"other"}
    assert "Run length again for k" in cli("report").err

    (tmp_path / "a").write_bytes(original)
    run_probe("quality", "--hyp", "k=a").ok()
    assert load_values()[0] == ("k", 1, scores["a"])
    assert {system for system, _, _ in load_values("length")} == {"k", "other"}


def test_a_label_can_mean_another_file_on_another_test_set(run_probe, cli, scores, write):
    run_probe("quality", "--hyp", "k=a").ok()
    other_data = "--src", write("x.en", ["Yes."]), "--ref", write("x.fr", ["Oui."]), "--langs", "en-fr"
    cli("probe", "quality", "--hyp", "k=x.fr", *other_data).ok()
    assert len(load_values()) == 2


def test_an_edited_metric_is_never_compared_with_its_old_values(run_probe, cli, scores, write):
    for label, score in (("a", "1"), ("b", "2")):
        plugin = write("metric.py", [METRIC.format(name="mine", score=score)])
        run_probe("quality", "--hyp", label, "--plugin", plugin, "--metrics", "mine").ok()
    assert load_values("mine") == [("b", 1, 2)]
    assert "earlier definition of the metric mine. Run quality again for a" in cli("report").err


def test_a_metric_without_a_file_is_identified_by_its_code(few, tmp_path):
    for label, score in (("a", "1"), ("b", "2")):
        namespace = {"__name__": "notebook"}
        exec(METRIC.format(name="mine", score=score), namespace)
        hyps = {label: [f"{label} {n}" for n in range(12)]}
        options = {"metrics": [namespace["Characters"]()], "results": tmp_path, "langs": "en-fr"}
        levtprobe.probe("quality", test=TestSet(few["en"], few["fr"]), hyps=hyps, **options)
    assert [result.system.label for result in Findings.load(tmp_path).results] == ["b"]


@pytest.mark.parametrize(
    ("name", "score", "message"),
    [
        ("length-ratio", "1", "already measure length-ratio"),
        ("rounds", "1", "already measure rounds"),
        ("cut", "1", "already measure cut"),
        ("x-normalized", "1", "suffix -normalized is reserved"),
        ("mine", "None", "mine gave None"),
        ("mine", "'high'", "mine gave 'high'"),
        ("mine", "float('nan')", "mine gave nan"),
    ],
)
def test_a_faulty_metric_is_refused(run_probe, scores, write, name, score, message):
    plugin = write("metric.py", [METRIC.format(name=name, score=score)])
    run_probe("quality", "--hyp", "a", "--plugin", plugin, "--metrics", name).refused(message)


def test_identical_seeds_are_in_the_report(run_probe, scores):
    run_probe("length", "--hyp", "k=a", "--hyp", "k=a").ok()
    findings = Findings.load()
    assert "**Warning for k.** Some of its seeds are identical" in findings.summary()
    assert "seeds are identical" in findings.markdown()


def test_a_dictionary_that_does_not_fit_is_in_the_report(levt, few, tmp_path):
    symbols = list(levt.pipeline.target.vocabulary.symbols)
    vocabulary = Vocabulary((*symbols[:4], *random.Random(0).sample(symbols[4:], len(symbols) - 4)))
    shuffled = replace(levt, pipeline=Pipeline(levt.pipeline.config, vocabulary, vocabulary, levt.pipeline.codes))
    levtprobe.probe("subwords", {"shuffled": shuffled, "levt": levt}, TestSet(few["en"], few["fr"]), results=tmp_path)
    assert "**Warning for shuffled.** Its embeddings do not fit its dictionary" in Findings.load(tmp_path).summary()


def test_a_teachers_truncated_outputs_are_in_the_report_after_a_rerun(sample, tmp_path):
    teacher = load_model("teacher")
    config = replace(teacher.config, decoder=replace(teacher.config.decoder, max_positions=8))
    test = TestSet([max(sample["en"], key=len), "Yes.", "No."], ["Oui, bien sûr.", "Oui.", "Non."])
    for _ in range(2):
        levtprobe.probe("quality", {"cut": replace(teacher, config=config)}, test, results=tmp_path)
        assert "1 is cut at the length limit" in Findings.load(tmp_path).summary()
