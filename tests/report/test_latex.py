import re
import shutil
import subprocess

import pytest

from levtprobe.report.formats.latex_escape import escape
from levtprobe.report.formats.latex_tables import render_floats
from levtprobe.report.options import ReportOptions
from levtprobe.report.outline import outline, tables_in
from levtprobe.report.writing import write_report
from levtprobe.results.result import DataInfo


@pytest.mark.parametrize(
    ("text", "written"),
    [
        (r"a_b & 50% | <b> \input{y}", r"a\_b \& 50\% $|$\allowbreak{} $<$b$>$ $\backslash$input$\{$y$\}$"),
        ("[x] *", "{[}x{]} {*}"),
        ("e\u0301é œ", r"\'{e}\'{e} {\oe}"),
        ("a模型", "a{[}U+6A21 U+578B{]}"),
        ("--init –", "-{}-init {--}"),
    ],
)
def test_escape(text, written):
    assert escape(text) == written


def test_any_text_compiles_and_fits(result, stored, awkward, pdflatex):
    every = "".join(map(chr, [*range(1, 0x250), *range(0x391, 0x3CA), *range(0x1EA0, 0x1EB0), *range(0x2010, 0x2030)]))
    values = {("default", "bleu", domain): -100.0 for domain in ["all", *awkward]}
    data = DataInfo("h", " ".join(awkward), 10)
    results = [result(values, label, data=data, notes=(label,), cut=1) for label in awkward]
    mine = {(text, text): 1e9 for text in awkward}
    results += [
        result(mine, probe=text[:30], title=text, caption=every, settings={text: text}) for text in awkward[::3]
    ]
    results += [result({("round-1", "bleu"): 1.0}, label, "convergence", notes=(every,)) for label in awkward[:3]]
    folder = stored(results)
    write_report(folder, ReportOptions(latex=True))
    pdflatex(folder / "report.tex")
    if shutil.which("pdftotext"):
        text = subprocess.run(
            ["pdftotext", folder / "report.pdf", "-"], capture_output=True, check=True
        ).stdout.decode()
        assert r"50%|<b>x</b>\input{y}" in "".join(text.split()) and "=1+1" in text


def test_two_hundred_domains_continue_over_pages(result, stored, pdflatex):
    values = {("default", "bleu", domain): 50.0 for domain in ["all", *(f"domain {n}" for n in range(200))]}
    folder = stored([result(values, f"system-{n}") for n in range(6)])
    write_report(folder, ReportOptions(latex=True))
    text = (folder / "tables/quality-domains.tex").read_text()
    assert all(text.count(f"domain {n} (n = 10)") == 1 for n in range(200))
    assert text.count("Test set: 10") == text.count(r"\begin{table*}") > 3
    pdflatex(folder / "report.tex")


@pytest.mark.parametrize(("width", "environment"), [("page", "table*"), ("column", "table")])
def test_tables_and_a_figure_go_into_a_two_column_paper(
    any_size_is_enough, result, stored, pdflatex, width, environment
):
    values = {("default", "bleu"): 38.97, ("default", "length-ratio", "law"): 0.9}
    results = [result(values, f"{n}-a-long-system") for n in range(6)]
    folder = stored([*results, result({("round-1", "bleu"): 1.0}, probe="convergence")])
    write_report(folder, ReportOptions(latex=True, width=width))
    text = (folder / "tables/quality.tex").read_text()
    assert text.count("39.0") == 6 and re.findall(r"\\begin\{(table\*?)\}", text) == [environment]
    inches = float(re.search(rb"/MediaBox \[ 0 0 ([0-9.]+)", (folder / "figures/convergence.pdf").read_bytes())[1]) / 72
    assert inches == pytest.approx({"page": 6.7, "column": 3.03}[width])
    (folder / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\newcommand{\levtci}[2]{}\begin{document}"
        r"See \ref{tab:quality}.\input{tables/quality}\input{tables/quality-domains}\end{document}"
    )
    pdflatex(folder / "paper.tex")
    pdflatex(folder / "report.tex")


def test_intervals_give_way_to_a_note_where_they_would_split_a_table(result):
    def table(systems, **options):
        values = {(f"default/{rule}", "bleu"): 20.0 for rule in ("plain", *(f"threshold-0.{n}" for n in range(1, 10)))}
        [own] = tables_in(outline([result(values, f"s{n}", "forced-deletion") for n in range(systems)]))
        return render_floats(own, ReportOptions(width="column", **options))

    assert table(2).count(r"\levtci{18.0}{22.0}") == 20
    assert r"\levtci" not in table(4) and r"The 95\% intervals are within $\pm$2.0." in table(4)
    assert table(4, intervals="all").count(r"\levtci{18.0}{22.0}") == 40
