import csv
import html
import io
import json
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from levtprobe import Findings
from levtprobe.probes.experiments.pld_accuracy import PldAccuracy
from levtprobe.report.formats.printing import print_results
from levtprobe.report.outline import outline, tables_in
from levtprobe.report.provenance import provenance
from levtprobe.report.tables.arranging import arrange
from levtprobe.results.result import DataInfo

BLEU = ("default", "bleu")


def tables(*results):
    return tables_in(outline(results))


def markdown_tables(results):
    return Findings(results).markdown()


def blocks(table, most=6):
    return arrange(table, lambda block: len(block.columns) <= most, may_transpose=False)


def cells(table, most=6):
    """{(group or heading, row, system): text}"""
    return {
        (
            column.group or row.heading or block.corner,
            row.label,
            column.label,
        ): f"{cell.value}{cell.marks} {cell.tail}".strip()
        for block in blocks(table, most)
        for row in block.lines
        for column, cell in zip(block.columns, row.cells, strict=True)
    }


def test_values_intervals_marks_and_percentages(result):
    [table] = tables(
        result({BLEU: 30.0, ("default", "empty"): 0.2, ("default", "length-ratio"): None, ("default", "rounds"): 3.0}),
        result({BLEU: 40.0, ("default", "empty"): 0.2, ("default", "length-ratio"): 0.5}, "other"),
    )
    assert cells(table) == {
        ("", "BLEU", "base"): "30.0 [27.0, 33.0]",
        ("", "BLEU", "other"): "40.0† [36.0, 44.0]",
        ("", "Length ratio", "base"): "n/a",
        ("", "Length ratio", "other"): "0.500 [0.450, 0.550]",
        ("", "Rounds", "base"): "3.00 [2.70, 3.30]",
        ("", "Rounds", "other"): "–",
        ("", "Empty outputs (%)", "base"): "20.0 [18.0, 22.0]",
        ("", "Empty outputs (%)", "other"): "20.0 [18.0, 22.0]",
    }
    assert "† differs from base" in table.legend() and "n/a is undefined" in table.legend()
    assert "There is no † where" in table.legend()


def test_a_property_of_the_data_has_one_column_if_the_systems_agree(result):
    values = [{("word-5", "removed"): 0.04, ("word-5", "accuracy"): n / 10} for n in (1, 2)]
    [table] = tables(*(result(own, f"s{n}", "pld-accuracy") for n, own in enumerate(values)))
    assert {(group, system): text for (group, _, system), text in cells(table).items()} == {
        ("Removed (%)", ""): "4.0",
        ("Accuracy (%)", "s0"): "10.0 [9.0, 11.0]",
        ("Accuracy (%)", "s1"): "20.0† [18.0, 22.0]",
    }


def test_a_property_of_the_data_gets_a_column_for_each_system_if_they_disagree(result):
    [table] = tables(
        result({("word-5", "removed"): 0.04}, "a", "pld-accuracy"),
        result({("word-5", "removed"): 0.05}, "b", "pld-accuracy", system={"vocabulary": "v2"}),
    )
    assert [column.label for column in blocks(table)[0].columns] == ["a", "b"]
    assert "different vocabularies" in table.legend()


def test_rows_are_in_numeric_order_and_experiments_in_the_papers(result):
    buckets = {(f"source-length/{name}", "bleu"): 1.0 for name in ("50-and-over", "10-to-19", "0-to-9")}
    rates = {(f"random-{rate}", "accuracy"): 0.5 for rate in ("100", "7.5", "20", "7.25")}
    found = tables(
        result({BLEU: 1}, probe="mine"),
        result(buckets, probe="buckets"),
        result(rates, probe=PldAccuracy(rates=(1, 0.075, 0.2, 0.0725))),
    )
    assert [(table.number, table.name) for table in found] == [("1", "pld-accuracy"), ("A1", "buckets"), ("2", "mine")]
    assert [row.label for row in blocks(found[0])[0].lines] == ["7.25%", "7.5%", "20%", "100%"]
    assert [row.label.split(" (")[0] for row in blocks(found[1])[0].lines] == ["0 to 9", "10 to 19", "50 and over"]


