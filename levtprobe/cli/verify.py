from pathlib import Path
from typing import Annotated

from typer import Exit

from levtprobe.cli import options
from levtprobe.cli.console import progress_bar
from levtprobe.cli.options import option
from levtprobe.text.printable import printable


def command(
    names: options.Models,
    loading: options.Loading,
    decoding: options.DecodingOptions,
    python: Annotated[
        Path, option("--fairseq-python", "The Python of fairseq's environment.", envvar="FAIRSEQ_PYTHON")
    ],
    source: Annotated[Path | None, option("--input -i", "Source sentences.", default="the bundled sample")] = None,
    init: Annotated[Path | None, option("--init", "Each line's initial hypothesis, or a blank for none.")] = None,
    encoded: options.Encoded = False,
    encoding: options.Encoding = "utf-8",
    beam: options.Beam = None,
) -> None:
    """Decode with real fairseq too, and compare every step. Several -m make an ensemble.

    The exit status is 1 if they really disagree. fairseq unpickles the checkpoint, so verify only files you trust.
    """
    from levtprobe.verify.run import Job, verify

    job = Job(names or ["levt"], python, source, init, encoded, encoding, decoding, beam, loading)
    with progress_bar() as progress:
        outcome = verify(job, progress)
    print(*map(printable, outcome.lines()), sep="\n")
    if not outcome.agrees:
        raise Exit(1)
