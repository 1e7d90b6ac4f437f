import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from levtprobe import TestSet
from levtprobe.errors import InputError
from levtprobe.probes.registry import PROBES
from levtprobe.report import folder as report_folder
from levtprobe.report.options import ReportOptions
from levtprobe.report.outline import outline, tables_in
from levtprobe.report.writing import write_report
from levtprobe.results.store import Store

BLEU = ("default", "bleu")
QUALITY_TABLES = {"tables/findings.md", "tables/findings.tex", "tables/quality.md", "tables/quality.tex"}


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.parent.name not in ("results", "work"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def forget(folder, probe):
    for path in (folder / "results").glob(f"{probe}-*"):
        path.unlink()


def test_markdown_alone_is_the_default(cli, result, stored):
    folder = stored([result({BLEU: 1.0})])
    assert str(folder / "report.md") in cli("report", "--results", folder).ok()
    assert set(contents(folder)) == {"report.md", "tables/findings.md", "tables/quality.md", report_folder.LIST}


def test_nothing_stale_survives_and_nothing_of_the_users_is_lost(result, stored):
    folder = stored([result({BLEU: 11.1}), result({("round-1", "bleu"): 1.0}, probe="convergence")])
    write_report(folder, ReportOptions(latex=True, html=True))
    mine = {"tables/mine.tex": contents(folder)["tables/convergence.tex"], "figures/length.png": b"mine"}
    mine["tables/convergence.md"] = b"edited"
    for name, content in mine.items():
        (folder / name).write_bytes(content)
    forget(folder, "convergence")
    stored([result({BLEU: 22.2})])
    write_report(folder, ReportOptions())
    found = contents(folder)
    assert {name: found.pop(name) for name in mine} == mine
    del found[report_folder.LIST]
    assert set(found) == {"report.md", "report.tex", "report.html", *QUALITY_TABLES}
    assert all(b"22.2" in text and b"11.1" not in text and b"Convergence" not in text for text in found.values())


@pytest.mark.parametrize("name", ["report.md", "tables/quality.tex"])
@pytest.mark.parametrize("written_before", [False, True])
def test_a_file_that_is_not_the_reports_is_not_replaced(result, stored, name, written_before):
    folder = stored([result({BLEU: 1.0})])
    if written_before:
        write_report(folder, ReportOptions(latex=True))
    (folder / "tables").mkdir(exist_ok=True)
    (folder / name).write_text("My own words.")
    before = contents(folder)
    with pytest.raises(InputError, match=f"{name}.*Rename or delete"):
        write_report(folder, ReportOptions(latex=True))
    assert contents(folder) == before


def test_the_list_of_files_reaches_only_a_reports_files(result, stored):
    folder = stored([result({BLEU: 1.0})])
    write_report(folder, ReportOptions())
    listed = json.loads((folder / report_folder.LIST).read_text())
    (folder.parent / "kept.md").write_bytes((folder / "report.md").read_bytes())
    listed["files"]["../kept.md"] = listed["files"]["report.md"]
    (folder / report_folder.LIST).write_text(json.dumps(listed))
    write_report(folder, ReportOptions())
    assert (folder.parent / "kept.md").exists()
    (folder / report_folder.LIST).write_text("[")
    with pytest.raises(InputError, match="damaged"):
        write_report(folder, ReportOptions())


def test_a_report_that_was_interrupted_is_finished_by_the_next(result, stored, monkeypatch):
    folder = stored([result({BLEU: 1.0})])
    write_report(folder, ReportOptions(latex=True))
    stored([result({BLEU: 2.0}), result({BLEU: 2.0}, probe="mine")])
    real = report_folder.atomic_path

    def full_disk(path):
        if path.name == "report.md":
            raise OSError(28, "No space left on device")
        return real(path)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(report_folder, "atomic_path", full_disk)
        write_report(folder, ReportOptions())
    (folder / "tables/.partial-0123abcd-quality.md").write_text("half")
    forget(folder, "mine")
    write_report(folder, ReportOptions())
    found = contents(folder)
    assert set(found) == {"report.md", "report.tex", *QUALITY_TABLES, report_folder.LIST}
    assert b"2.0" in found["report.tex"]


def test_several_reports_at_once_give_the_same_files_as_one(result, stored):
    folder = stored([result({BLEU: 1.0}, probe=f"probe-{n}") for n in range(5)])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: write_report(folder, ReportOptions(latex=n % 2 == 0, html=n == 1)), range(4)))
    together = contents(folder)
    write_report(folder, ReportOptions(latex=True, html=True))
    assert contents(folder) == together


