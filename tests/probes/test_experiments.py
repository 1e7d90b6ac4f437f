"""Identities between probes, and their numbers against counts made from `translate`'s output."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import sacrebleu
from sklearn import calibration, metrics

import levtprobe
from levtprobe import TestSet, Translator
from levtprobe.checkpoint.folder import save_model
from levtprobe.probes.registry import PROBES
from levtprobe.text.alignment import align


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def only(found, condition, system="levt"):
    return {metric: value for (s, c, metric), value in found.items() if (s, c) == (system, condition)}


def test_help_lists_every_probe(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    printed = cli("probe", "--help").ok()
    assert all(name in printed for name in PROBES)


def test_quality_is_sacrebleu_on_translates_output(cli, probe, few):
    found, references = probe("quality", "--tm", few["tm"]), [lines(few["fr"])]
    for system, options in (("levt", []), ("levt+tm", ["--init", few["tm"]])):
        outputs = cli("translate", "-i", few["en"], *options).ok().splitlines()
        assert found[system, "default", "bleu"] == pytest.approx(sacrebleu.corpus_bleu(outputs, references).score)
        assert found[system, "default", "chrf"] == pytest.approx(sacrebleu.corpus_chrf(outputs, references).score)


def test_stage_probes_count_what_translate_shows(cli, probe, few):
    records = map(
        json.loads, cli("translate", "-i", few["en"], "--format", "jsonl", "--eos-penalty", "1").ok().splitlines()
    )
    steps = [[step["tokens"] for step in record["steps"]] for record in records]
    found = probe("length", "duplicates", "subwords", "convergence", "--eos-penalty", "1")
    for condition, index in (("round-1/token", 2), ("round-2/delete", 3), ("round-2/token", 5), ("final", -1)):
        stage = [own[index] for own in steps]
        repeats = sum(a == b for tokens in stage for a, b in pairwise(tokens))
        pieces = sum(t.endswith("@@") or (i > 0 and s[i - 1].endswith("@@")) for s in stage for i, t in enumerate(s))
        assert found["levt", condition, "length"] == pytest.approx(np.mean(list(map(len, stage))))
        assert found["levt", condition, "duplicates"] == pytest.approx(repeats / len(stage))
        assert found["levt", condition, "share"] == pytest.approx(pieces / sum(map(len, stage)))
    assert found["levt", "round-10", "length"] == found["levt", "final", "length"]
    assert sum(found["levt", "final", metric] for metric in ("settled", "cycled", "hit-limit")) == pytest.approx(1)


@pytest.mark.parametrize("options", [[], ["--eos-penalty", "2", "--max-rounds", "3"]])
def test_neutral_conditions_equal_plain_decoding(probe, few, options):
    forced = probe("forced-deletion", "--thresholds", "0.5", "--tm", few["tm"], *options)
    for system, start in (("levt", "default"), ("levt", "no-accuracy"), ("levt", "no-fluency"), ("levt+tm", "default")):
        assert only(forced, f"{start}/threshold-0.5", system) == only(forced, f"{start}/plain", system) != {}
    top = probe("top-lengths", "--k", "2", *options)
    assert only(top, "top-1") == only(top, "default") != only(top, "top-2")
    plain = probe("quality", *options)["levt", "default", "bleu"]
    assert probe("token-match", "--rates", "100", *options)["levt", "random-100", "bleu"] == plain
    assert forced["levt", "default/plain", "bleu"] == top["levt", "top-1", "bleu"] == plain


def test_a_lower_threshold_deletes_more(probe):
    for moved in ([], ["--at-round", "1"], ["--at-round", "all"]):
        found = probe("forced-deletion", "--thresholds", "0.05,0.95", *moved)
        assert (
            found["levt", "no-fluency/threshold-0.05", "deleted"]
            > found["levt", "no-fluency/threshold-0.95", "deleted"]
        )


def test_external_lengths(probe, few, levt):
    found, pipeline = probe("external-length"), levt.pipeline
    sources = np.array([len(pipeline.source.tokenize(line)) for line in lines(few["en"])])
    assert found["levt", "reference", "length-error"] == 0
    assert found["levt", "source", "first-length"] == pytest.approx(sources.mean())
    expected = np.floor(levt.lengths.slope * sources + levt.lengths.intercept + 0.5).mean()
    assert found["levt", "regression", "first-length"] == pytest.approx(expected)


def test_a_model_without_length_statistics_fits_them_or_takes_the_papers(cli, probe, few, rigged, tmp_path, write):
    save_model(rigged(gap=0), tmp_path / "m")
    data = "--src", write("s", ["the " * 10]), "--ref", write("r", ["le"])
    assert probe("external-length", "-m", "m", data=data)["m", "regression", "first-length"] == 17  # 7.26 + 10.2
    fit = "--fit-src", write("fs", ["the", "the the"]), "--fit-ref", write("fr", ["le le", "le le le le"])
    assert probe("external-length", "-m", "m", *fit, data=data)["m", "ratio", "first-length"] == 20
    assert "the paper's" in " ".join(cli("probe", "external-length", "-m", "m", *data).ok().split())


def test_custom_damage_by_hand(cli, probe, rigged, tmp_path, write, levt):
    save_model(rigged(gap=1, token=levt.pipeline.target.vocabulary.encode(["de"])[0]), tmp_path / "m")
    data = "--src", write("s", ["the", "the"]), "--ref", write("r", ["le de la et", "de la"])
    found = only(
        probe("pld-accuracy", "token-match", "-m", "m", "--init", write("i", ["le la et", ""]), data=data),
        "custom",
        "m",
    )
    # The labels are 0,1,0,0 and 2, and the model puts one `de` in every gap.
    expected = {"accuracy": 1 / 5, "accuracy-nonzero": 1 / 2, "accuracy-always-zero": 3 / 5, "signed-error": 2 / 5}
    expected |= {
        "removed": 3 / 6,
        "matched": (1 / 4 + 1) / 2,
        "recall": 2 / 3,
        "precision": 2 / 5,
        "precision-true-gaps": 2 / 3,
    }
    assert {metric: found[metric] for metric in expected} == pytest.approx(expected)
    cli("probe", "pld-accuracy", "-m", "m", *data, "--init", write("i", ["le", "la de"])).refused(
        "line 2", "subsequence"
    )


def test_match_bands_and_domains(cli, write):
    data = "--src", write("s", ["Yes."] * 4), "--ref", write("r", ["Oui."] * 4), "--domains", write("d", "aabb")
    scores = write("t", ["0.4", "0,6", "", "0.9"])
    records = json.loads(cli("probe", "tm-matches", *data, "--tm-scores", scores, "--format", "json").ok())
    assert [(r["domain"], r["value"]) for r in records if r["condition"] == "match-0.6-and-over"] == [
        ("all", 0.5),
        ("a", 0.5),
        ("b", 0.5),
    ]
    assert [r["value"] for r in records if r["condition"] == "match-under-0.4"] == [0.25, 0, 0.5]


def test_calibration_equals_scikit_learns(probe, few, levt):
    side, labels, scores = levt.pipeline.target, [], []
    for translation, reference in zip(Translator(levt).translate(lines(few["en"])), lines(few["fr"]), strict=True):
        played = translation.trace.history[1]
        labels += align(played.before, side.vocabulary.encode(side.tokenize(reference))).delete
        scores += played.delete_scores.probabilities.tolist()
    found, chosen = probe("calibration"), np.array(scores) > 0.5
    assert found["levt", "deletion", "precision"] == pytest.approx(metrics.precision_score(labels, chosen))
    assert found["levt", "deletion", "recall"] == pytest.approx(metrics.recall_score(labels, chosen))
    assert found["levt", "deletion", "auroc"] == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert found["levt", "deletion", "brier"] == pytest.approx(metrics.brier_score_loss(labels, scores))
    for metric, expected in zip(
        ("observed", "confidence"),
        calibration.calibration_curve(labels, scores, n_bins=10, strategy="uniform"),
        strict=True,
    ):
        assert [value for key, value in found.items() if key[2] == metric and value is not None] == pytest.approx(
            expected
        )


@pytest.mark.parametrize("head", ["deletion", "placeholder", "token"])
def test_blame_names_a_head_that_was_damaged(levt, sample, head):
    weights, config = dict(levt.weights), levt.config
    if head == "token":  # It writes each word's neighbour in the dictionary.
        config, embedding = replace(config, tied="none"), weights["target_embedding"]
        weights |= {"source_embedding": embedding, "token_head.weight": embedding.roll(1, 0)}
    else:  # It never deletes, or never inserts.
        name = {"deletion": "delete_head.weight", "placeholder": "gap_head.weight"}[head]
        weights[name] = 0 * weights[name]
    test = TestSet(sample["en"][::4], sample["fr"][::4])
    records = levtprobe.probe("blame", {"m": replace(levt, config=config, weights=weights)}, test).records
    found = {(record.condition, record.metric): record.value for record in records}
    gains = {name: found[name, "gain"] for name in ("deletion", "placeholder", "token")}
    assert max(gains, key=gains.get) == head
    assert found["oracle-deletion+placeholder+token", "bleu"] == pytest.approx(100)
    assert sum(gains.values()) == pytest.approx(100 - found["default", "bleu"])
    assert sum(found[name, "share"] for name in gains) == pytest.approx(1)


def test_word_accuracy_is_clipped_recall(probe, rigged, tmp_path, write, levt):
    save_model(rigged(gap=0), tmp_path / "m")
    data = "--src", write("s", ["the"]), "--ref", write("r", ["le le le de la"]), "--tm", write("t", ["le de de"])
    found = probe("buckets", "-m", "m", data=data)
    assert found["m+tm", "frequency/2-to-4", "word-accuracy"] == pytest.approx(1 / 3)
    assert found["m+tm", "frequency/1", "word-accuracy"] == 1 / 2
    assert found["m+tm", "source-length/0-to-9", "signed-length-error"] == -2


@pytest.mark.slow
def test_a_model_that_never_inserts_goes_through_every_probe_and_the_report(cli, probe, rigged, tmp_path):
    save_model(rigged(gap=0), tmp_path / "mute")
    found = probe("all", "-m", "mute")
    assert (found["mute", "default", "bleu"], found["mute", "default", "empty"]) == (0, 1)
    assert found["mute", "final", "duplicates-share"] is found["mute", "deletion", "auroc"] is None
    cli("report", "--latex", "--html").ok()
    assert "n/a" in (tmp_path / "reports/report.md").read_text(encoding="utf-8")


def test_real_scores_equal_the_reference_tables(probe, shared, write):
    """`expected/` holds fairseq's outputs; the probe's BLEU must be sacrebleu's on them."""
    from sacremoses import MosesDetokenizer

    head = {name: lines(shared / f"corpus/test.{name}")[:150] for name in ("en", "fr", "tm.fr")}
    files = {name: write(f"real.{name}", text) for name, text in head.items()}
    found = probe("quality", "--tm", files["tm.fr"], data=("--src", files["en"], "--ref", files["fr"]))
    for system, name in (("levt", "levt"), ("levt+tm", "levt.from-matches")):
        answers = [json.loads(line)["output"] for line in lines(shared / f"reference/expected/{name}.jsonl")[:150]]
        words = [f"{answer} ".replace("@@ ", "").split() for answer in answers]
        outputs = list(map(MosesDetokenizer("fr").detokenize, words))
        assert found[system, "default", "bleu"] == pytest.approx(sacrebleu.corpus_bleu(outputs, [head["fr"]]).score)


def test_a_stop_list_may_be_escaped(probe, write):
    plain, escaped, neither = (
        probe("length", "--stop-words", write("stops", words))["levt", "reference", "length-no-stop"]
        for words in (["l'", "d'", "."], ["l&apos;", "d&#39;", "."], ["."])
    )
    assert plain == escaped < neither
