"""Reading parallel files a window at a time, so that output can start before the input ends."""

from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from queue import Empty, Queue
from threading import Thread

from levtprobe.files.reading import STANDARD_INPUT, iter_lines, name_of
from levtprobe.text.segments import Segments
from levtprobe.text.side import Side
from levtprobe.text.wmt import is_wmt

WINDOW = 4096
_PAUSE = 0.05  # Seconds of silence after which a pipe's lines so far are a window.


def windows(
    source: Path | Segments, others: Sequence[Segments | None], side: Side, longest: int, encoded: bool, encoding: str
) -> Iterator[tuple[Segments, list[Segments | None]]]:
    """Windows of the sources, each with the same lines of `others`, which must be aligned with them.

    A file is checked whole before the first window.
    """
    is_pipe = isinstance(source, Path) and (source == STANDARD_INPUT or not source.is_file())
    if isinstance(source, Path) and is_wmt(source):
        source, is_pipe = Segments.read(source, encoding, encoded), False
    name, encoded = (name_of(source), encoded) if isinstance(source, Path) else (source.name, source.encoded)

    def lines() -> Iterator[str]:
        return iter_lines(source, encoding) if isinstance(source, Path) else iter(source.lines)

    if is_pipe:
        parts = _pipe_windows(lines())
    else:
        for count, line in enumerate(lines(), 1):
            if 6 * len(line) > longest:  # A shorter line cannot have too many tokens.
                side.read([line], name, encoded=encoded, longest=longest, first_line=count)
        parts = map(list, batched(lines(), WINDOW))
    done = 0
    for part in parts:
        rest = [o and Segments(o.name, o.lines[done : done + len(part)], o.encoded, done + 1) for o in others]
        yield Segments(name, part, encoded, done + 1), rest
        done += len(part)


def _pipe_windows(lines: Iterator[str]) -> Iterator[list[str]]:
    """A window ends when it is full or when the input pauses, so interactive use gets each answer at once."""
    queue: Queue[str | Exception | None] = Queue(WINDOW)

    def read_ahead() -> None:
        try:
            for line in lines:
                queue.put(line)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    Thread(target=read_ahead, daemon=True).start()
    part: list[str] = []
    while True:
        try:
            item = queue.get(timeout=_PAUSE if part else None)
        except Empty:
            yield part
            part = []
            continue
        if isinstance(item, Exception):
            raise item
        if item is None:
            break
        part.append(item)
        if len(part) == WINDOW:
            yield part
            part = []
    if part:
        yield part
