"""`prepare` in other languages and typographies. The sentences here are model-written."""

import json
import random
import sys
import unicodedata
from importlib.util import find_spec
from pathlib import Path

import pytest
from sacrebleu import BLEU

from levtprobe import InputError, bundled, load_model
from levtprobe.files.reading import read_lines
from levtprobe.metrics.catalog import choose_metrics
from levtprobe.metrics.scoring import Scoring, ScoringOptions
from levtprobe.study.damage import Damaged
from levtprobe.text.languages import base_language
from levtprobe.train.data import open_dataset
from levtprobe.train.recipe import PRESETS
from levtprobe.train.validation import Validation

SOURCES = ["we saw the new house today", "the teacher reads a book with them", "it was not too late for the train"]
CLAUSES = {
    "cat": ["avui hem vist la col·lecció", "l'alumne s'ha d'aixecar", "dona-m'ho si el tren no hi és"],
    "deu": ["wir sahen das „neue“ Haus", "der Lehrer liest's ihnen vor", "es war nicht zu spät für den Zug"],
    "fas": ["ما خانه‌های تازه را دیدیم", "معلم کتاب می‌خواند", "برای قطار دیر نشده‌است"],
    "fra": ["aujourd’hui l’école est fermée", "l’élève n’a qu’un livre", "ce n’était pas l’heure du train"],
    "hin": ["हमने नया दरवा\u095bा देखा", "शिक्षक का\u095aज\u093c प\u095dते हैं", "गा\u095cी के लिए देर नहीं हुई"],
    "jpn": ["今日は新しい家を見ました", "先生は彼らと本を読みます", "電車にはまだ間に合いました"],
    "tha": ["วันนี้เราเห็นบ้านหลังใหม่", "ครูอ่านหนังสือกับพวกเขา", "ยังไม่สายเกินไปสำหรับรถไฟ"],
    "tur": ["bugün Ankara'da yeni evi gördük", "öğretmen Ali'ye kitap okuyor", "İzmir'in treni için geç değildi"],
    "zh_cn": ["我们今天看了新房子", "老师和他们一起读书", "赶火车还不算太晚"],
}


def corpus(write, lang, size=120):
    """Sentences of four clauses and a number."""
    rng, sources, targets = random.Random(0), [], []
    comma, stop = ("，", "。") if lang in ("jpn", "zh_cn") else (" ", "") if lang == "tha" else (", ", ".")
    for number in range(size):
        chosen = rng.choices(range(3), k=4)
        sources.append(f"On day {number} " + ", ".join(SOURCES[index] for index in chosen) + ".")
        targets.append(f"{number} " + comma.join(CLAUSES[lang][index] for index in chosen) + stop)
    return write("a.eng", sources), write(f"a.{lang}", targets)


def prepare(cli, source, target, *more, output="data"):
    cli("prepare", "--src", source, "--ref", target, "-o", output, *more).ok()
    return open_dataset(Path(output))


def written_targets(dataset):
    side = dataset.pipeline.target
    return [side.detokenize(side.vocabulary.decode(ids.tolist())) for ids in dataset.splits["train"].target]


def check_round_trip(dataset, source, target):
    """97% of the pairs are kept, and the stored ids score 99 BLEU against the lines of the file."""
    pairs = list(zip(read_lines(source), read_lines(target), strict=True))
    assert sum(map(len, dataset.splits.values())) >= 0.97 * len(pairs)
    side = dataset.pipeline.source
    by_source = {side.vocabulary.encode(side.tokenize(line)): translation for line, translation in pairs}
    references = [by_source[tuple(ids.tolist())] for ids in dataset.splits["train"].source]
    language = base_language(dataset.pipeline.target.lang)
    tokenize = "char" if language == "ja" and find_spec("MeCab") is None else None
    for metric in (BLEU(effective_order=True), BLEU(trg_lang=language, tokenize=tokenize)):
        assert metric.corpus_score(written_targets(dataset), [references]).score >= 99
    assert dataset.provenance["round_trip_bleu"] >= 99


