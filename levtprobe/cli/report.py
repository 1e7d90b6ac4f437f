import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from levtprobe.cli import options
from levtprobe.cli.console import say
from levtprobe.cli.options import option
from levtprobe.report.options import Intervals, ReportOptions, Width
from levtprobe.text.printable import printable

_PAPER = "For a paper"
_INTERVALS = "Which intervals the tables show. With auto, LaTeX's main tables have those that fit."


def command(
    results: options.Results = options.REPORTS,
    output: Annotated[Path | None, options.output_folder("Write the report here, and not beside the results.")] = None,
    latex: Annotated[bool, option("--latex", "Also write report.tex, and each table as LaTeX.")] = False,
    html: Annotated[bool, option("--html", "Also write report.html, with the sentence explorer.")] = False,
    baseline: options.Baseline = None,
    width: Annotated[Width, option("--width", "The width of the LaTeX tables and the figures.", _PAPER, True)] = "page",
    probes: Annotated[list[str] | None, option("--probes", "Only these probes.", _PAPER, metavar="A,B")] = None,
    only: Annotated[
        list[str] | None, option("--only", "Only these systems, in this order.", _PAPER, metavar="A,B")
    ] = None,
    metrics: Annotated[
        list[str] | None, option("--metrics", "Only these metrics, in tables that have any.", _PAPER, metavar="A,B")
    ] = None,
    differences: Annotated[bool, option("--differences", "Show each difference from the baseline.", _PAPER)] = False,
    intervals: Annotated[Intervals, option("--intervals", _INTERVALS, _PAPER, True)] = "auto",
) -> None:
    """Write the stored results as findings, tables and figures."""
    from levtprobe.report.writing import write_report
    from levtprobe.results.store import Store

    if results == options.REPORTS and not Store(results).paths():
        from levtprobe.cli.app import build_app

        say(f"{results} holds no results, so `probe all` runs first, on the bundled models and sample.")
        with redirect_stdout(io.StringIO()):
            build_app(["probe"])(["probe", "all"], standalone_mode=False)
    chosen = ReportOptions(
        latex, html, baseline, width, intervals, differences, probes or (), only or (), metrics or ()
    )
    paths = write_report(results, chosen, output)
    for path in dict.fromkeys(path if path.parent == (output or results) else path.parent for path in reversed(paths)):
        print(printable(str(path)))
