"""Messages and progress, on standard error. Users' text is printed as text, never as markup or control codes."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

from levtprobe.text.printable import printable

messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str, style: str | None = None) -> None:
    messages.print("\n".join(map(printable, message.split("\n"))), style=style)


class MessageHandler(logging.Handler):
    """Shows what the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "yellow" if record.levelno >= logging.WARNING else None)


@contextmanager
def progress_bar(enabled: bool = True) -> Iterator[Callable[[str, float, float], None]]:
    """Yield `show(description, done, total)`. A terminal gets a live bar; a log gets a line every half minute."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    live = messages.is_terminal
    with Progress(
        *columns,
        console=messages,
        transient=True,
        disable=not (live and enabled),
        redirect_stdout=False,
        speed_estimate_period=600,
    ) as bar:
        task, shown = bar.add_task("", total=None), time.monotonic()

        def show(description: str, done: float, total: float) -> None:
            nonlocal shown
            bar.update(task, description=printable(description), completed=done, total=total)
            if enabled and not live and time.monotonic() - shown > 30 and (left := bar.tasks[0].time_remaining):
                shown = time.monotonic()
                say(f"{description}: {done / total:.0%} done, about {left // 60:.0f} min {left % 60:.0f} s left")

        yield show
