import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from levtprobe import bundled, limits
from levtprobe.files.reading import read_lines
from levtprobe.files.writing import exclusive
from levtprobe.memory.retrieve import similarity
from levtprobe.text.config import TextConfig
from levtprobe.text.ids import UNK
from levtprobe.text.normalization import normalize
from levtprobe.text.pipeline import Pipeline
from levtprobe.train.data import open_dataset
from levtprobe.train.preparation import raw_corpus as text_spool

SAMPLE = ("prepare", "--src", bundled.SAMPLE_SOURCE, "--ref", bundled.SAMPLE_REFERENCE)
SOURCES, TARGETS = (
    list(map(normalize, read_lines(path))) for path in (bundled.SAMPLE_SOURCE, bundled.SAMPLE_REFERENCE)
)


def content(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def encode(side, lines):
    return [side.vocabulary.encode(side.tokenize(line)) for line in lines]


def stored(sentences):
    return [tuple(ids.tolist()) for ids in sentences]


@pytest.mark.parametrize("options", [[], ["--merges", 0], ["--vocabulary", "levt"]])
def test_the_stored_ids_are_the_pipelines(cli, options):
    cli(*SAMPLE, "--domains", bundled.SAMPLE_DOMAINS, "--max-length", 999, "-o", "out/data", *options).ok()
    dataset = open_dataset(Path("out/data"))
    source, target, train = dataset.pipeline.source, dataset.pipeline.target, dataset.splits["train"]
    assert list(dataset.splits) == ["train", "valid", "test"]
    found = [pair for s in dataset.splits.values() for pair in zip(stored(s.source), stored(s.target), strict=True)]
    assert sorted(found) == sorted(zip(encode(source, SOURCES), encode(target, TARGETS), strict=True))
    rows = set(zip(SOURCES, TARGETS, read_lines(bundled.SAMPLE_DOMAINS), strict=True))
    for name in ("valid", "test"):
        files = [read_lines(Path(f"out/data/{name}.{suffix}")) for suffix in ("en", "fr", "domain")]
        assert set(zip(*files, strict=True)) <= rows
        assert stored(dataset.splits[name].source) == encode(source, files[0])
    slope, intercept = np.polyfit(train.source.lengths, train.target.lengths, 1)
    assert (dataset.lengths.slope, dataset.lengths.intercept) == pytest.approx((slope, intercept))
    if "levt" in options:
        assert (
            dataset.pipeline.fingerprint == Pipeline.load(bundled.MODELS / "levt", TextConfig("en", "fr")).fingerprint
        )
    else:
        assert UNK not in train.target.ids
        inferred = Pipeline.infer("en", "fr", source.vocabulary, target.vocabulary, Path("out/data/bpe.codes"))
        assert inferred.config == dataset.pipeline.config


def test_each_dropped_pair_is_counted(cli, write):
    rows = [
        ("It's a cat.", "C'est un chat."),
        ("It’s  a cat.", "C’est un chat."),
        ("It's a cat.", "Voilà un chat."),
        ("", "Rien."),
        ("Yes.", "non " * 20),
        ("a " * 31, "b " * 31),
        ("x" * 5000, "y"),
        ("qwertyuiopasdfghjklzxcvbnm QWERTYUIOP", "Long en morceaux."),
        ("MY TEST.", "Mon test."),
    ]
    files = [write(f"a.{lang}", lines) for lang, lines in zip(("en", "fr"), zip(*rows, strict=True), strict=True)]
    options = "--max-length", 30, "--exclude", write("mine", ["My test."]), "-o", "data"
    table = cli("prepare", "--src", files[0], "--ref", files[1], *options).ok()
    counts = {"train": 2, "valid": 0, "test": 0, "empty": 1, "too_long": 3, "uneven": 1, "duplicate": 1}
    assert open_dataset(Path("data")).provenance["pairs"] == {"corpus": counts | {"held_out_source": 1}}
    assert table.split()[-9:] == ["corpus", *map(str, counts.values()), "1"]


def test_no_held_out_source_is_trained_on_in_any_domain(cli, write):
    write("a.en", SOURCES + [line.upper() for line in SOURCES[:100]])
    write("a.fr", TARGETS + [f"{line} Oui." for line in TARGETS[:100]])
    write("a.domain", ["one"] * len(SOURCES) + ["two"] * 100)
    sizes = "--valid-size", 20, "--test-size", 30
    cli("prepare", "--src", "a.en", "--ref", "a.fr", "--domains", "a.domain", *sizes, "-o", "data").ok()
    dataset = open_dataset(Path("data"))
    side = dataset.pipeline.source
    train, valid, test = (
        {"".join(side.words(side.vocabulary.decode(ids))).lower() for ids in split.source}
        for split in dataset.splits.values()
    )
    assert (len(valid), len(test)) == (20, 30)
    assert not train & (valid | test)
    assert not valid & test


def test_matches_are_the_best_in_the_training_set(cli, write):
    rows = zip(read_lines(bundled.SAMPLE_MATCH_SOURCES), read_lines(bundled.SAMPLE_MATCHES), strict=True)
    pairs = dict(zip(SOURCES, TARGETS, strict=True)) | {normalize(s): normalize(t) for s, t in rows if t}
    write("a.en-fr.tsv", map("\t".join, pairs.items()))
    cli("prepare", "--src", "a.en-fr.tsv", "--matches", "--test-size", 40, "--valid-size", 0, "-o", "data").ok()
    dataset = open_dataset(Path("data"))
    sources, matches, scores = (read_lines(Path(f"data/test.{suffix}")) for suffix in ("en", "tm.fr", "tm.scores"))
    memory = [source for source in pairs if source not in sources]
    for source, match, score in zip(sources, matches, scores, strict=True):
        best = max(memory, key=lambda other: similarity(source, other))
        found = similarity(source, best) >= 0.4
        assert (match, float(score)) == (pairs[best] * found, pytest.approx(similarity(source, best) * found, abs=1e-6))
    assert 5 < sum(map(bool, matches)) < 40
    assert stored(dataset.splits["test"].matches) == encode(dataset.pipeline.target, matches)
    train = dataset.splits["train"]
    assert {*stored(train.matches)} - {()} <= {*stored(train.target)}
    assert train.matches.lengths.any()


@pytest.mark.parametrize("subwords", ["bpe", "sentencepiece"])
def test_the_result_depends_on_the_seed_but_not_on_the_cores(cli, monkeypatch, subwords):
    cli(*SAMPLE, "--subwords", subwords, "-o", "one").ok()
    cli(*SAMPLE, "--subwords", subwords, "-o", "other", "--seed", 2).ok()
    monkeypatch.setattr(text_spool, "BATCH_CHARACTERS", 2000)
    cli(*SAMPLE, "--subwords", subwords, "-o", "two", "--workers", 2).ok()
    assert content("one") == content("two")
    assert content("one")["test.en"] != content("other")["test.en"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--src a.en --ref short.fr", ["a.en has 3 lines", "short.fr has 2 lines"]),
        ("--src a.fr --ref a.en --langs en-fr", ["named as fr-en"]),
        ("--src a.en --ref a.en", ["both the source and the reference"]),
        ("--src a.en --ref plain", ["--langs"]),
        ("--src a.en --ref a.fr --langs english", ["--langs english"]),
        ("--src a.en --ref plain --langs en-en", ["different codes"]),
        ("--src a.en --ref missing.fr", ["missing.fr: no such file"]),
        ("--src a.en --ref bpe.fr", ["bpe.fr", "subwords", "--force"]),
        ("--src a.en --ref blank.fr", ["no usable pair", "3 lack a side"]),
        ("--src a.en --ref a.fr --domains blank.fr", ["blank.fr, line 1"]),
        ("--src a.en --ref a.fr --test-size 3", ["--test-size"]),
        ("--src a.en --ref a.fr --exclude a.en", ["No pair is left"]),
        ("--src a.en --ref a.fr --max-ratio nan", ["--max-ratio"]),
        ("--src a.en --ref a.fr --columns 1,2", ["--columns is for TSV"]),
        ("--src a.en --ref a.fr --bpe-codes plain", ["--vocabulary"]),
        ("--src a.en --ref a.fr --vocabulary levt --merges 9", ["--merges does not apply"]),
        ("--src a.en --ref a.fr --vocabulary levt --lowercase", ["--lowercase does not apply"]),
        ("--src a.fr --ref a.en --vocabulary levt", ["named as fr-en"]),
    ],
)
def test_mistakes_are_refused_and_leave_nothing(cli, write, tmp_path, options, words):
    french = ["Un chat.", "Un chien.", "Un oiseau."]
    files = {"a.en": ["A cat.", "A dog.", "A bird."], "a.fr": french, "short.fr": french[:2], "plain": french}
    files |= {"bpe.fr": ["Un chat .", "Un chi@@ en .", "Un oiseau ."], "blank.fr": [""] * 3}
    for name, lines in files.items():
        write(name, lines)
    cli("prepare", *options.split(), "-o", "data").refused(*words)
    assert {path.name for path in tmp_path.iterdir()} == set(files)