def test_with_nothing_stored_all_probes_run_first(cli, few, monkeypatch, tmp_path):
    monkeypatch.setattr(TestSet, "bundled_sample", lambda: TestSet(["Yes."], ["Oui."]))
    monkeypatch.setattr("levtprobe.bundled.MODEL_NAMES", ("levt",))
    outcome = cli("report")
    assert outcome.status == 0 and "`probe all` runs first" in outcome.err
    assert (tmp_path / "reports/tables/blame.md").exists()


def test_a_misspelt_folder_is_an_error_and_starts_nothing(cli, tmp_path):
    cli("report", "--results", "typo").refused("typo")
    assert not list(tmp_path.iterdir())


def test_bad_folders_get_one_message(cli, write):
    cli("report", "--results", write("file", ["x"])).refused("is a file")
    cli("report", "--results", write("bad/results/quality-1.json", ["{"]).parent.parent).refused("damaged")


@pytest.mark.slow
def test_every_probe_on_a_series_of_models_that_never_insert(cli, few, write, rigged, pdflatex, tmp_path):
    from levtprobe.checkpoint.folder import save_model

    for number in (1, 2):
        save_model(replace(rigged(0, token=10 + number), updates=number), tmp_path / f"run/update-{number}")
    scores = write("scores", [0.7 if line else 0.1 for line in few["tm"].read_text().splitlines()])
    data = "--src", few["en"], "--ref", few["fr"], "--domains", few["domain"], "--tm", few["tm"], "--tm-scores", scores
    printed = cli(
        "probe", "all", "layers", "-m", tmp_path / "run/update-*", *data, "--rates", "20,100", "--thresholds", "0.3"
    ).ok()
    assert re.search(r"BLEU +0\.0 +7\.8 +0\.0 ", printed) and "n/a" in printed
    cli("report", "--latex", "--html").ok()

    found = contents(tmp_path / "reports")
    results = Store(tmp_path / "reports").load()
    layouts = {result.probe: result.layout for result in results}
    assert layouts.keys() == PROBES.keys() - {"post-edit", "speed", "attention-heads"}
    names = {"-".join(filter(None, (probe, table.name))) for probe in layouts for table in layouts[probe].tables}
    names.remove("layers-gain")  # These models have one layer.
    for name in names:
        assert b"12 sentences" in found[f"tables/{name}.md"] and name.encode() in found[f"tables/{name}.tex"]
    assert all(f"figures/{probe}-updates.pdf" in found for probe in layouts.keys() - {"tm-matches"})
    assert not any(str(tmp_path).encode() in content for content in found.values())
    assert not re.search(r"\b(nan|None|inf)\b", found["report.md"].decode())

    for probe, layout in layouts.items():  # A metric that a probe renamed would vanish from its table.
        measured = {metric for own in results if own.probe == probe for _, metric in own.numbers().rows}
        measured |= {one.metric for own in results if own.probe == probe for one in own.numbers().combinations}
        if probe == "layers":  # These need a second layer, or an Insertion Transformer.
            measured |= {"gain", "gain-delete", "gain-placeholder", "gain-token", "agreement-insert", "oracle-insert"}
        assert {column.metric for table in layout.tables for column in table.columns} <= measured
        assert {question.column.metric for question in layout.questions} <= measured
    assert len(tables_in(outline(results))) == len(names)
    pdflatex(tmp_path / "reports/report.tex")
