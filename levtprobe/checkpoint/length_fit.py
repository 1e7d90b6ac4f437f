"""Length statistics for an imported model, whose file has none."""

from array import array
from itertools import islice
from pathlib import Path

import numpy as np

from levtprobe import limits
from levtprobe.errors import InputError
from levtprobe.files.reading import check_parallel, iter_lines, name_of
from levtprobe.progress import Progress, silent
from levtprobe.text.checks import SAMPLE_LINES
from levtprobe.text.lengths import LengthFit
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.sampling import Reservoir
from levtprobe.text.segments import Segments

_CHUNK = 10_000


def fit_lengths(
    pipeline: Pipeline,
    source: Path,
    reference: Path,
    encoded: bool = False,
    encoding: str = "utf-8",
    progress: Progress = silent,
    force: bool = False,
) -> LengthFit:
    """Fit on a parallel text's token counts. Pairs with a blank side are left out."""
    streams = iter_lines(source, encoding), iter_lines(reference, encoding)
    names, lengths = (name_of(source), name_of(reference)), (array("i"), array("i"))
    total = 0
    for path, side in ((source, pipeline.source), (reference, pipeline.target)):
        if path.is_file():  # A pipe can be read only once.
            reservoir = Reservoir[str](SAMPLE_LINES)
            for line in iter_lines(path, encoding):
                reservoir.add(line)
            total = reservoir.seen
            if not force:
                Segments(str(path), reservoir.items, encoded).checked_tokens(side, limits.LINE_CHARACTERS)
    while any(chunks := [list(islice(stream, _CHUNK)) for stream in streams]):
        done = len(lengths[0])
        if len(chunks[0]) != len(chunks[1]):
            check_parallel({names[i]: done + len(chunks[i]) + sum(1 for _ in streams[i]) for i in (0, 1)})
        for side, lines, name, own in zip((pipeline.source, pipeline.target), chunks, names, lengths, strict=True):
            tokens = side.read(lines, name, encoded=encoded, longest=limits.LINE_CHARACTERS, first_line=done + 1)
            own.extend(map(len, tokens))
        progress("Fitting lengths", len(lengths[0]), max(total, len(lengths[0])))
    counts = np.array(lengths)
    counts = counts[:, counts.all(0)]
    if not counts.size:
        raise InputError(f"{names[0]} and {names[1]} hold no sentence pair to fit lengths on.")
    return LengthFit.fit(counts[0], counts[1])
