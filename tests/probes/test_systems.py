"""Files of outputs, systems files and seeds, through the command line."""

import json
import random
from statistics import fmean, stdev

import pytest
import sacrebleu

import levtprobe
from levtprobe import Decoding, Findings, TestSet, Translator

OUTPUT_PROBES = "quality,length,duplicates,invalid-words,subwords,buckets"


def lines_of(path):
    return path.read_text(encoding="utf-8").splitlines()


def of_system(values, label):
    return {key[1:]: value for key, value in values.items() if key[0] == label}


def as_log(hypotheses, detokenized=None):
    """As fairseq-generate prints them: out of order, between other lines, and with a second best."""
    entries = [
        f"T-{n}\ttarget\nH-{n}\t-0.5\t{line}\nD-{n}\t-0.5\t{(detokenized or hypotheses)[n]}\n"
        f"P-{n}\t-0.1 -0.2\nI-{n}\t3\nH-{n}\t-0.9\tnon\nD-{n}\t-0.9\tnon"
        for n, line in enumerate(hypotheses)
    ]
    random.Random(0).shuffle(entries)
    return ["2024-01-01 | INFO | fairseq_cli.generate | loading", *entries, "Generate test with beam=1: BLEU4 = 1.00"]


@pytest.fixture
def translations(few, levt):
    return Translator(levt).translate(lines_of(few["en"]))


@pytest.mark.parametrize("model", ["levt", "teacher"])
def test_a_models_own_tokens_give_its_numbers_in_every_probe(probe, few, write, model):
    translations = Translator(model).translate(lines_of(few["en"]))
    tokens = [" ".join(own.tokens) for own in translations]
    files = {"lines": tokens, "log": as_log(tokens), "both": as_log(tokens, [own.text for own in translations])}
    given = [part for label, lines in files.items() for part in ("--hyp", f"{label}={write(label, lines)}")]
    values = probe(OUTPUT_PROBES, "-m", model, *given, "--metrics", "bleu,chrf,bleu-tokenized")
    assert len(of_system(values, "lines")) > 40
    for label in files:
        assert of_system(values, label).items() <= of_system(values, model).items()


def test_words_and_finished_text_give_the_models_scores(probe, write, translations, levt):
    words = [" ".join(levt.pipeline.target.subwords.join(own.tokens)) for own in translations]
    pieces = ["▁" + " ▁".join(f"{word[:2]} {word[2:]}".strip() for word in line.split()) for line in words]
    texts = [own.text for own in translations]
    files = {"text": texts, "words": as_log(words), "detokenized": as_log(words, texts), "pieces": as_log(pieces)}
    given = [part for label, lines in files.items() for part in ("--hyp", f"{label}={write(label, lines)}")]
    values = probe("quality,invalid-words", "-m", "levt", *given)
    for label in files:
        for key in (("default", "bleu"), ("default", "chrf"), ("final", "words")):
            assert of_system(values, label)[key] == of_system(values, "levt")[key]


def test_text_is_scored_as_it_stands_and_keeps_its_unknown_words(probe, few, write):
    lines = [line.replace("'", "’") + " 😀 🎉" for line in lines_of(few["fr"])]
    values = probe("quality,duplicates", "-m", "levt", "--hyp", write("odd.fr", lines))
    assert values["odd.fr", "default", "bleu"] == pytest.approx(
        sacrebleu.corpus_bleu(lines, [lines_of(few["fr"])]).score
    )
    assert values["odd.fr", "final", "duplicates"] == values["odd.fr", "reference", "duplicates"]


