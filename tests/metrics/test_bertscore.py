"""BERTScore with multilingual BERT, against its authors' package."""

import sys

import pytest

import levtprobe
from levtprobe import InputError, Metric, Runtime, TestSet
from levtprobe.metrics.bertscore import BertScore


@pytest.fixture(scope="module")
def metric():
    pytest.importorskip("transformers")
    try:
        (loaded := BertScore()).signature()
    except InputError as error:
        pytest.skip(f"multilingual BERT is not available: {error}")
    return loaded


@pytest.mark.slow
def test_scores_equal_the_authors_package(metric, sample):
    bert_score = pytest.importorskip("bert_score")
    outputs = [*(line for line in sample["tm"][:40] if line), "今天下雨。", "mot " * 600]
    references = [[line, other] for line, other in zip(sample["fr"], sample["fr"][1:], strict=False)][: len(outputs)]
    references[-2] = ["今天下雨了。", "下雨了。"]
    *_, expected = bert_score.score(outputs, references, model_type=metric.model, num_layers=9, batch_size=1)
    assert metric.score_batch(outputs, outputs, references) == pytest.approx(expected.tolist(), abs=1e-5)
    assert metric.score_batch([""] * 2, ["", "Oui."], [["Oui."]] * 2) == pytest.approx([0, 1], abs=1e-6)


@pytest.mark.slow
def test_it_is_a_metric_of_probe(metric, cli, few):
    data = "--src", few["en"], "--ref", few["fr"], "--hyp", f"same={few['fr']}", "-m", "levt"
    printed = cli("probe", "quality", *data, "--metrics", "bleu,bertscore").ok()
    assert "1.0000" in printed and "layer:9" in printed


def test_without_its_library_it_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    cli("probe", "quality", "-m", "levt", "--metrics", "bertscore").refused("levtprobe[bertscore]")


def test_a_metric_gets_its_sentences_in_batches(few):
    class Characters(Metric):
        name, sizes = "characters", []

        def score_batch(self, sources, outputs, references):
            self.sizes.append(len(outputs))
            return [len(output) for output in outputs]

    outputs = ["a" * n for n in range(1, 13)]
    found = levtprobe.probe(
        "quality", None, TestSet(few["en"], few["fr"]), hyps={"a": outputs}, langs="en-fr", metrics=[Characters()]
    )
    assert [own.value for own in found.records if own.metric == "characters"] == [6.5]
    assert Characters.sizes == [12]


@pytest.mark.slow
def test_it_runs_on_the_requested_device(metric, few, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    scorer = BertScore()
    test = TestSet(few["en"], few["fr"])
    levtprobe.probe(
        "quality", None, test, hyps={"a": few["fr"]}, langs="en-fr", metrics=[scorer], runtime=Runtime("cpu")
    )
    assert scorer._loaded[1].device.type == "cpu"