@pytest.mark.parametrize("lang", CLAUSES)
def test_a_perfect_model_would_reproduce_its_corpus(cli, write, lang):
    source, target = corpus(write, lang)
    dataset = prepare(cli, source, target, "--langs", f"eng-{lang}")
    check_round_trip(dataset, source, target)
    assert set(read_lines(Path(f"data/test.{lang}"))) <= set(read_lines(target))


def test_the_same_holds_for_real_text(cli, shared):
    folder = shared / "corpus" / "languages"
    source, targets = folder / "newstest2019-src.eng.txt", sorted(folder.glob("*-ref.*"))
    assert len(targets) == 12
    for target in targets:
        check_round_trip(prepare(cli, source, target, output=target.stem), source, target)


@pytest.mark.parametrize("langs", ["en-fr", "eng-fra", "EN-fr_CA"])
def test_moses_and_bpe_are_kept_where_they_are_enough(cli, write, sample, langs):
    pipeline = prepare(cli, write("s", sample["en"]), write("t", sample["fr"]), "--langs", langs).pipeline
    assert (pipeline.config.subwords, pipeline.config.moses) == ("bpe", True)
    assert pipeline.target.split_words("l'Assemblée") == ["l&apos;", "Assemblée"]
    assert pipeline.source.split_words("don’t") == ["don", "&apos;t"]


def test_a_corpus_saved_in_nfd_gives_the_same_data(cli, write, sample):
    decomposed = write("nfd.fr", (unicodedata.normalize("NFD", line) for line in sample["fr"]))
    clean = prepare(cli, bundled.SAMPLE_SOURCE, bundled.SAMPLE_REFERENCE, output="clean")
    assert prepare(cli, bundled.SAMPLE_SOURCE, decomposed).fingerprint == clean.fingerprint


def test_a_forced_pipeline_that_loses_the_text_says_so(cli, write):
    source, target = corpus(write, "cat")
    outcome = cli("prepare", "--src", source, "--ref", target, "--subwords", "bpe", "-o", "data")
    assert outcome.ok() and "limits even a perfect model" in outcome.err


def test_a_lower_case_corpus_is_recognised_side_by_side(cli, write, sample):
    lower = write("lower.fr", map(str.lower, sample["fr"]))
    assert prepare(cli, bundled.SAMPLE_SOURCE, lower).pipeline.config.lowercase == "target"
    asked = prepare(cli, bundled.SAMPLE_SOURCE, bundled.SAMPLE_REFERENCE, "--lowercase", output="asked")
    assert all(line == line.lower() for line in written_targets(asked))
    assert asked.provenance["round_trip_bleu"] >= 99


def test_chinese_has_words_and_its_own_bleu(cli, write):
    dataset = prepare(cli, *corpus(write, "zh_cn"), "--langs", "en-zh_cn", "--merges", 0)
    side = dataset.pipeline.target
    tokens = side.tokenize("老师和他们一起读书")
    assert side.words(tokens) == ["老师", "和", "他们", "一起", "读书"]
    shuffled = side.detokenize(Damaged([tokens], side, 1).tokens("no-fluency", 0)).replace(" ", "")
    assert shuffled != "老师和他们一起读书" and all(word in shuffled for word in side.words(tokens))
    with pytest.raises(InputError, match="no spaces"):
        Scoring([side], [dataset.references("test")], ScoringOptions(choose_metrics("bleu-tokenized")))
    assert "tok:zh" in str(Validation(dataset, PRESETS["tiny"]).metric.get_signature())