def test_outputs_without_a_model(cli, write):
    sources, references = ["I like cats.", "It rains."], ["我喜欢猫。", "今天下雨了。"]
    outputs = ["我喜欢喜欢猫。", "下雨了。"]
    data = "--src", write("s", sources), "--ref", write("r", references), "--hyp", f"a={write('h', outputs)}"
    cli("probe", "quality", *data).refused("--langs")
    outcome = cli("probe", "all", *data, "--langs", "en-zh", "--format", "json")
    values = {(r["probe"], r["condition"], r["metric"]): r["value"] for r in json.loads(outcome.ok())}
    expected = sacrebleu.corpus_bleu(outputs, [references], tokenize="zh").score
    assert values["quality", "default", "bleu"] == pytest.approx(expected)
    assert values["duplicates", "final", "duplicates"] == 0.5
    assert "Skipped subwords" in outcome.err and outcome.err.count("Skipped for a (a file of outputs)") == 1
    cli("report", "--html", "--latex").ok()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda lines: lines[:-1], ["11 lines", "12 lines"]),
        (lambda lines: [line for line in "\n".join(as_log(lines)).split("\n") if "-3\t" not in line], ["H-3"]),
        (lambda lines: ["S-0\tsource", *as_log(lines)] * 2, ["twice"]),
        (lambda lines: ["S-0\tsource"], ["no H- or D- lines"]),
        (lambda lines: [""] * len(lines), ["no translations"]),
    ],
)
def test_a_bad_file_of_outputs(cli, few, write, change, words):
    hyp = write("bad.txt", change(lines_of(few["fr"])))
    cli("probe", "quality", "-m", "levt", "--hyp", hyp, "--src", few["en"], "--ref", few["fr"]).refused(
        "bad.txt", *words
    )


def test_a_named_probe_skips_some_systems_and_refuses_to_skip_all(cli, few):
    data = "--src", few["en"], "--ref", few["fr"]
    outcome = cli("probe", "length", "blame", "convergence", "-m", "levt", "-m", "teacher", *data)
    assert "Skipped for teacher (transformer), as not applicable: blame, convergence." in outcome.err
    cli("probe", "blame", "-m", "teacher", *data).refused("blame cannot run", "has no rounds")
    cli("probe", "quality", "-m", "levt", "-m", "teacher", "--length-beam", 3, *data).refused("--length-beam")
    cli("probe", "quality", "-m", "levt", "--hyp", few["fr"], "--langs", "en-de", *data).refused("translates en-fr")
    cli("probe", "quality", "--hyp", few["fr"], "--langs", "en-fr", "--dict", ".", *data).refused("--dict")
    cli("probe", "quality", "-m", "a=levt", "--hyp", f"a={few['fr']}", *data).refused("called a")


def test_a_systems_file_equals_the_options(probe, few, write):
    write("study/policy.toml", ["eos_penalty = 2.0", "delete_threshold = 0.7"])
    write("study/given.fr", lines_of(few["tm"]))
    tables = {
        "two": 'model = "levt"\nmax-rounds = 2',
        "tuned": 'model = "levt"\npolicy = "policy.toml"\nmax_rounds = 3',
        "greedy": 'model = "teacher"\nbeam = 1',
        "given": 'hyp = "given.fr"',
    }
    file = write("study/systems.toml", [f'[[system]]\nlabel = "{label}"\n{own}' for label, own in tables.items()])
    together = probe("quality", "-m", "levt", "--systems", file)
    alone = {
        "two": ("-m", "two=levt", "--max-rounds", 2),
        "tuned": ("-m", "tuned=levt", "--policy", "study/policy.toml", "--max-rounds", 3),
        "greedy": ("-m", "greedy=teacher", "--beam", 1),
        "given": ("-m", "levt", "--hyp", f"given={few['tm']}"),
    }
    for label, options in alone.items():
        assert of_system(together, label) == of_system(probe("quality", *options, "--results", label), label) != {}
    assert len({together[label, "default", "bleu"] for label in ("levt", *tables)}) >= 4
    baselines = probe("quality", "-m", "levt", "--systems", file, "--baseline", "greedy", field="baseline")
    assert baselines["two", "default", "bleu"] == "greedy"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ["has none"]),
        ('max_rounds = 2\n[[system]]\nlabel = "a"\nmodel = "levt"', ["max_rounds outside"]),
        ('[[system]]\nmodel = "levt"', ["system 1", "label"]),
        ('[[system]]\nlabel = "a"', ["either model or hyp"]),
        ('[[system]]\nlabel = "a"\nmodel = "levt"\nmax_round = 2', ["Did you mean max_rounds"]),
        ('[[system]]\nlabel = "a"\nmodel = "levt"\nmax_rounds = "2"', ["max_rounds", "whole number"]),
        ('[[system]]\nlabel = "a"\nmodel = "absent"', ["system 1", "no such model"]),
        ('[[system]]\nlabel = "a"\nmodel = "teacher"\nmax_rounds = 2', ["does not apply to a"]),
        ('[[system]]\nlabel = "a"\nhyp = "few.fr"\nbeam = 2', ["not decoded"]),
        ('[[system]]\nlabel = "a"\nmodel = ["levt", "teacher"]', ["seeds of one system"]),
        ('[[system]]\nlabel = "a"\nmodel = "levt"\n' * 2, ["called a"]),
    ],
)
def test_a_bad_systems_file(cli, few, write, text, words):
    cli("probe", "quality", "--systems", write("s.toml", [text]), "--src", few["en"], "--ref", few["fr"]).refused(
        *words
    )


