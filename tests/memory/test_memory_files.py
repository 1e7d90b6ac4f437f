import gzip
import json
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from levtprobe import bundled
from levtprobe.files.reading import read_lines
from levtprobe.memory.files import MemoryFiles, find_languages, find_matches
from levtprobe.memory.retrieve import similarity
from levtprobe.text.normalization import normalize

FILES = {
    "q.en": ["The cat sleeps.", "", "The café is closed today", "Where is the station?"],
    "q.domain": ["home", "", "town", "town"],
    "m.en": ["The dog sleeps.", "The cat also sleeps well.", "", "The café was open yesterday", "A cat sleeps."],
    "m.fr": ["Le chien dort.", "Le chat dort.", "Rien", "Le café était ouvert hier", "Un chat dort."],
    "m.domain": ["town", "home", "", "town", "home"],
}
COMMAND = ("retrieve", "--src", "q.en", "--memory-src", "m.en", "--memory-ref", "m.fr")
DOMAINS = ("--domains", "q.domain", "--memory-domains", "m.domain")
IN_DOMAIN = ["Un chat dort.", "", "Le café était ouvert hier", ""], ["0.75", "0.0", "0.4", "0.0"]


@pytest.fixture(autouse=True)
def files(write):
    for name, lines in FILES.items():
        write(name, lines)


def written(name="out"):
    return read_lines(Path(name)), read_lines(Path(f"{name}.scores"))


def test_writes_matches_and_similarities(cli):
    outcome = cli(*COMMAND, "-o", "new/out")
    assert outcome.ok() == ""
    assert "2 of 4" in outcome.err
    assert written("new/out") == (["Le chien dort.", "", "Le café était ouvert hier", ""], IN_DOMAIN[1])
    cli(*COMMAND, *DOMAINS, "-o", "out").ok()
    assert written() == IN_DOMAIN


def test_a_miss_keeps_its_similarity(cli):
    cli(*COMMAND, "--threshold", 0.5, "-o", "out.gz", "--tm-scores", "sims").ok()
    assert gzip.decompress(Path("out.gz").read_bytes()) == b"Le chien dort.\n\n\n\n"
    assert read_lines(Path("sims")) == IN_DOMAIN[1]


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n")])
def test_files_as_people_save_them(cli, encoding, ending):
    for name, lines in FILES.items():
        padding = " " if name in ("q.domain", "m.en") else ""
        Path(name).write_bytes(ending.join(line + padding for line in lines).encode(encoding))
    if encoding == "utf-8-sig":
        cli(*COMMAND, *DOMAINS, "-o", "out").ok()
    else:
        cli(*COMMAND, *DOMAINS, "-o", "out").refused("line", "--encoding")
        cli(*COMMAND, *DOMAINS, "-o", "out", "--encoding", encoding).ok()
    assert written() == IN_DOMAIN


@pytest.mark.parametrize("name", FILES)
def test_uneven_files(cli, write, name):
    write(name, FILES[name][:3])
    cli(*COMMAND, *DOMAINS, "-o", "out").refused(f"{name} has 3 lines", f"has {len(FILES[name])} lines")
    assert not Path("out").exists()


@pytest.mark.parametrize("name", FILES)
def test_inputs_are_never_overwritten(cli, name):
    cli(*COMMAND, *DOMAINS, "-o", name, "--overwrite").refused(name, "input")
    cli(*COMMAND, *DOMAINS, "-o", "out", "--tm-scores", name, "--overwrite").refused(name, "input")
    assert read_lines(Path(name)) == FILES[name]


def test_outputs_are_replaced_only_when_asked_and_together(cli, write):
    write("out", ["old"])
    cli(*COMMAND, "-o", "out").refused("out", "--overwrite")
    cli(*COMMAND, "-o", "out", "--tm-scores", "m.fr/scores", "--overwrite").refused("m.fr")
    assert read_lines(Path("out")) == ["old"]
    cli(*COMMAND, *DOMAINS, "-o", "out", "--overwrite").ok()
    assert written() == IN_DOMAIN


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (DOMAINS[:2], "--memory-domains"),
        (DOMAINS[2:], "--domains"),
        (("--threshold", "40"), "--threshold"),
        (("--threshold", "nan"), "--threshold"),
        (("--tm-scores", "./out"), "different paths"),
        (("--tm-scores", "."), "file name"),
        (("--langs", "english"), "en-fr"),
        (("--langs", "en-fr", "--encoded"), "no effect"),
        (("--memory-ref", "m.fr"), "given 2 times"),
    ],
)
def test_bad_options(cli, options, words):
    cli(*COMMAND, "-o", "out", *options).refused(words)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"m.en": [], "m.fr": [], "m.domain": []}, "nothing can match"),
        ({"m.fr": [" "] * 5}, "nothing can match"),
        ({"q.en": [], "q.domain": []}, "q.en is empty"),
        ({"q.domain": ["home", "", "", "town"]}, "q.domain, line 3"),
        ({"q.domain": ["Home"] * 4}, "'Home'. It has 'home', 'town'"),
        ({"m.en": ["a", "a " * 60_000, "a", "a", "a"]}, "m.en, line 2"),
    ],
)
def test_bad_files(cli, write, changes, words):
    for name, lines in changes.items():
        write(name, lines)
    cli(*COMMAND, *DOMAINS, "-o", "out").refused(words)


