"""Outputs whose apostrophes or accent encodings differ from the references' keep sacrebleu's score, and gain a row."""

import unicodedata

import pytest
import sacrebleu


@pytest.mark.parametrize("model_options", [(), ("-m", "levt")])
def test_curly_outputs(run_quality, get_scores, cases, six, expected_bleu, model_options):
    path = cases / "outputs/curly.fr"
    outcome = run_quality("--hyp", path, *model_options)
    as_given = sacrebleu.corpus_bleu(path.read_text(encoding="utf-8").splitlines(), [six["references"]]).score
    assert get_scores(outcome)["curly.fr"] == pytest.approx(as_given)
    assert get_scores(outcome, "bleu-normalized")["curly.fr"] == expected_bleu
    assert "A file of outputs differs from the references in its apostrophes" in outcome.err


def test_partly_decomposed_outputs(run_quality, get_scores, write, six, expected_bleu):
    lines = [unicodedata.normalize("NFD", line) for line in six["outputs"][:3]] + six["outputs"][3:]
    outcome = run_quality("--hyp", write("out", lines))
    assert get_scores(outcome)["out"] == pytest.approx(sacrebleu.corpus_bleu(lines, [six["references"]]).score)
    assert get_scores(outcome, "bleu-normalized")["out"] == expected_bleu


def test_curly_init(cli, get_scores, cases, expected_bleu):
    data_options = "--src", cases / "six.en", "--ref", cases / "six.fr", "--init", cases / "outputs/curly.fr"
    outcome = cli("probe", "post-edit", "-m", "levt-tm", *data_options, "--format", "json")
    assert get_scores(outcome, "bleu-normalized", "unedited") == {"levt-tm": expected_bleu}


def test_curly_outputs_against_encoded_references(run_quality, get_scores, write, cases, six, levt, expected_bleu):
    source_path = write("src", (" ".join(levt.pipeline.source.tokenize(line)) for line in six["sources"]))
    reference_path = write("ref", (" ".join(levt.pipeline.target.tokenize(line)) for line in six["references"]))
    outcome = run_quality("--hyp", cases / "outputs/curly.fr", "--encoded", src=source_path, ref=reference_path)
    assert get_scores(outcome, "bleu-normalized") == {"curly.fr": expected_bleu}


@pytest.mark.parametrize(("name", "has_normalized_row"), [("plain.fr", True), ("curly.fr", False)])
def test_curly_references_without_a_model(run_quality, get_scores, write, cases, six, name, has_normalized_row):
    reference_path = write("ref", (line.replace("'", "’") for line in six["references"]))
    outcome = run_quality("--hyp", cases / "outputs" / name, ref=reference_path)
    assert bool(get_scores(outcome, "bleu-normalized")) == has_normalized_row
