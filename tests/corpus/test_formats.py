import zipfile

import pytest

from levtprobe import limits
from levtprobe.corpus.parts import Part, find_langs, read_list
from levtprobe.errors import InputError
from levtprobe.text.normalization import normalize

PAIRS = [('Say "yes" & go.', "Dis « oui » & pars."), ("A summer.", "Un été.")]

TMX = """<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="EN-us"/><body>
<tu><tuv xml:lang="fr-FR"><seg>Dis « oui » &amp; pars.</seg></tuv>
    <tuv xml:lang="EN-US"><note>No.</note>
    <seg>Say <bpt i="1">&lt;b></bpt>"yes"<ept i="1">&lt;/b></ept> &amp; go.</seg></tuv></tu>
<tu><tuv lang="en"><seg>A <hi>sum</hi><!-- x -->mer.</seg></tuv><tuv lang="de"><seg>Ein Sommer.</seg></tuv>
    <tuv lang="fr"><seg><![CDATA[Un
    été.]]></seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>Alone.</seg></tuv></tu></body></tmx>"""
XLIFF1 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">
<file source-language="en" target-language="fr"><body><group>
<trans-unit id="1"><source>Say <g id="1">"yes"</g> &amp; go.<x id="2"/></source>
<target>Dis « oui » &amp; pars.</target></trans-unit>
</group><trans-unit id="2"><source>A summer.</source><target state="final">Un été.</target></trans-unit>
<trans-unit id="3"><source>New.</source><target state="needs-translation">New.</target></trans-unit>
<trans-unit id="4"><source>Guess.</source><alt-trans><target>Devine.</target></alt-trans></trans-unit>
</body></file><file source-language="en" target-language="de"><body>
<trans-unit id="1"><source>No.</source><target>Nein.</target></trans-unit></body></file></xliff>"""
XLIFF2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en" trgLang="fr"><file id="f">
<unit id="1"><segment><source>Say <pc id="1">"yes"</pc> &amp; go.</source>
<target>Dis « oui » &amp; pars.</target></segment>
<ignorable><source> </source></ignorable>
<segment><source>A summer.<ph id="2"/></source><target>Un été.</target></segment></unit></file></xliff>"""
PO = r"""msgid ""
msgstr ""
"Language: fr_FR\n"
"Content-Type: text/plain; charset=UTF-8\n"

msgctxt "menu"
msgid "Say \"yes\" "
"& go."
msgstr "Dis « oui » & pars."

#, fuzzy
msgid "Unsure."
msgstr "Pas sûr."

msgid "A summer."
msgid_plural "Summers."
msgstr[0] "Un été."
msgstr[1] ""

#~ msgid "Old."
#~ msgstr "Vieux."
"""
TSV = 'Say "yes" & go.\tDis « oui » & pars.\nA summer.\tUn été.\n'
QUOTED = '"Say ""yes"" & go."\tDis « oui » & pars.\r\n\t\r\n"A\nsummer."\tUn été.\t\r\n'
SWAPPED = 'Dis « oui » & pars.\tSay "yes" & go.\nUn été.\tA summer.\n'


def pairs(part, langs=("en", "fr")):
    return [(normalize(s), normalize(t)) for s, t, _ in part.rows(langs) if s.strip() and t.strip()]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tmx", TMX),
        ("a.TMX.gz", TMX),
        ("a.xlf", XLIFF1),
        ("a.xliff", XLIFF2),
        ("a.po", PO),
        ("a.po", "\ufeff" + PO.replace("\n", "\r\n")),
        ("a.en-fr.tsv", TSV),
        ("a.en-fr.tsv", QUOTED),
        ("a.en-fr.tsv", "My corpus\n\n" + TSV),
        ("a.en-fr.txt", TSV.replace("\n", "\tCC-BY 2.0 (France)\n")),
        ("a.en-fr.tsv", "".join(f"{n}\t{line}\t0.9\n" for n, line in enumerate(TSV.splitlines()))),
        ("a.tsv", "en\tfr\n" + TSV),
    ],
)
def test_each_format_gives_its_pairs_and_languages(part, name, text):
    found = part(name, text)
    assert [lang[:2] for lang in find_langs([found])] == ["en", "fr"]
    assert pairs(found) == PAIRS
    assert pairs(found, ("fr", "en")) == [pair[::-1] for pair in PAIRS]
    with pytest.raises(InputError, match="--langs"):
        pairs(found, ("en", "ja"))


