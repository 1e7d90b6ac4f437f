"""Each score that `probe` prints, against sacrebleu's or fairseq's own figure for the same output."""

import json
import os
import re
import subprocess
import unicodedata
from dataclasses import replace

import pytest
from sacrebleu import BLEU, CHRF, TER

from levtprobe.checkpoint.folder import save_model
from levtprobe.files.reading import read_lines
from levtprobe.metrics.scoring import default_tokenizer


@pytest.fixture
def quality(cli):
    """Run `probe quality`. Return its values by (system, condition, metric), and what it said on standard error."""

    def call(*arguments):
        outcome = cli(
            "probe", "quality", *(() if "-m" in arguments else ("-m", "levt")), *arguments, "--format", "json"
        )
        records = [record for record in json.loads(outcome.ok()) if record["domain"] == "all"]
        return {(r["system"], r["condition"], r["metric"]): r["value"] for r in records}, outcome.err

    return call


@pytest.fixture
def variant(levt, tmp_path):
    """Save `levt` with some settings of its text pipeline replaced, and return the folder's name."""

    def call(name, **settings):
        save_model(replace(levt, pipeline=levt.pipeline.changed(**settings)), tmp_path / name)
        return name

    return call


@pytest.fixture
def text(sample, write):
    """The files of forty sentences, and their references as a list."""
    return write("a.en", sample["en"][:40]), write("a.fr", sample["fr"][:40]), sample["fr"][:40]


def translate(cli, source, *more):
    return cli("translate", "-i", source, *more).ok().splitlines()


@pytest.mark.parametrize(("count", "bleu"), [(1, 84.9), (2, 87.2)])
def test_each_metric_is_sacrebleus_under_the_printed_signature(cli, quality, cases, count, bleu):
    files = [cases / "six.fr", cases / "six.second.fr"][:count]
    given = [part for path in files for part in ("--ref", path)]
    found, said = quality("--src", cases / "six.en", *given, "--metrics", "ter,chrf++,bleu,chrf")
    outputs, references = translate(cli, cases / "six.en"), list(map(read_lines, files))
    for name, metric in {"bleu": BLEU(), "chrf": CHRF(), "chrf++": CHRF(word_order=2), "ter": TER()}.items():
        assert found["levt", "default", name] == pytest.approx(metric.corpus_score(outputs, references).score)
        assert f"signature: {metric.get_signature()}" in said
    assert found["levt", "default", "bleu"] == pytest.approx(bleu, abs=0.05)


def test_sgml_files_score_as_their_lines_do(quality, cases):
    found, _ = quality("--src", cases / "six-src.en.sgm", "--ref", cases / "six-ref.fr.sgm")
    assert found["levt", "default", "bleu"] == pytest.approx(84.9, abs=0.05)


def test_a_public_set_has_all_its_references_in_a_fixed_order(quality, cases, monkeypatch):
    files, found = [str(cases / "six.fr"), str(cases / "six.second.fr")], []
    monkeypatch.setattr("sacrebleu.get_source_file", lambda name, pair: str(cases / "six.en"))
    for order in (files, files[::-1]):
        monkeypatch.setattr("sacrebleu.get_reference_files", lambda name, pair, order=order: order)
        found.append(quality("--test-set", "wmt14")[0])
    assert found[0] == found[1]
    assert found[0]["levt", "default", "bleu"] == pytest.approx(87.2, abs=0.05)


@pytest.mark.parametrize(
    ("lang", "line", "tokenizer"),
    [
        *((code, "", "zh") for code in ("zh", "zh-CN", "zh_cn", "zho", "zh_TW", "cmn", "yue")),
        ("jpn", "", "ja-mecab"),
        ("ko_KR", "", "ko-mecab"),
        ("tha", "", "char"),
        ("fra", "今天", "13a"),
        ("tgt", "今天天气很好。", "zh"),
        ("jp", "今日はいい天気です。", "ja-mecab"),
        ("tgt", "Il fait beau.", "13a"),
    ],
)
def test_the_tokeniser_follows_the_language(lang, line, tokenizer):
    assert default_tokenizer(lang, [line]) == tokenizer