@pytest.mark.slow
def test_a_tokenised_corpus_trains_and_takes_its_own_test_set(cli, write, levt, sample, micro_config):
    short = [line for line, text in enumerate(sample["fr"]) if len(text) < 60]
    source, target = (
        write(f"tok.{side.lang}", (" ".join(side.split_words(sample[side.lang][line])) for line in short))
        for side in (levt.pipeline.source, levt.pipeline.target)
    )
    dataset = prepare(cli, source, target, "--test-size", 0)
    assert dataset.pipeline.config.tokenized is True
    assert set(written_targets(dataset)) <= set(read_lines(target))
    config = micro_config()
    config.write_text(config.read_text().replace("max_positions = 24", "max_positions = 80"))
    cli("train", "--data", "data", "--config", config, "--max-updates", 2, "-o", "run").ok()
    command = "probe", "quality", "-m", "run", "--max-rounds", 1, "--format", "json"
    outcome = cli(*command, "--src", source, "--ref", target, "--tm", target)
    unedited = [r["value"] for r in json.loads(outcome.ok()) if (r["condition"], r["metric"]) == ("unedited", "bleu")]
    assert unedited == [pytest.approx(100)] and "tok:none" in outcome.err

    raw = [
        part
        for lang in ("en", "fr")
        for part in ("--src" if lang == "en" else "--ref", write(lang, (sample[lang][line] for line in short)))
    ]
    cli(*command, *raw).refused("--raw")
    assert "tok:13a" in cli(*command, *raw, "--raw").err
    assert load_model("run", tokenized=False).pipeline.target.split_words("l'ami") == ["l&apos;", "ami"]


def test_data_names_a_split_with_its_domains_and_matches(cli):
    files = bundled.SAMPLE_SOURCE, bundled.SAMPLE_REFERENCE
    prepare(cli, *files, "--domains", bundled.SAMPLE_DOMAINS, "--vocabulary", "levt", "--matches", "--valid-size", 4)
    command = "probe", "quality", "-m", "levt", "--format", "json"
    for split in ("test", "valid"):
        names = {"--src": "en", "--ref": "fr", "--domains": "domain", "--tm": "tm.fr", "--tm-scores": "tm.scores"}
        given = [part for option, suffix in names.items() for part in (option, f"data/{split}.{suffix}")]
        assert (
            cli(*command, "--data", "data", "--split", split).ok() == cli(*command, *given, "--results", "other").ok()
        )
    assert cli("translate", "--data", "data").ok() == cli("translate", "-i", "data/test.en").ok()
    assert len(cli("translate", "--data", "data", "--split", "train").ok().splitlines()) > 150
    cli(*command, "--data", "data", "--split", "dev").refused("no dev split", "valid")
    cli(*command, "--split", "valid").refused("--data")
    cli("translate", "--data", "data", "-o", "data/test.fr", "--overwrite").refused("also an input")
    said = cli("tune", "--data", "data", "--max-cost", 1, "--max-rounds", 2, "-o", "policy.toml").err
    assert f"on {len(read_lines(Path('data/test.en')))} lines that the search did not see" in said


def test_another_corpus_s_data_bin_is_refused(cli):
    prepare(cli, bundled.SAMPLE_SOURCE, bundled.SAMPLE_REFERENCE)
    Path("data/dataset.json").unlink()
    cli("probe", "quality", "-m", "levt", "--data", "data").refused("another dictionary", "--force")
    cli("translate", "--data", "data").refused("another dictionary", "--force")


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="mecab-python3 has no wheel for this Python")
def test_japanese_bleu_uses_mecab(cli, write):
    source, target = corpus(write, "jpn")
    arguments = "--src", source, "--ref", target, "--hyp", f"copy={target}", "--langs", "en-ja"
    assert "tok:ja-mecab" in cli("probe", "quality", *arguments).ok()


def test_without_mecab_only_japanese_bleu_is_refused(cli, write, monkeypatch, tmp_path):
    source, target = corpus(write, "jpn", size=400)
    monkeypatch.setitem(sys.modules, "MeCab", None)
    assert "character-level BLEU" in cli("prepare", "--src", source, "--ref", target, "-o", "data").err
    cli("train", "--data", "data", "--preset", "tiny", "-o", "run").refused("mecab-python3", "Python 3.14")
    assert not list(tmp_path.glob("run/update-*"))

    probe = "probe", "quality", "--src", source, "--ref", target, "--hyp", f"copy={target}", "--langs", "en-ja"
    cli(*probe).refused("mecab-python3", "Python 3.14", "--tokenize char")
    assert not list(tmp_path.glob("reports/results/*"))
    assert "tok:char" in cli(*probe, "--tokenize", "char").ok()
    assert "100.0" in cli(*probe, "--metrics", "chrf").ok()
    cli("report", "--html").ok()
