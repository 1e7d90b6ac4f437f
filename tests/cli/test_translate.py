import gzip
import json
import random
import re
import unicodedata
from dataclasses import replace

import pytest

from levtprobe import Decoding, Translator
from levtprobe.checkpoint.folder import save_model
from levtprobe.model.network import Network
from levtprobe.text import windows

SOURCES = ["The café is closed.", "Open the file.", "We're late, aren't we?"]


def jsonl(text):
    return [json.loads(line) for line in text.splitlines()]


def test_text_and_jsonl_agree_with_the_api(cli, write, levt):
    expected = Translator(levt).translate(SOURCES)
    assert cli("translate", "-i", write("in", SOURCES)).ok().splitlines() == [one.text for one in expected]
    for record, one in zip(jsonl(cli("translate", "-i", "in", "--format", "jsonl").ok()), expected, strict=True):
        assert list(record) == ["output", "rounds", "steps"]
        assert [step["stage"] for step in record["steps"]] == ["delete", "placeholder", "token"] * one.rounds
        assert record["steps"][0] == {"round": 1, "stage": "delete", "tokens": []}
        assert set(record["steps"][1]["tokens"]) == {"<pld>"}
        assert record["steps"][-1]["tokens"] == one.tokens


@pytest.mark.parametrize(
    ("name", "save", "options"),
    [
        ("bom", lambda text: b"\xef\xbb\xbf" + text.encode(), []),
        ("crlf", lambda text: text.replace("\n", "\r\n").encode(), []),
        ("no-newline", lambda text: text.rstrip().encode(), []),
        ("typographic", lambda text: unicodedata.normalize("NFD", text.replace("'", "’")).encode(), []),
        ("in.gz", lambda text: gzip.compress(text.encode()), []),
        ("latin", lambda text: text.encode("latin-1"), ["--encoding", "latin-1"]),
        ("wide", lambda text: text.encode("utf-16"), ["--encoding", "utf-16"]),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(cli, write, tmp_path, name, save, options):
    clean = write("clean", [SOURCES[0], "", *SOURCES[1:]])
    (tmp_path / name).write_bytes(save(clean.read_text(encoding="utf-8")))
    expected = cli("translate", "-i", clean).ok()
    assert [bool(line) for line in expected.splitlines()] == [True, False, True, True]
    assert cli("translate", "-i", name, *options).ok() == expected
    if options:
        cli("translate", "-i", name).refused(name, "line 1", "--encoding")


def test_each_trace_begins_at_its_init_line(cli, write):
    init = write("init", ["Le café est ouvert.", "", "Nous sommes en ☃."])
    outcome = cli("translate", "-i", write("in", SOURCES), "--init", init, "--format", "jsonl")
    given, blank, unknown = jsonl(outcome.ok())
    assert " ".join(given["start"]).replace("@@ ", "") == "Le café est ouvert ."
    assert blank == jsonl(cli("translate", "-i", "in", "--format", "jsonl").ok())[1]
    assert (unknown["start"][-2], unknown["unknown"]) == ("<unk>", 1)
    assert "1 unknown" in outcome.err


def test_windows_do_not_shift_lines(cli, write, monkeypatch):
    arguments = "translate", "-i", write("in", SOURCES), "--init", write("init", ["", "Fermer", "Nous sommes là."])
    expected = cli(*arguments).ok()
    monkeypatch.setattr(windows, "WINDOW", 2)
    assert cli(*arguments).ok() == expected


def test_a_line_that_is_too_long_is_refused_before_any_output(cli, write, monkeypatch):
    monkeypatch.setattr(windows, "WINDOW", 1)
    outcome = cli("translate", "-i", write("in", ["Yes.", "word " * 1100, "No."]))
    outcome.refused("in, line 2", "1,022")
    assert outcome.out == ""


def test_bad_input_gets_one_clear_error(cli, write):
    source = write("in", SOURCES)
    cli("translate", "-i", "absent").refused("absent", "no such file")
    cli("translate", "-i", source, "--init", write("init", ["a", "b"])).refused("3 lines", "2 lines")
    cli("translate", "-i", source, "--eos-penalty", "-1").refused("--eos-penalty")
    cli("translate", "-i", source, "--max-rounds", "0").refused("--max-rounds")
    cli("translate", "-i", source, "--beam", "2").refused("--beam")
    cli("translate", "-i", source, "-o", source, "--overwrite").refused("also an input")
    cli("translate", "-i", source, "-o", "init").refused("--overwrite")
    assert source.read_text(encoding="utf-8").splitlines() == SOURCES


def test_encoded_text_is_printed_as_tokens(cli, write, levt):
    tokens = write("in", [" ".join(levt.pipeline.source.tokenize(line)) for line in SOURCES])
    expected = [" ".join(one.tokens) for one in Translator(levt).translate(SOURCES)]
    assert cli("translate", "-i", tokens, "--encoded").ok().splitlines() == expected


def test_cut_sentences_are_counted(cli, write, rigged, tmp_path):
    save_model(rigged(gap=255), tmp_path / "greedy")
    outcome = cli("translate", "-m", "greedy", "-i", write("in", ["the " * 40, "the"]))
    assert len(outcome.ok().splitlines()) == 2
    assert "1 sentence(s) were cut" in outcome.err


def test_a_teacher_takes_no_levt_option(cli, write, rigged, tmp_path):
    model = rigged(gap=0)
    config = replace(model.config, arch="transformer")
    save_model(
        replace(model, config=config, weights={n: model.weights[n] for n in Network(config).weights()}), tmp_path / "t"
    )
    source = write("in", ["Yes."])
    assert cli("translate", "-m", "t", "-i", source).ok().strip()
    cli("translate", "-m", "t", "-i", source, "--eos-penalty", "0").refused("--eos-penalty", "transformer")
    cli("translate", "-m", "t", "-i", source, "--init", source).refused("--init", "transformer")
    cli("trace", "Yes.", "-m", "t").refused("transformer")
    cli("probe", "pld-accuracy", "-m", "t").refused("transformer")
    cli("probe", "quality", "-m", "t", "--max-rounds", "3").refused("--max-rounds")


def test_the_same_sentence_has_the_same_encoder_ids_everywhere(cli, write, monkeypatch):
    seen, original = [], Network.encode
    monkeypatch.setattr(Network, "encode", lambda net, sources: seen.append(list(sources)) or original(net, sources))
    cli("translate", "-i", write("in", SOURCES[2:])).ok()
    cli("trace", SOURCES[2]).ok()
    cli("probe", "quality", "-m", "levt", "--src", "in", "--ref", write("ref", ["Nous sommes en retard."])).ok()
    assert len(seen) == 3
    assert seen[0] == seen[1] == seen[2]


def test_trace_marks_each_edit_and_keeps_markup_as_text(cli):
    shown = cli("trace", "Open the [bold]file\x1b[2J.", "--init", "Ouvrir le le fichier").ok()
    assert "[bold]file\\x1b[2J" in shown
    assert re.search(r"\[-le( le)?-\]", shown)
    assert "<pld>" in shown
    assert "{+" in shown


@pytest.mark.parametrize("decoding", [Decoding(), Decoding(eos_penalty=2, delete_threshold=0.1, candidates=2)])
def test_constraints_survive_in_order(levt, sample, decoding):
    rng = random.Random(0)
    pool = ["ornithorynque", "pomme de terre", "Zürich", "☃", "le", "l’eau", "C++", "170(2)b)"]
    terms = [rng.choices(pool, k=rng.randint(0, 3)) for _ in range(15)]
    for own, found in zip(terms, Translator(levt, decoding).translate(sample["en"][:15], terms=terms), strict=True):
        assert re.search(".*".join(rf"(?<!\w){re.escape(term)}(?!\w)" for term in own), found.text), (own, found.text)


def test_constraints_come_from_a_tabbed_file(cli, write):
    terms = write("terms", ["bistrot\tbarricadé", "", "en retard"])
    first, free, _ = cli("translate", "-i", write("in", SOURCES), "--constraints", terms).ok().splitlines()
    assert first.index("bistrot") < first.index("barricadé")
    assert free == cli("translate", "-i", "in").ok().splitlines()[1]
    cli("translate", "-i", "in", "--constraints", terms, "--init", terms).refused("--init", "--constraints")


def test_a_policy_file_equals_its_options(cli, write, few):
    policy = write("policy.toml", ["eos_penalty = 4", "max-rounds = 3"])
    expected = cli("translate", "-i", few["en"], "--eos-penalty", "4", "--max-rounds", "3").ok()
    assert cli("translate", "-i", few["en"], "--policy", policy).ok() == expected
    assert cli("translate", "-i", few["en"], "--policy", policy, "--eos-penalty", "0").ok() != expected
    for line, word in (
        ("eos_penality = 1", "eos_penalty"),
        ('candidates = "3"', "whole number"),
        ("format = 9", "Upgrade"),
    ):
        cli("translate", "-i", few["en"], "--policy", write("bad.toml", [line])).refused("bad.toml", word)


def test_a_fitted_first_length_needs_the_models_own_fit(cli, write, rigged, tmp_path):
    save_model(rigged(gap=0), tmp_path / "m")
    policy = write("policy.toml", ['first_length = "ratio"'])
    cli("translate", "-m", "m", "-i", write("in", SOURCES), "--policy", policy).refused("--fit-src")
    cli("probe", "quality", "-m", "m", "--policy", policy).refused("--fit-src")


def test_overwrite_never_reaches_a_model(cli, write, rigged, tmp_path):
    save_model(rigged(gap=0), tmp_path / "m")
    source, before = write("in", SOURCES), {path: path.read_bytes() for path in (tmp_path / "m").iterdir()}
    for path in before:
        cli("translate", "-m", "m", "-i", source, "-o", path, "--overwrite").refused("belongs to a model")
        cli("perturb", "word", "-m", "m", "--ref", source, "-o", path, "--overwrite").refused("belongs to a model")
    assert {path: path.read_bytes() for path in (tmp_path / "m").iterdir()} == before


def test_odd_paths_are_refused_or_understood(cli, write, tmp_path):
    source = write("in", SOURCES)
    assert cli("translate", "-i", source, "-o", "-").ok() == cli("translate", "-i", source).ok()
    cli("translate", "-i", source, "--init", "").refused("folder")
    cli("translate", "-i", source, "-o", ".").refused("folder")
    cli("translate", "-i", source, "-o", "in/out").refused("cannot be written")
    cli("translate", "-i", source, "--overwrite").refused("-o")
    cli("translate", "--init", "-").refused("standard input")
    private = write("private", ["old"])
    private.chmod(0o600)
    cli("translate", "-i", source, "-o", private, "--overwrite").ok()
    assert private.stat().st_mode & 0o777 == 0o600


def test_a_constraint_may_name_its_source_term(cli, write):
    output = cli(
        "translate", "-i", write("in", ["The meeting is over."]), "--constraints", write("t", ["meeting|||séance"])
    )
    assert "séance" in output.ok() and "|" not in output.out and "meeting" not in output.out


@pytest.mark.parametrize("command", [["translate", "-i", "in"], ["export", "-m", "levt"]])
def test_a_folder_is_refused_where_a_file_is_written(cli, write, tmp_path, command):
    write("in", ["Yes."])
    cli(*command, "-o", "new/").refused("new/ is a folder")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_an_enormous_word_is_refused_before_it_is_split(cli, write, monkeypatch):
    monkeypatch.delattr("levtprobe.text.subwords.Bpe.split")
    cli("translate", "-i", write("in", ["a" * 99_000])).refused("line 1", "99,000 characters")


def test_trace_html_does_not_replace_the_policy_file(cli, write):
    policy_path = write("p.toml", ["max_rounds = 2"])
    cli("trace", "Open it.", "--policy", "p.toml", "--html", "p.toml", "--overwrite").refused("also an input")
    assert policy_path.read_text() == "max_rounds = 2\n"