def test_a_lower_cased_model_is_scored_without_case_and_so_are_its_neighbours(cli, quality, variant, text):
    source, reference, references = text
    lower = variant("lower", lowercase=True)
    found, said = quality("-m", "levt", "-m", lower, "--src", source, "--ref", reference)
    assert "case:lc" in said and "case:mixed" not in said
    for model in ("levt", lower):
        expected = BLEU(lowercase=True).corpus_score(translate(cli, source, "-m", model), [references]).score
        assert found[model, "default", "bleu"] == pytest.approx(expected)
    assert "case:mixed" in quality("-m", lower, "--src", source, "--ref", reference, "--no-lowercase")[1]


def test_results_that_were_scored_differently_never_share_a_table(cli, quality, text, tmp_path):
    source, reference, references = text
    quality("--src", source, "--ref", reference)
    found, _ = quality("-m", "levt-kd", "--src", source, "--ref", reference, "--tokenize", "intl", "--lowercase")
    expected = BLEU(True, tokenize="intl").corpus_score(translate(cli, source, "-m", "levt-kd"), [references])
    assert found["levt-kd", "default", "bleu"] == pytest.approx(expected.score)
    cli("report").ok()
    tables = [path.read_text(encoding="utf-8") for path in (tmp_path / "reports/tables").glob("quality-*.md")]
    assert sorted(("levt-kd" in table, "tok:intl" in table) for table in tables) == [(False, False), (True, True)]


def test_curly_references_keep_sacrebleus_score_and_gain_a_normalised_row(cli, quality, text, write):
    source, reference, references = text
    curly = [line.replace("'", "’") for line in references]
    straight, _ = quality("--src", source, "--ref", reference)
    found, said = quality("--src", source, "--ref", write("curly.fr", curly))
    assert found["levt", "default", "bleu"] == pytest.approx(BLEU().corpus_score(translate(cli, source), [curly]).score)
    for name in ("bleu", "chrf"):
        assert found["levt", "default", f"{name}-normalized"] == pytest.approx(straight["levt", "default", name])
        assert ("levt", "default", f"{name}-normalized") not in straight
    assert "straight apostrophes" in said
    printed = cli("probe", "quality", "convergence", "-m", "levt", "--src", source, "--ref", "curly.fr").ok()
    assert printed.count("BLEU, normalised") == 2


def test_a_match_is_treated_as_an_output_is(quality, text, write):
    source, reference, references = text
    curly = write("tm", [line.replace("'", "’") for line in references])
    assert quality("--src", source, "--ref", reference, "--tm", curly)[0][
        "levt+tm", "unedited", "bleu"
    ] == pytest.approx(100)


def test_a_file_saved_in_nfd_scores_as_the_composed_one_but_a_mixed_one_as_in_sacrebleu(cli, quality, text, write):
    source, reference, references = text
    decomposed = [unicodedata.normalize("NFD", line) for line in references]
    composed, _ = quality("--src", source, "--ref", reference)
    assert quality("--src", source, "--ref", write("nfd", decomposed), "--results", "other")[0] == composed
    mixed = references[:20] + decomposed[20:]
    found, _ = quality("--src", source, "--ref", write("mixed", mixed))
    assert found["levt", "default", "bleu"] == pytest.approx(BLEU().corpus_score(translate(cli, source), [mixed]).score)
    assert found["levt", "default", "bleu-normalized"] == pytest.approx(composed["levt", "default", "bleu"])


def test_spacing_that_moses_cannot_write_is_normalised_on_both_sides(quality, write):
    lines = ["Vegeu l'article de la col·lecció nova d'avui."] * 3
    found, said = quality("--src", write("s", ["See."] * 3), "--ref", write("r", lines), "--tm", "r", "--force")
    assert found["levt+tm", "unedited", "bleu"] < 60
    assert found["levt+tm", "unedited", "bleu-normalized"] == pytest.approx(100)
    assert "detokenisers" in said


