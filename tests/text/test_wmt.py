import gzip

import pytest

from levtprobe import InputError, TestSet
from levtprobe.files.reading import read_lines

XML = """<?xml version="1.0" encoding="utf-8"?>
<dataset id="test"><collection id="general">
<doc id="one" origlang="en" domain="news">
  <src lang="en"><p><seg id="1">Salt &amp; pepper.</seg><seg id="2">No reference.</seg></p></src>
  <ref lang="fr" translator="B"><p><seg id="1">Du sel et du poivre.</seg><seg id="2"/></p></ref>
  <ref lang="fr" translator="A"><p><seg id="1">Sel &amp;
      poivre.</seg></p></ref>
  <hyp lang="fr" system="x"><p><seg id="1">Sel.</seg></p></hyp>
</doc>
<!-- <seg id="9">A comment.</seg> -->
<doc id="suite" origlang="en" testsuite="terms"><src lang="en"><p><seg id="1">Left out.</seg></p></src></doc>
<doc id='two' origlang="en" domain="social">
  <src lang="en"><p><seg id="1"><![CDATA[a < b]]></seg></p></src>
  <ref lang="fr" translator="A"><p><seg id="1">a &lt; b</seg></p></ref>
</doc></collection></dataset>"""


def sgml(kind, *documents):
    lines = [f'<{kind} setid="test" srclang="any">']
    for system, name, segments in documents:
        lines += [f'<DOC sysid="{system}" docid="{name}">', "<p>"]
        lines += [f"<seg id={number}> {text} </seg>" for number, text in enumerate(segments, 1)]
        lines += ["</p>", "</DOC>"]
    return [*lines, f"</{kind}>"]


def test_sgml_gives_the_sentences_without_the_tags(cases, cli):
    test = TestSet.read(cases / "six-src.en.sgm", cases / "six-ref.fr.sgm")
    assert (test.sources.lines, test.references.lines) == (read_lines(cases / "six.en"), read_lines(cases / "six.fr"))
    assert cli("translate", "-i", cases / "six-src.en.sgm").ok() == cli("translate", "-i", cases / "six.en").ok()


def test_references_follow_the_ids_of_the_sources(write):
    source = write("s.sgm", sgml("srcset", ("", "x", ["R&D <3", "AT&T&copy"]), ("", "y", ["Three."])))
    documents = [("b", "y", ["3b"]), ("b", "x", ["1b", "2b"]), ("a", "y", ["3a"]), ("a", "x", ["1a", "2a"])]
    test = TestSet.read(source, write("r.sgm", sgml("refset", *documents)))
    assert test.sources.lines == ["R&D <3", "AT&T&copy", "Three."]
    assert [file.lines for file in test.all_references] == [["1a", "2a", "3a"], ["1b", "2b", "3b"]]


def test_an_xml_file_is_a_whole_test_set_as_sacrebleu_reads_it(tmp_path, write):
    from sacrebleu.dataset.wmt_xml import WMTXMLDataset

    (tmp_path / "set.XML.gz").write_bytes(gzip.compress(XML.encode()))
    test, expected = TestSet.read(tmp_path / "set.XML.gz"), WMTXMLDataset._unwrap_wmt21_or_later(write("plain", [XML]))
    found = [file.lines for file in (test.sources, *test.all_references)]
    assert found == [[" ".join(line.split()) for line in expected[name]] for name in ("src", "ref:A", "ref:B")]
    assert test.domains == expected["domain"] == ["news", "social"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Plain text.", "no <seg>"),
        ('<srcset>\n<seg id="1">Open.\n<seg id="2">Closed.</seg>', "line 2: this <seg> is never closed"),
        ('<srcset><seg id="1">Alone.</seg></srcset>', "no references"),
        (XML.replace('lang="fr" translator="B"', 'lang="de" translator="B"'), "mixes the languages de, fr"),
    ],
)
def test_a_file_that_is_no_test_set_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        TestSet.read(write("set.xml", [content]))