def test_more_columns_need_a_choice(part):
    text = SWAPPED.replace("\n", "\tnote\n")
    with pytest.raises(InputError, match="--columns"):
        pairs(part("a.tsv", text))
    assert pairs(part("a.tsv", text, columns=(2, 1))) == PAIRS


@pytest.mark.parametrize(
    "rows", [[('"Go', "Va"), ('on."', "y.")], [('"Go," he said.', "Va.")], [('"Go."', "« Va. »"), ("No.", "Non.")]]
)
def test_quotes_that_are_text_stay(part, rows):
    assert pairs(part("a.tsv", "".join(f"{a}\t{b}\n" for a, b in rows))) == rows


def test_encodings_are_declared_or_named(part):
    assert pairs(part("a.tmx", TMX.replace("UTF-8", "UTF-16"), "utf-16")) == PAIRS
    assert pairs(part("a.po", PO.replace("UTF-8", "ISO-8859-1"), "latin-1")) == PAIRS
    for name, text in (("a.tsv", TSV), ("a.po", PO), ("a.xlf", XLIFF1), ("a.tmx", TMX)):
        for encoding in ("cp1252", "latin-1", "utf-16", "utf-8-sig"):
            assert pairs(part(name, text, encoding, encoding=encoding)) == PAIRS
        with pytest.raises(InputError, match=r"line \d.*--encoding"):
            pairs(part(name, text, "cp1252"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tmx", TMX.replace('SYSTEM "tmx14.dtd"', '[<!ENTITY a "aa"><!ENTITY b "&a;&a;">]'), "XML entities"),
        ("a.tmx", TMX.replace("Alone", "&nbsp;"), "nbsp"),
        ("a.tmx", TMX[:-30], "not well-formed"),
        ("a.tmx", "", "not well-formed"),
        ("a.xlf", "<html/>", "neither TMX nor XLIFF"),
        ("a.po", PO + "nonsense\n", "not a valid PO"),
        ("a.po", PO.replace("UTF-8", "klingon"), "unknown charset"),
        ("a.tsv", TSV + "a\tb\tc\n", "line 3: 3 columns"),
        ("a.tsv", TSV + "a b\n", "line 3: 1 column"),
        ("a.txt", "One side.\n", "--ref"),
        ("a.en", "One side.\n", "--ref"),
        ("a.zip", "Not a zip.", "cannot be unpacked"),
    ],
)
def test_bad_files_are_refused(part, name, text, message):
    with pytest.raises(InputError, match=message):
        pairs(part(name, text))


def test_an_opus_archive(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("README", "Books.en-fr.ids", "__MACOSX/._Books.en-fr.en"):
            archive.writestr(name, "x")
        for lang, lines in zip(("en", "fr"), zip(*PAIRS, strict=True), strict=True):
            archive.writestr(f"Books.en-fr.{lang}", "\n".join(lines))
    found = Part(tmp_path / "a.zip")
    assert (find_langs([found]), pairs(found)) == (("en", "fr"), PAIRS)
    with pytest.raises(InputError, match=r"0 files that end in \.de"):
        pairs(found, ("en", "de"))
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 10)
    with pytest.raises(InputError, match="unpacks to"):
        pairs(found)


def test_a_list_of_domains(write):
    write("lists/a.tsv", TSV.splitlines())
    path = write("lists/all.toml", ['langs = "en-fr"', "[[domain]]", 'name = "chat"', 'src = "a.tsv"'])
    parts, langs = read_list(path)
    assert list(parts[0].rows(langs)) == [(*pair, "chat") for pair in PAIRS]
    with pytest.raises(InputError, match=r"domain chat: .*b\.tsv: no such file"):
        read_list(write("lists/bad.toml", ["[[domain]]", 'name = "chat"', 'src = "b.tsv"']))


def test_real_files(shared):
    folder = shared / "corpus" / "formats"
    for name, opening in (("tico19-first200.en-fr.tmx", b"<tu "), ("symfony-validators.fr.xlf", b"<trans-unit ")):
        assert len(pairs(Part(folder / name))) == (folder / name).read_bytes().count(opening)
    path = folder / "python-tutorial-appetite.fr.po"
    assert len(pairs(Part(path))) == path.read_bytes().count(b"\nmsgid ") - 1
