"""What makes a table fit for a paper: bold values, differences, no constant rows, full blocks, and selection."""

import random

import pytest

from levtprobe.probes.registry import PROBES
from levtprobe.report.outline import outline, tables_in
from levtprobe.report.tables.arranging import arrange
from levtprobe.report.tables.table import Block, Cell, Header, Line, PrintedTable
from levtprobe.results.records import all_records

BLEU, CHRF = ("default", "bleu"), ("default", "chrf")


def tables(*results, **options):
    return {table.name: table for table in tables_in(outline(results, **options))}


def shown(table):
    """{row: its cells as text}. A star stands for bold."""
    lines = (line for panel in table.panels for line in panel.lines)
    return {own.label: [f"{'*' * cell.best}{cell.value}{cell.marks}" for cell in own.cells] for own in lines}


def forced(plain, low, high):
    rules = {"plain": plain, "threshold-0.1": low, "threshold-0.9": high}
    return {(f"default/{rule}", "bleu"): value for rule, value in rules.items()}


def test_the_best_system_is_bold_by_each_metrics_own_direction(result):
    metrics = ("bleu", "chrf", "length-ratio", "rounds", "empty")
    first, second = (30.0, 50.01, 1.1, 2.0, 0.1), (40.0, 50.04, 0.95, 3.0, 0.2)
    results = [
        result({("default", m): v for m, v in zip(metrics, own, strict=True)}, str(own)) for own in (first, second)
    ]
    bold = {row: [text.startswith("*") for text in own] for row, own in shown(tables(*results)["quality"]).items()}
    assert bold == {
        "BLEU": [False, True],
        "chrF": [False, False],
        "Length ratio": [False, True],
        "Rounds": [False, False],
        "Empty outputs (%)": [True, False],
    }


def test_a_threshold_is_tested_against_its_own_plain_decoding_and_against_the_baseline(result):
    results = [
        result(forced(30.0, 20.0, 30.0), "a", "forced-deletion"),
        result(forced(20.0, 20.0, 25.0), "b", "forced-deletion"),
    ]
    table = tables(*results)["forced-deletion"]
    assert shown(table) == {"Plain decoding": ["*30.0", "20.0†"], "0.1": ["20.0‡", "20.0"], "0.9": ["*30.0", "*25.0†‡"]}
    assert "‡ differs from the same system’s “Plain decoding”" in table.legend()
    last = list(all_records(results))[-1]
    assert (last.baseline, last.difference, last.against, last.change) == ("a", -5.0, "default/plain", 5.0)
    assert last.change_low == pytest.approx(4.525, abs=1e-3) and last.change_p_value < 0.01


def test_differences_answer_the_tables_own_question(result):
    results = [result({BLEU: 30.0}, "a"), result({BLEU: 40.0}, "b")]
    results += [result(forced(20.0 + n, 10.0, 25.0), label, "forced-deletion") for n, label in enumerate("ab")]
    found = tables(*results, differences=True)
    assert [cell.tail for cell in found["quality"].cells] == ["[27.0, 33.0]", "(+10.0 [+9.0, +11.0])"]
    assert [cell.difference for cell in found["forced-deletion"].cells] == ["", "", "-10.0", "-11.0", "+5.0", "+4.0"]


def test_an_oracle_is_never_the_best_row(result):
    values = {("default", "bleu"): 30.0, ("ratio", "bleu"): 31.0, ("reference", "bleu"): 50.0}
    rows = shown(tables(result(values, probe="external-length"))["external-length"])
    assert [row for row, (text,) in rows.items() if text.startswith("*")] == ["Ratio"]


def test_constant_rows_move_to_the_caption_and_empty_intervals_go(result):
    def lengths(final, reference=22.0):
        return {("round-1/delete", "length"): 0.0, ("final", "length"): final, ("reference", "length"): reference}

    table = tables(result(lengths(19.0), "a", "length"), result(lengths(0.0), "b", "length"))["length"]
    assert list(shown(table)) == ["Final"]
    assert table.caption.endswith("Round 1, deletion: 0 wherever measured. Reference: 22.0.")
    assert [cell.tail for cell in table.cells] == ["[17.1, 20.9]", ""]
    table = tables(result(lengths(19.0), "a", "length"), result(lengths(19.0, 23.0), "b", "length"))["length"]
    assert list(shown(table)) == ["Final", "Reference"]


def test_a_table_of_zeros_is_still_a_table(result):
    results = [result({("final", "words"): 0.0}, label, "invalid-words") for label in "ab"]
    assert shown(tables(*results)["invalid-words"]) == {"Invalid words": ["0", "0"]}


