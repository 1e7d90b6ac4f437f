from dataclasses import replace

import pytest
import torch

import levtprobe
from levtprobe import Decoding, InputError, Inspector, State, TestSet, Translator, load_model
from levtprobe.decode.reranker import Reranker
from levtprobe.model.runtime import Runtime
from levtprobe.text.ids import EOS


@pytest.fixture(scope="module")
def teacher():
    return load_model("teacher")


def mean_log_prob(teacher, source, output):
    """Inspection is checked against fairseq, and takes one sentence at a time."""
    log_probs = Inspector(teacher).activations(State(source, "token", (EOS, *output)))["log_probs"]
    return float(log_probs.gather(1, torch.tensor([*output, EOS])[:, None]).mean())


@pytest.mark.parametrize(
    ("name", "settings", "drafts"), [("levt", {}, 8), ("levt", {"eos_penalty": 2, "candidates": 4}, 5), ("cmlm", {}, 5)]
)
def test_the_teacher_keeps_its_likeliest_draft(teacher, sample, name, settings, drafts):
    sources = [*sample["en"][::40], ""]
    found = Translator(name, Decoding(reranker="teacher", **settings)).translate(sources)
    for own, plain in zip(found[:-1], Translator(name).translate(sources), strict=False):
        outputs = [draft.output for draft in own.trace.drafts]
        assert len(outputs) in (drafts, drafts + 1) and plain.trace.output in outputs
        assert own.trace.output == max(
            dict.fromkeys(outputs), key=lambda ids, own=own: mean_log_prob(teacher, own.source, ids)
        )
    assert found[-1].text == ""


def test_a_teacher_with_other_ids_gets_the_text(teacher, levt):
    [own] = Translator(levt).translate(["The vote is tomorrow."])
    pair, reranker = (own.source, own.trace.output), Reranker(teacher, levt, Runtime())
    reranker.converts = True
    with torch.inference_mode():
        found = reranker.scores([pair, (own.source, own.trace.output * 400)])
    assert list(found.values()) == [pytest.approx(mean_log_prob(teacher, *pair), abs=1e-5), -float("inf")]


def test_translate_probe_and_a_policy_file_agree(cli, few, write, teacher, tmp_path):
    cli("export", "-m", "teacher", "-o", "lab/at.pt").ok()
    policy = write("lab/policy.toml", ["reranker = 'at.pt'"])
    expected = cli("translate", "-i", few["en"], "--reranker", "teacher").ok()
    assert (
        cli("translate", "-i", few["en"], "--policy", policy).ok() == expected != cli("translate", "-i", few["en"]).ok()
    )
    assert cli("translate", "-i", few["en"], "--reranker", "lab/at.pt", "--dict", "lab").ok() == expected
    systems = {"plain": "levt", "reranked": ("levt", Decoding(reranker=tmp_path / "lab/at.pt"))}
    findings = levtprobe.probe("quality", systems, TestSet(few["en"], few["fr"]), hyps={"file": expected.splitlines()})
    bleu = {own.system: own.value for own in findings.records if own.metric == "bleu"}
    assert bleu["plain"] != bleu["reranked"] == bleu["file"]
    assert findings.results[1].system.options["reranker"] == f"at.pt ({teacher.fingerprint[:8]})"


def test_constraints_survive(cli, write):
    terms = write("terms", ["scrutin"])
    printed = cli(
        "translate", "-i", write("in", ["The vote is tomorrow."]), "--constraints", terms, "--reranker", "teacher"
    )
    assert "scrutin" in printed.ok()


def test_a_wrong_reranker_is_refused(cli, few, teacher, tmp_path):
    cli("translate", "-i", few["en"], "--reranker", "levt-kd").refused("must be autoregressive")
    cli("translate", "-i", few["en"], "--reranker", "nowhere").refused("nowhere: no such model")
    cli("translate", "-i", few["en"], "-m", "teacher", "--reranker", "teacher").refused("--reranker")
    levtprobe.save_model(replace(teacher, pipeline=teacher.pipeline.changed(target_lang="de")), tmp_path / "german")
    cli("probe", "quality", "-m", "levt", "--reranker", "german").refused("translates en-de")
    with pytest.raises(InputError, match="name or a model's path"):
        Decoding(reranker=teacher)


@pytest.mark.slow
def test_tune_weighs_the_teacher_with_its_cost(cli, sample, write, tmp_path):
    sources = write("en", [line for line in sample["en"] if len(line.split()) < 16][::3])
    cli("translate", "-m", "teacher", "-i", sources, "-o", "fr").ok()
    data = "--src", sources, "--ref", "fr", "--reranker", "teacher"
    assert "reranker" in cli("tune", *data, "-o", "policy.toml").ok().splitlines()[-1]
    assert 'reranker = "teacher"' in (tmp_path / "policy.toml").read_text()
    assert cli("translate", "-i", sources, "--policy", "policy.toml").ok()
    assert "reranker" not in cli("tune", *data, "--max-cost", "2", "-o", "cheap.toml").ok()
