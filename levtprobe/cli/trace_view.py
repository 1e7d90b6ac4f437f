"""A trace on the terminal. The marks [-deleted-] and {+inserted+} carry the meaning where there is no colour."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console
from rich.table import Table
from rich.text import Text

from levtprobe.decode.edits import slots
from levtprobe.decode.trace import Round, Step
from levtprobe.decode.translator import Translation
from levtprobe.text.ids import PLACEHOLDER, Ids
from levtprobe.text.printable import printable
from levtprobe.text.side import Side

_DELETED, _PLACED, _FILLED = ("[-", "-]", "red"), ("", "", "yellow"), ("{+", "+}", "green")


def _marked(played: Round, step: Step) -> tuple[Ids, Sequence[bool], tuple[str, str, str]]:
    """The tokens that show a step, which of them it acted on, and how those are marked."""
    if step.stage in ("delete", "mask"):
        return step.before, played.deleted, _DELETED
    if step.stage in ("placeholder", "length"):
        return step.after, [token == PLACEHOLDER for token in step.after], _PLACED
    written = {place for place in slots(played.placed) if played.placed[place] != step.after[place]}
    return step.after, [place in written for place in range(len(step.after))], _FILLED


def print_trace(source: str, translation: Translation, side: Side) -> None:
    def row(tokens: Ids, flags: Sequence[bool], style: tuple[str, str, str]) -> Text:
        shown = side.readable_tokens(tokens)
        parts = []
        for marked, run in groupby(zip(shown, flags, strict=True), key=lambda pair: pair[1]):
            words = " ".join(token for token, _ in run)
            parts.append(Text(f"{style[0]}{words}{style[1]}", style[2]) if marked else Text(words))
        return Text(" ").join(parts)

    def step(tokens: Ids, flags: Sequence[bool], style: tuple[str, str, str]) -> Text:
        return row(tokens, flags, style) if any(flags) else Text("(nothing)", "dim")

    trace = translation.trace
    table = Table.grid("round", "stage", padding=(0, 2))
    table.add_column(overflow="fold")
    table.add_row("", "source", Text(printable(source), "bold"))
    if trace.start:
        table.add_row("", "start", row(trace.start, [False] * len(trace.start), _PLACED))
    for number, played in enumerate(trace.history, 1):
        steps = [own for own in played.steps.values() if own.stage != ("mask" if number == 1 else "length")]
        for own in steps:
            table.add_row(f"round {number}" if own is steps[0] else "", own.stage, step(*_marked(played, own)))
    table.add_row("", "output", Text(printable(translation.text), "bold"))
    if trace.last.changed and "length" not in trace.stages:  # With a fixed length, any round gives a whole output.
        table.add_row("", "", Text("It was still changing at the limit on rounds.", "dim"))
    if trace.cut:
        table.add_row("", "", Text("Insertion was cut at the model's last position.", "dim"))
    console = Console(highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 100_000
    with console.capture() as captured:
        console.print(table)
    print(*(line.rstrip() for line in captured.get().splitlines()), sep="\n")
