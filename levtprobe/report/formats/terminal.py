"""Tables and findings for the terminal. A table that is too wide is stacked or split; a number is never cut."""

import textwrap
from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from levtprobe.report.findings.prose import Paragraph
from levtprobe.report.findings.summary import write_findings
from levtprobe.report.names import describe_data
from levtprobe.report.outline import Section, tables_in
from levtprobe.report.tables.arranging import arrange
from levtprobe.report.tables.table import Block, Cell, PrintedTable
from levtprobe.text.printable import printable

COLUMNS = 6
PROSE_WIDTH = 100
UNBOUNDED = 10_000


def print_sections(sections: Iterable[Section], with_findings: bool) -> None:
    """A pipe has no width, so there each row stays on one line. The findings come last, where the reader is."""
    console = Console(markup=False, highlight=False, emoji=False)
    width = console.width if console.is_terminal else UNBOUNDED
    console.size = UNBOUNDED, console.height

    def prose(text: str, style: str = "", indent: str = "") -> None:
        most, following = min(width, PROSE_WIDTH), " " * len(indent)
        lines = textwrap.wrap(
            printable(text), most, initial_indent=indent, subsequent_indent=following, break_on_hyphens=False
        )
        for line in lines:
            console.print(Text(line, style))

    def print_table(table: PrintedTable) -> None:
        console.print()
        prose(f"Table {table.number}: {table.title}" if with_findings else table.title, "bold")
        prose(table.caption)
        prose(table.source)
        blocks, tall = _fit(table, width)
        for block in blocks:
            console.print()
            console.print(_draw(block, tall))
        console.print()
        prose(table.legend(blocks), "dim")

    with console.capture() as captured:
        for section in sections:
            prose(f"Data: {describe_data(section.data)}.")
            for table in tables_in([section]):
                print_table(table)
            if not with_findings:
                continue
            console.print()
            prose("Findings", "bold")
            for element in write_findings(section):
                if isinstance(element, PrintedTable):
                    print_table(element)
                elif isinstance(element, Paragraph):
                    if element.style != "item":
                        console.print()
                    prose(element.text, indent="- " if element.style == "item" else "")
    print("\n".join(line.rstrip() for line in captured.get().split("\n")), end="")


def _fit(table: PrintedTable, width: int) -> tuple[list[Block], bool]:
    """The blocks, and whether each interval goes under its value. It does if the table has fewer blocks that way."""

    def blocks(tall: bool) -> list[Block]:
        return arrange(table, lambda own: len(own.columns) <= COLUMNS and _width(own, tall) <= width, False)

    flat, tall = blocks(False), blocks(True)
    return (
        (flat, False) if len(flat) <= len(tall) and all(_width(own, False) <= width for own in flat) else (tall, True)
    )


def _cells(cells: list[Cell], tall: bool) -> list[Text]:
    """One column, with its values aligned."""
    size, marks = max(len(cell.value) for cell in cells), max(1, *(len(cell.marks) for cell in cells))
    return [
        Text.assemble(
            (cell.value.rjust(size), "bold" if cell.best else ""),
            cell.marks.ljust(marks),
            (("\n" if tall else " ") + cell.tail if cell.tail else "", "dim"),
        )
        for cell in cells
    ]


def _columns(block: Block, tall: bool) -> list[list[Text]]:
    """Each column from its header down, the labels first. Headers wrap to the width of their cells."""
    lines = list(block.with_headings())
    stub = [
        Text(_wrap(line, 24, tall), "bold") if isinstance(line, str) else Text(_wrap(line.label, 24, tall))
        for line in lines
    ]
    columns = [[Text(_wrap(block.corner, 24, tall)), *stub]]
    for place, column in enumerate(block.columns):
        cells = iter(_cells([row.cells[place] for row in block.lines], tall))
        header = "\n".join(_wrap(part, 12, tall) for part in (column.group, column.label) if part)
        columns.append([Text(header), *(Text() if isinstance(line, str) else next(cells) for line in lines)])
    return columns


def _wrap(text: str, width: int, tall: bool) -> str:
    return textwrap.fill(text, width) if tall else text


def _width(block: Block, tall: bool) -> int:
    widths = [max(cell_len(part) for text in own for part in text.plain.split("\n")) for own in _columns(block, tall)]
    return sum(widths) + 2 * (len(widths) - 1)


def _draw(block: Block, tall: bool) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    headers, *rows = zip(*_columns(block, tall), strict=True)
    for header in headers:
        drawn.add_column(header, no_wrap=True)
    for row in rows:
        drawn.add_row(*row)
    return drawn