def test_a_domain_that_the_memory_lacks_is_named(cli, write):
    write("q.domain", ["home", "", "city", "city"])
    assert "'city'" in cli(*COMMAND, *DOMAINS, "-o", "out").err
    assert written()[0] == ["Un chat dort.", "", "", ""]


def test_an_untranslated_entry_hides_no_other(cli, write):
    write("m.fr", ["", *FILES["m.fr"][1:]])
    cli(*COMMAND, "-o", "out").ok()
    assert written() == IN_DOMAIN


def test_the_longest_lines(cli, write):
    write("q.en", ["a " * 50_000])
    write("m.en", ["a b " * 25_000, "a"])
    write("m.fr", ["long", "court"])
    cli(*COMMAND, "-o", "out").ok()
    assert written() == (["long"], ["0.5"])


@pytest.mark.parametrize(
    ("query", "source"),
    [("The c@@ a@@ t sleeps .", "The d@@ og sleeps ."), ("▁The ▁c a t ▁is ▁.", "▁The ▁d og ▁is ▁.")],
)
def test_encoded_text_is_compared_by_whole_words(write, query, source):
    memory = MemoryFiles(write("a", [source]), write("b", ["Le ch@@ ien dort ."]), encoded=True)
    found = find_matches([query], ["any"], memory, ("en", "fr"))
    assert (found.texts, found.similarities) == (["Le ch@@ ien dort ."], [0.75])


def test_the_language_of_the_queries():
    memory, names = (
        MemoryFiles(Path("a"), Path("b")),
        ("test.fr", "test.DE.gz", "t.zho-CN.txt", "test.txt", "a.dev", "-"),
    )
    assert [find_languages(Path(name), memory, None)[0] for name in names] == ["fr", "de", "zho_CN", "en", "en", "en"]
    assert find_languages(Path("test.fr"), memory, "it-en") == ("it", "en")


def test_a_separate_memory_gives_its_exact_match_and_a_corpus_does_not_match_itself(cli, write):
    write("q.en", FILES["m.en"][:1])
    cli(*COMMAND, "-o", "out").ok()
    assert written() == (["Le chien dort."], ["1.0"])
    cli("retrieve", "--src", "./m.en", *COMMAND[3:], "-o", "itself").ok()
    assert "1.0" not in written("itself")[1]


@pytest.mark.parametrize("zipped", [False, True])
def test_a_tmx_file_is_a_memory_in_either_direction(cli, cases, zipped):
    memory = cases / "mixed-regions.tmx"
    if zipped:
        with zipfile.ZipFile(memory := Path("memories.zip"), "w") as archive:
            for name in ("line-break.tmx", "mixed-regions.tmx"):
                archive.write(cases / name, f"folder/{name}")
    for source, target in (("en", "fr"), ("fr", "en")):
        cli("retrieve", "--src", cases / f"six.{source}", "--memory-src", memory, "-o", target).ok()
        assert written(target) == (read_lines(cases / f"six.{target}"), ["1.0"] * 6)
    data = "--src", cases / "six.en", "--ref", cases / "six.fr", "--memory-src", memory, "--format", "json"
    assert [record["value"] for record in json.loads(cli("probe", "tm-matches", "-m", "levt", *data).ok())] == [0, 0, 1]
    cli(*COMMAND[:3], "--memory-src", memory, "--memory-ref", "m.fr", "-o", "out").refused("Leave out --memory-ref")
    cli(*COMMAND[:5], "-o", "out").refused("--memory-ref")


def test_the_bundled_sample():
    paths = bundled.SAMPLE_SOURCE, bundled.SAMPLE_REFERENCE, bundled.SAMPLE_MATCH_SOURCES, bundled.SAMPLE_MATCHES
    rows = list(zip(*map(read_lines, paths), strict=True))
    assert len({row[0] for row in rows}) == 200
    assert list(Counter(read_lines(bundled.SAMPLE_DOMAINS)).values()) == [40] * 5
    for source, reference, match_source, match in rows:
        assert source and reference and bool(match_source) == bool(match)
        assert all(normalize(text) == text for text in (source, reference, match_source, match))
        assert not match or 0.4 <= similarity(source, match_source) < 1