def test_sentences_given_as_domain_names_are_refused(cli, write):
    names = write("names", range(limits.DOMAINS + 1))
    files = [write(f"a.{lang}", ["A"] * (limits.DOMAINS + 1)) for lang in ("en", "fr")]
    cli("prepare", "--src", files[0], "--ref", files[1], "--domains", names, "-o", "data").refused("domains, the limit")


def test_nothing_is_overwritten_and_a_second_run_is_refused(cli, write, tmp_path):
    write("full/mine", ["Mine."])
    cli(*SAMPLE, "-o", "full").refused("already holds files")
    cli(*SAMPLE, "-o", "full/mine").refused("is a file")
    with exclusive(tmp_path / ".preparing-data"):
        cli(*SAMPLE, "-o", "data").refused("Another levtprobe command")
    cli(*SAMPLE, "-o", "data").ok()
    assert content("full") == {"mine": b"Mine.\n"}


def test_a_full_disk_leaves_nothing(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    command = [sys.executable, "-m", "levtprobe", *SAMPLE, "-o", "data"]
    run = subprocess.run(command, cwd=tmp_path, preexec_fn=limit, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (1, f"Error: {tmp_path / 'data'}: File too large.\n")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_rerun_after_a_kill_gives_the_same_folder(cli, tmp_path, stop):
    os.mkfifo(tmp_path / "pipe.en")  # The first run waits on it for ever.
    command = [sys.executable, "-m", "levtprobe", "prepare", "--src", "pipe.en", *SAMPLE[3:], "-o", "data"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as run:
        while run.poll() is None and not any(tmp_path.glob(".preparing-data/*/corpus/text")):
            time.sleep(0.02)
        run.send_signal(stop)
        assert b"Traceback" not in run.communicate()[1]
    assert not Path("data").exists()
    cli(*SAMPLE, "-o", "data").ok()
    cli(*SAMPLE, "-o", "clean").ok()
    assert content("data") == content("clean")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clean", "data", "pipe.en"]
