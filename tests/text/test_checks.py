"""What is refused because it would give a wrong table, and the ordinary text that never is."""

import json
import subprocess
import sys

import pytest

from levtprobe import InputError
from levtprobe.files.reading import read_lines
from levtprobe.text import windows
from levtprobe.text.checks import check_not_swapped, form_of
from levtprobe.text.config import TextConfig
from levtprobe.text.languages import base_language
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.segments import Segments
from levtprobe.text.vocabulary import Vocabulary

BIRTHDAY = "Happy birthday 🎉🎉🎉🎂🎂🎁🎈🎈🥳"
PLACES = (
    "Place de la Concorde|Gare du Nord|Rue de la Paix|Pont des Arts|Jardin des Plantes|Porte de la Chapelle|"
    "Musée national du Moyen Âge|Île de la Cité|Quai des Orfèvres|Parc des Buttes-Chaumont|Avenue de la République"
)
ORDINARY = {
    "emoji": [BIRTHDAY],
    "names": [f"Łukasz Kowalski-{letter}ółć" for letter in "ABCDEFGHIJKLMNOP"],
    "symbols": ["♪ Sing along ♪", "✓ Done", "It costs 5 €.", "The ﬁrst ﬁle ﬁts."] * 4,
    "one Russian line": ["The door is open."] * 10 + ["Сегодня утром мы поедем на вокзал вместе с нашими друзьями."],
    "a placeholder": ["Hello @@USER@@ and welcome back", *["Yes."] * 300],
    "commands": ["git add .", "docker build ."],
    "place names": PLACES.split("|"),
}


@pytest.mark.parametrize("lines", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_text_runs_in_every_command(cli, write, lines):
    source, reference = write("a.en", lines), write("a.fr", map(str.upper, lines))
    assert len(cli("translate", "-i", source).ok().splitlines()) == len(lines)
    assert "output" in cli("trace", lines[0]).ok()
    cli("retrieve", "--src", source, "--memory-src", source, "--memory-ref", reference, "-o", "matches").ok()
    cli("prepare", "--src", source, "--ref", reference, "-o", "data").ok()
    found = json.loads(
        cli("probe", "quality", "-m", "levt", "--src", source, "--ref", reference, "--format", "json").ok()
    )
    assert found[0]["n"] == len(lines)


def test_translate_ends_with_a_count_of_unknown_tokens(cli, write, monkeypatch):
    monkeypatch.setattr(windows, "WINDOW", 4)
    outcome = cli("translate", "-i", write("in", [*["Yes."] * 4, BIRTHDAY]))
    assert len(outcome.ok().splitlines()) == 5
    assert "9 unknown token(s)" in outcome.err and "1 line(s)" in outcome.err
    assert "9 unknown token(s)" in cli("trace", BIRTHDAY).err
    assert cli("translate", "-i", write("known", ["Yes."])).err == ""


def test_a_pipe_is_never_refused_for_what_it_says():
    command, lines = [sys.executable, "-m", "levtprobe", "translate"], "Yes , please\nThe ca@@ fé is closed .\n"
    done = subprocess.run(command, input=lines, capture_output=True, text=True, encoding="utf-8", check=True)
    assert len(done.stdout.splitlines()) == 2


@pytest.mark.parametrize(
    ("form", "lines"),
    [
        ("subwords", ["Le ch@@ at dort ."]),
        ("subwords", ["Un chat.", "Un chien.", "Le ch@@ at dort"]),
        ("subwords", ["▁Le ▁ch at ▁dort ."]),
        ("tokenized", ["C&apos; est peut @-@ être vrai"]),
        ("tokenized", ["L&apos; ami d&apos; un voisin n&apos; a qu&apos; un chat ."]),
        ("tokenized", ["L' ami d' un voisin", "Le chat dort .", "", "Il pleut .", "Oui , merci"]),
        ("tokenized", ["Il pleut.", "Le chat dort ."] * 4),
        ("raw", ["Le signe &quot; devient &amp;quot; en HTML.", "L'opérateur @@ compare deux valeurs."]),
        (None, ["Quoi ? Il dit : « oui » ; bravo !", "Un café .", "Attendez ...", "Hello @@USER@@ again"]),
    ],
)
def test_the_form_of_a_file(form, lines):
    assert form_of(lines) == form


def test_a_table_is_refused_for_the_wrong_form_unless_forced(cli, write, levt, sample):
    side, source = levt.pipeline.target, write("a.en", sample["en"][:20])
    for name, split, cure in (("words", side.split_words, "--tokenized"), ("pieces", side.tokenize, "--encoded")):
        reference = write(name, (" ".join(split(line)) for line in sample["fr"][:20]))
        command = "probe", "quality", "-m", "levt", "--src", source, "--ref", reference
        cli(*command).refused(name, cure, "--force")
        cli(*command, "--force").ok()
    raw = "--src", source, "--ref", write("a.fr", sample["fr"][:20])
    cli("probe", "quality", "-m", "levt", *raw, "--encoded").refused("leave out --encoded", "--force")
    cli("probe", "quality", "-m", "levt", *raw, "--tokenized").refused("raw text", "--raw", "--force")


def test_swapped_sides_are_refused_unless_forced(cli, cases, write):
    swapped = "--src", cases / "six.fr", "--ref", cases / "six.en"
    cli("probe", "quality", "-m", "levt", *swapped).refused("six.fr reads as fr", "--force")
    cli("probe", "quality", "-m", "levt", *swapped, "--force").ok()
    table = write("pairs.tsv", map("\t".join, zip(*map(read_lines, swapped[1::2]), strict=True)))
    cli("prepare", "--src", table, "--langs", "en-fr", "-o", "data").refused("source side", "reads as fr", "--force")
    cli("prepare", "--src", table, "--langs", "en-fr", "-o", "data", "--force").ok()


def test_another_dictionary_of_the_same_size_is_refused(levt, sample):
    symbols = levt.pipeline.source.vocabulary.symbols
    other = Vocabulary(tuple(f"{s}§" if index > 3 and index % 5 == 0 else s for index, s in enumerate(symbols)))
    side = Pipeline(levt.pipeline.config, other, other, levt.pipeline.codes).source
    with pytest.raises(InputError, match=r"unknown to the model's dictionary.*--dict.*--force"):
        Segments("file", sample["en"]).checked_tokens(side, 999)


@pytest.mark.parametrize("name", ["news.en", "news.fr", "medical.en", "medical.fr"])
def test_text_from_other_domains_passes(shared, levt, name):
    file, pipeline = Segments.read(shared / "corpus" / name), levt.pipeline
    assert len(file.checked_tokens(pipeline.source if name.endswith("en") else pipeline.target, 999)) == len(file.lines)


def test_real_languages_are_raw_and_are_told_from_english(shared):
    folder = shared / "corpus" / "languages"
    english = read_lines(folder / "newstest2019-src.eng.txt")
    for path in folder.glob("*-ref.*"):
        lines, config = read_lines(path), TextConfig("en", base_language(path.suffixes[0][1:]))
        for start in range(0, 400, 20):
            assert form_of(lines[start : start + 20]) in ("raw", None)
            check_not_swapped(lines[start : start + 20], "file", config, "target")
            check_not_swapped(english[start : start + 20], "file", config, "source")
        for wrong, role in ((lines, "source"), (english, "target")):
            with pytest.raises(InputError, match="reads as"):
                check_not_swapped(wrong, "file", config, role)
