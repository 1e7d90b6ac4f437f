"""Writing the report of a results folder."""

from pathlib import Path

from levtprobe.errors import InputError
from levtprobe.report.contents import Contents
from levtprobe.report.figures.charts import Chart
from levtprobe.report.folder import holding
from levtprobe.report.formats import latex, latex_tables, markdown
from levtprobe.report.options import ReportOptions
from levtprobe.report.outline import experiments_in, outline
from levtprobe.report.selection import select
from levtprobe.report.tables.table import PrintedTable
from levtprobe.results.store import Store


def write_report(results: Path, options: ReportOptions, folder: Path | None = None) -> list[Path]:
    """Write the report, by default beside its results, and return its files.

    A format that the folder's last report had is kept up to date as well.
    """
    store, folder = Store(results), folder or results
    if not store.paths():
        raise InputError(f"{results} holds no results. Check --results, or run `levtprobe probe` first.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"-o {folder} is a file. Name a folder.")
    with holding(folder) as target:  # The lock makes sure that the later of two reports is the newer.
        chosen = select(store.load(), options.probes, options.only, options.metrics)
        sections = outline(chosen, options.baseline, options.differences)
        for experiment in experiments_in(sections) if options.intervals == "none" else ():
            experiment.tables[:] = [table.with_intervals_for(()) for table in experiment.tables]
        contents = Contents.of(sections)
        tables = contents.get_exhibits(PrintedTable)
        pictures = {}
        if charts := contents.get_exhibits(Chart):
            from levtprobe.report.figures.drawing import draw

            pictures = {chart.name: draw(chart, options.width) for chart in charts}
        texts = {f"tables/{table.name}.md": markdown.render_table(table) for table in tables}
        if options.latex or any(name.endswith(".tex") and target.owns(name) for name in target.written):
            floats = {table.name: latex_tables.render_floats(table, options) for table in tables}
            texts |= {f"tables/{name}.tex": latex_tables.as_file(text) for name, text in floats.items()}
        texts["report.md"] = markdown.render_report(contents)
        if options.latex or target.owns("report.tex"):
            texts["report.tex"] = latex.render_report(
                contents, floats, options.width, folder.resolve().name == "reports"
            )
        if options.html or target.owns("report.html"):
            from levtprobe.report.formats.html import render_page

            texts["report.html"] = render_page(contents, sections, {n: own["png"] for n, own in pictures.items()})
        files = {f"figures/{name}.{kind}": data for name, own in pictures.items() for kind, data in own.items()}
        files |= {name: text.encode() for name, text in texts.items()}
        target.replace(files)
    return [folder / name for name in files]