def test_tokenised_text_is_scored_as_tokenised(cli, quality, levt, sample, write):
    sides = levt.pipeline.source, levt.pipeline.target
    source, reference = (write(s.lang, (" ".join(s.split_words(line)) for line in sample[s.lang][:40])) for s in sides)
    found, said = quality("--src", source, "--ref", reference, "--tokenized", "--metrics", "bleu,bleu-tokenized")
    expected = BLEU(tokenize="none", force=True).corpus_score(
        translate(cli, source, "--tokenized"), [read_lines(reference)]
    )
    assert found["levt", "default", "bleu"] == pytest.approx(expected.score)
    assert found["levt", "default", "bleu-tokenized"] == pytest.approx(expected.score)
    assert "tok:none" in said and "do not compare" in said


def test_bad_scoring_options_are_refused(cli, variant):
    cli("probe", "quality", "--metrics", "blue").refused("blue", "chrf++")
    cli("probe", "quality", "--tokenize", "moses").refused("13a")
    cli("probe", "length", "-m", "levt", "--lowercase").refused("--lowercase does not apply")
    cli("probe", "convergence", "-m", "levt", "--metrics", "ter").refused("--metrics does not apply")
    models = "-m", "levt", "-m", variant("hyphens", split_hyphens=True)
    cli("probe", "quality", *models, "--metrics", "bleu-tokenized").refused("split words differently")


@pytest.mark.slow
def test_a_data_bin_scores_as_in_fairseq_generate(cli, quality, levt, sample, write, fairseq_python, tmp_path):
    def fairseq(command):
        program, *arguments = command.split()
        environment = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
        call = [fairseq_python, "-m", f"fairseq_cli.{program}", *arguments]
        return subprocess.run(call, env=environment, capture_output=True, encoding="utf-8", check=True).stdout

    def bleu_in(output):
        return pytest.approx(float(re.search(r"BLEU4 = ([\d.]+)", output)[1]), abs=0.006)

    cli("export", "-m", "levt", "-o", "out/model.pt").ok()
    for side in (levt.pipeline.source, levt.pipeline.target):
        write(f"test.{side.lang}", (" ".join(side.tokenize(line)) for line in [*sample[side.lang][:80], "Oui ☃."]))
    fairseq("preprocess -s en -t fr --testpref test --srcdict out/dict.en.txt --tgtdict out/dict.fr.txt --destdir bin")
    log = fairseq(
        "generate bin --path out/model.pt --task translation_lev --iter-decode-max-iter 9 --beam 1 --remove-bpe"
    )
    for path in (tmp_path / "out").glob("dict.*"):  # Like fairseq-generate, levtprobe finds them in the data-bin.
        path.unlink()
    found, said = quality("-m", "out/model.pt", "--data", "bin", "--metrics", "bleu-tokenized,bleu-compound-split")
    assert found["model", "default", "bleu-tokenized"] == bleu_in(log)
    assert "given as subwords" in said

    for letter in "HT":  # The steps of fairseq's compound_split_bleu.sh.
        lines = [line.split("\t")[-1] for line in log.splitlines() if line.startswith(f"{letter}-")]
        write(letter, (re.sub(r"(\S)-(\S)", r"\1 ##AT##-##AT## \2", line) for line in lines))
    assert found["model", "default", "bleu-compound-split"] == bleu_in(fairseq("score --sys H --ref T"))
    assert found["model", "default", "bleu-compound-split"] != bleu_in(log)

    outputs = cli("translate", "--data", "bin").ok().splitlines()
    assert outputs[:80] == translate(cli, write("raw.en", sample["en"][:80]))
    with_raw, _ = quality("--data", "bin", "--ref", write("raw.fr", [*sample["fr"][:80], "Oui ☃."]))
    assert with_raw["levt", "default", "bleu"] == pytest.approx(
        BLEU().corpus_score(outputs, [read_lines(tmp_path / "raw.fr")]).score
    )