def test_an_unknown_probe_shows_all_its_values(result):
    values = {
        ("short", "tiny"): 0.000123,
        ("short", "big"): 1234.5,
        ("long", "big"): -0.01,
        ("long", "big", "law"): 7.0,
    }
    [table] = tables(result(values, probe="../My probe"))
    assert re.fullmatch("my-probe-[0-9a-f]{6}", table.name)
    assert {(key[2], key[1]): text.split()[0] for key, text in cells(table).items()} == {
        ("tiny", "short"): "0.000123",
        ("tiny", "long"): "–",
        ("big", "short"): "1234.5",
        ("big", "long"): "0.0",
    }


def test_a_probe_cannot_take_another_tables_name(result):
    found = tables(result({BLEU: 1, (*BLEU, "law"): 2}), result({BLEU: 1}, probe="quality-domains"))
    assert len({table.name for table in found}) == 3


def test_other_data_seeds_and_settings_never_share_a_table(result):
    sections = outline(
        [
            result({BLEU: 1}),
            result({BLEU: 2}, settings={"lexicon": "abc123"}),
            result({BLEU: 3}, seed=2),
            result({BLEU: 4}, data=DataInfo("ee" * 8, "test.en and test.fr", 10)),
        ]
    )
    found = tables_in(sections)
    assert [len(section.experiments) for section in sections] == [2, 1, 1]
    assert len({section.title for section in sections}) == 3 and len({table.name for table in found}) == 4
    assert [len(cells(table)) for table in found] == [1] * 4
    assert "lexicon not given" in found[0].legend() and "lexicon abc123" in found[1].legend()
    assert "seed 2" in found[2].source and "Test set 2" in found[3].source


def test_systems_with_different_decoding_share_a_table_that_says_so(result):
    shared = {"max_rounds": 3}
    [table] = tables(
        result({BLEU: 1}, "a", system={"options": shared}),
        result({BLEU: 2}, "b", system={"options": shared | {"eos_penalty": 2.0}}),
    )
    assert "Options: max rounds 3." in table.source
    assert "For b: Decoded with eos penalty 2.0." in table.legend()


def test_any_system_can_be_the_baseline(result):
    [table] = tables_in(outline([result({BLEU: 30.0}), result({BLEU: 40.0}, "other")], "other"))
    assert [text.split()[0] for text in cells(table).values()] == ["30.0†", "40.0"]
    assert "† differs from other" in table.legend()


def test_one_label_for_several_systems_is_told_apart(result):
    first, second = tables(
        result({BLEU: 1}, system={"model": "a" * 16}),
        result({BLEU: 2}, system={"model": "b" * 16}),
        result({BLEU: 3}, "x+tm", system={"matches": "c" * 16}),
        result({BLEU: 4}, "x+tm", system={"matches": "d" * 16}),
        result({BLEU: 5}, "teacher", system={"options": {"beam": 1}}),
        result({BLEU: 6}, "teacher", system={"options": {"beam": 8}}),
        result({BLEU: 7}, probe="mine", system={"model": "b" * 16}),
    )
    assert [system for _, _, system in cells(first)] == [
        "base (aaaaaa)",
        "base (bbbbbb)",
        "x+tm (matches cccccc)",
        "x+tm (matches dddddd)",
        "teacher (beam 1)",
        "teacher (beam 8)",
    ]
    assert [system for _, _, system in cells(second)] == ["base (bbbbbb)"]


def test_long_labels_that_differ_in_the_middle_stay_different(result):
    [table] = tables(*(result({BLEU: n}, f"{'x' * 50}{n}{'x' * 50}", system={"model": str(n)}) for n in (1, 2)))
    assert len(cells(table)) == 2


def test_notes_cuts_and_versions(result):
    results = [
        result({BLEU: 1}, notes=("For all.",), signatures={"BLEU": "nrefs:1|tok:13a"}),
        result({BLEU: 1}, "b", notes=("For all.", "Only here."), cut=3, versions={"torch": "2.7"}),
    ]
    [section] = outline(results)
    legend = section.experiments[0].tables[0].legend()
    assert legend.count("For all.") == 1
    assert all(words in legend for words in ("For b: Only here.", "3 for b", "different versions"))
    facts = list(provenance(section))
    assert {("Versions", "torch 2.6"), ("Versions", "torch 2.7"), ("BLEU signature", "nrefs:1|tok:13a")} < set(facts)
    assert dict(facts)["Seed"] == "1" and results[1].system.model in dict(facts)["System b"]
    assert results[0].data.hash in dict(facts)["Data"] and "Warning" in dict(facts)