def test_a_caption_describes_only_the_rows_that_are_there(result):
    values = {BLEU: 1.0, ("default", "rounds"): 2.0, (*BLEU, "law"): 1.0}
    found = tables(result(values))
    assert "Rounds include" in found["quality"].caption and "Rounds" not in found["quality-domains"].caption
    assert "match" not in found["quality"].caption and "ratio" not in found["quality"].caption


@pytest.mark.parametrize("seed", range(40))
def test_any_arrangement_keeps_every_value_under_its_labels_in_blocks_that_fit(seed):
    rng = random.Random(seed)
    systems, groups, rows = (
        [f"{kind}{n}" for n in range(rng.randint(1, most))] for kind, most in (("s", 12), ("g", 3), ("r", 6))
    )
    kinds = [set(rng.sample(rows, rng.randint(1, len(rows)))) for _ in range(3)]
    has = {system: rng.choice(kinds) for system in systems}
    columns = [(group, system) for group in groups for system in systems]
    lines = (Line("", r, tuple(Cell(f"{g} {r} {s}") if r in has[s] else Cell() for g, s in columns)) for r in rows)
    panel = Block("", tuple(Header(*own) for own in columns), tuple(lines))
    most, found = rng.randint(1, 8), []
    for block in arrange(PrintedTable("t", "", "", "", (), (panel,)), lambda block: len(block.columns) <= most):
        assert len(block.columns) <= most
        assert 2 * sum(cell != Cell() for cell in block.cells) > len(block.cells)
        for line in block.lines:
            for column, cell in zip(block.columns, line.cells, strict=True):
                labels = {block.corner, column.group, column.label, line.heading, line.label}
                assert cell == Cell() or set(cell.value.split()) <= labels
                found += [cell.value] * (cell != Cell())
    assert sorted(found) == sorted(cell.value for cell in panel.cells if cell != Cell())


@pytest.fixture
def folder(result, stored):
    labels = ("a", "b", "c, 2 rounds")
    results = [result({BLEU: 10.0 + n, CHRF: 20.0 + n}, label) for n, label in enumerate(labels)]
    return stored([*results, *(result({("final", "length"): 5.0}, label, "length") for label in labels)])


def test_probes_systems_and_metrics_can_be_selected(cli, folder, tmp_path):
    chosen = "--probes", "quality", "--only", "c, 2 rounds", "--only", "a", "--metrics", "chrf"
    cli("report", "--results", folder, "-o", "paper", *chosen).ok()
    assert {path.name for path in tmp_path.glob("paper/tables/*")} == {"findings.md", "quality.md"}
    assert not (folder / "tables").exists()
    text = (tmp_path / "paper/report.md").read_text()
    assert "BLEU" not in text and "The baseline, c, 2 rounds, scores 22.0 chrF" in text and "21.0" not in text
    cli("report", "--results", folder, "--only", "b,a", "--metrics", "bleu").ok()
    assert "| b " in (text := (folder / "tables/length.md").read_text()) and text.index("| b ") < text.index("| a ")


def test_a_system_that_a_selected_probe_lacks_is_no_error(cli, result, stored):
    folder = stored([result({BLEU: 1.0, CHRF: 2.0}, "a"), result({("final", "length"): 5.0}, "b", "length")])
    cli("report", "--results", folder, "--only", "a,b", "--probes", "quality", "--metrics", "chrf,bleu").ok()
    assert "a scores 2.0 chrF" in (folder / "report.md").read_text()
    cli("report", "--results", folder, "--only", "b", "--probes", "quality").refused("None of the probes")


def test_a_caption_attributes_a_value_of_the_data_to_no_system(result):
    results = [result({BLEU: 1.0}, "a"), result({BLEU: 2.0, ("unedited", "bleu"): 3.0}, "a+tm")]
    assert tables(*results)["quality"].caption.endswith("Unedited match: 3.0.")


@pytest.mark.parametrize(
    ("option", "name"), [("--probes", "blame"), ("--only", "a,z"), ("--metrics", "ter"), ("--only", "")]
)
def test_a_name_that_was_not_stored_is_refused_and_nothing_is_written(cli, folder, option, name):
    cli("report", "--results", folder, option, name).refused(option, "not among the stored results")
    assert not (folder / "report.md").exists()


def test_no_count_of_duplicates_is_bold(result):
    results = [result({("round-1/delete", "duplicates"): n}, label, "duplicates") for n, label in enumerate("ab")]
    assert not any(cell.best for table in tables_in(outline(results)) for cell in table.cells)


def test_plain_decoding_means_the_usual_start_in_every_table():
    for probe in (PROBES[name]() for name in ("forced-deletion", "no-accuracy", "no-fluency")):
        rows = [row for table in probe.tables() for row in table.rows]
        assert {row.condition for row in rows if row.label == "Plain decoding"} <= {"default", "default/plain"}