def test_seeds_give_a_mean_and_a_spread_and_are_stored(probe, cli, few, tmp_path):
    names = ["levt", "levt-kd", "levt-tm"]
    each = probe("quality", *(part for name in names for part in ("-m", name)))
    values = [each[name, "default", "bleu"] for name in names]
    probe("quality", "-m", "s=levt", "-m", "s=levt-kd", "--results", "seeds")
    found = probe(
        "quality", *(part for name in names for part in ("-m", f"s={name}")), "--results", "seeds", field=None
    )
    record = found["s", "default", "bleu"]
    assert (record["value"], record["spread"], record["seeds"]) == pytest.approx((fmean(values), stdev(values), 3))
    stored = Findings.load(tmp_path / "seeds")
    assert [vars(own) for own in stored.records if own.metric == "bleu"] == [record]
    assert {own.seeds for own in stored.on_lines([0, 1]).records} == {3}
    cli("report", "--results", "seeds", "--latex", "--html").ok()
    assert "U+00B1" not in (tmp_path / "seeds/report.tex").read_text(encoding="utf-8")
    assert f"{fmean(values):.1f} ± {stdev(values):.1f}" in (tmp_path / "seeds/report.md").read_text(encoding="utf-8")


def test_seeds_and_outputs_from_python(few, translations):
    test, texts = TestSet(few["en"], few["fr"]), [own.text for own in translations]
    models = {"levt": "levt", "seeds": (["levt", "levt-kd"], Decoding(2))}
    found = levtprobe.probe("quality", models, test, hyps={"mine": texts})
    assert found.compare("quality", "bleu", "mine", "levt").difference == 0
    assert found.compare("quality", "bleu", "seeds", "levt").seeds == 2
    [alone] = [
        r
        for r in levtprobe.probe("quality", None, test, hyps={"mine": texts}, langs="en-fr").records
        if r.metric == "bleu"
    ]
    assert alone.value == found.compare("quality", "bleu", "mine", "levt").value


def test_a_log_must_be_of_the_same_sources(cli, few, write, levt):
    shown = [" ".join(levt.pipeline.source.tokenize(line)) for line in lines_of(few["en"])]
    for name, sources in (("right", shown), ("wrong", shown[::-1])):
        write(name, [*(f"S-{n}\t{line}" for n, line in enumerate(sources)), *as_log(lines_of(few["fr"]))])
    command = "probe", "quality", "--src", few["en"], "--ref", few["fr"], "--langs", "en-fr", "--hyp"
    assert "100.0" in cli(*command, "right").ok()
    cli(*command, "wrong").refused("S-0 is not line 1 of", "--force")


def test_a_data_folder_gives_the_languages_and_the_subwords(probe, cli, few, write):
    cli(
        "prepare", "--src", few["en"], "--ref", few["fr"], "-m", "levt", "--valid-size", 0, "--test-size", 4, "-o", "d"
    ).ok()
    data = "--data", "d"
    found = Translator("levt").translate(lines_of(few["en"].parent / "d/test.en"))
    hyp = write("own", [" ".join(own.tokens) for own in found])
    records = json.loads(cli("probe", "subwords", "--hyp", hyp, *data, "--format", "json").ok())
    assert records[0]["value"] == probe("subwords", data=data)["levt", "final", "share"] > 0