def test_a_long_series_shows_its_first_middle_and_last(result):
    updates = [1000, 10000, 2000, 3000, 4000, 5000, 6000]
    [table] = tables(*(result({BLEU: n}, f"run/{n}", system={"series": "run", "updates": n}) for n in updates))
    assert [system for _, _, system in cells(table)] == ["run/1000", "run/10000", "run/4000"]
    assert "4 systems left out" in table.legend()


def test_file_names_stay_in_the_provenance_without_their_folders(result):
    results = [result({BLEU: 1}, data=DataInfo("h", "/home/me/a.en and C:\\Users\\me\\a.fr", 1))]
    assert "a.en" not in markdown_tables(results) and "Test set: 1 sentence." in markdown_tables(results)
    assert dict(provenance(outline(results)[0]))["Data"].startswith("a.en and a.fr (1 sentence)")
    assert "model-written" in markdown_tables([result({BLEU: 1}, data=DataInfo("h", "sample", 200, sample=True))])


def test_text_stays_text_in_markdown(result, awkward):
    for text in awkward[:8]:
        own = result({BLEU: 1, (*BLEU, text): 2}, text, data=DataInfo("h", text, 10), notes=(text,), title=text)
        page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown_tables([own]))
        assert set(re.findall(r"<(\w+)", page)) == {"p", "strong", "table", "thead", "tbody", "tr", "th", "td"}
        found = [html.unescape(cell) for cell in re.findall(r"<t[hd](?: [^>]*)?>(.*)</t", page)]
        assert text in found and f"{text} (n = 10)" in found
        assert html.unescape(page).count(f"{text}, by domain.") == 1


def test_csv_and_json_hold_every_record(result, awkward, capsys):
    results = [result({BLEU: -1.5, (*BLEU, "@law"): None}, text) for text in awkward]
    print_results(results, "json")
    records = json.loads(capsys.readouterr().out)
    assert [record["system"] for record in records[::2]] == awkward
    print_results(results, "csv")
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert len(rows) == len(records) and list(rows[0]) == list(records[0])
    assert [row["system"] for row in rows[:4:2]] == [awkward[0], "'=1+1"]
    assert (rows[0]["value"], rows[1]["value"], rows[1]["domain"]) == ("-1.5", "", "'@law")


@pytest.mark.parametrize("width", [None, 30, 80, 200])
def test_the_terminal_cuts_no_number(result, awkward, capsys, monkeypatch, width):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setenv("COLUMNS", str(width or 80))
    if width:
        monkeypatch.setenv("FORCE_COLOR", "1")
        monkeypatch.setenv("TERM", "xterm")
    stages = ("round-1/placeholder", "final")
    values = [{(stage, "length"): 1000.0 * (n + 1) + k for k, stage in enumerate(stages)} for n in range(len(awkward))]
    print_results([result(own, label, "length") for own, label in zip(values, awkward, strict=True)], "table")
    printed = capsys.readouterr().out
    assert "\x1b[31m" not in printed
    text = re.sub(r"\x1b\[[\d;]*m", "", printed)
    for value in (value for own in values for value in own.values()):
        assert f"{value:.1f}" in text and f"[{0.9 * value:.1f}, {1.1 * value:.1f}]" in text
    assert "Data: test.en and test.fr" in text and "[bold]x" in text
    if width is None:
        assert awkward[0] in text
    elif width >= 80:
        assert max(map(len, text.splitlines())) <= width


def test_the_report_imports_neither_torch_nor_the_probes():
    names = "writing", "formats.printing", "formats.html", "figures.drawing"
    modules = ", ".join(f"levtprobe.report.{name}" for name in names)
    code = f"import sys, {modules}; print([m for m in sys.modules if m.startswith(('torch', 'levtprobe.probes'))])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_probe_that_measured_nothing_has_no_table(result):
    assert tables(result({}, probe="mine"), result({}, probe="length")) == []
