"""A table with its numbers, ready to print. The terminal, Markdown, LaTeX and HTML all render its blocks."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from levtprobe.results.layout import Column

# The marks of a significant difference from the baseline system, and from the same system's baseline row.
SYSTEM_MARK, ROW_MARK = "†", "‡"
INCONCLUSIVE_MARK = "?"  # In the findings.
# The part of the report that holds a table or a figure. Supplementary ones are not in report.md or report.tex.
Part = Literal["findings", "main", "appendix", "supplementary"]
ABSENT, UNDEFINED, PLUS_MINUS = "–", "n/a", "±"


@dataclass(frozen=True)
class Cell:
    value: str = ABSENT
    interval: tuple[str, str] | None = None  # The difference's, if the cell has one.
    marks: str = ""
    difference: str = ""
    best: bool = False
    reach: float = 0.0  # How far the interval extends to one side.
    column: Column | None = None

    @property
    def tail(self) -> str:
        """What follows the value and its marks."""
        bounds = "[{}, {}]".format(*self.interval) if self.interval else ""
        return f"({' '.join(filter(None, (self.difference, bounds)))})" if self.difference else bounds


@dataclass(frozen=True)
class Header:
    group: str  # It spans neighbouring columns. Blank if the rows say what is measured.
    label: str  # Usually a system. Blank for a property of the data on which all systems agree.


@dataclass(frozen=True)
class Line:
    heading: str  # Shared by a run of rows.
    label: str
    cells: tuple[Cell, ...]


@dataclass(frozen=True)
class Block:
    """A rectangle of cells under one header."""

    corner: str
    columns: tuple[Header, ...]
    lines: tuple[Line, ...]

    def select(self, places: Sequence[int]) -> "Block":
        """These columns, less the rows and columns that have nothing in them."""
        places = [place for place in places if any(line.cells[place].value != ABSENT for line in self.lines)]
        lines = (replace(line, cells=tuple(line.cells[place] for place in places)) for line in self.lines)
        kept = tuple(line for line in lines if any(cell.value != ABSENT for cell in line.cells))
        return Block(self.corner, tuple(self.columns[place] for place in places), kept)

    def groups(self) -> list[tuple[str, list[int]]]:
        """Each run of columns with one group."""
        runs = groupby(range(len(self.columns)), lambda place: self.columns[place].group)
        return [(group, list(places)) for group, places in runs]

    @property
    def cells(self) -> list[Cell]:
        return [cell for line in self.lines for cell in line.cells]

    def with_cells(self, change: Callable[[Cell], Cell]) -> "Block":
        return replace(self, lines=tuple(replace(line, cells=tuple(map(change, line.cells))) for line in self.lines))

    def with_headings(self) -> Iterator[str | Line]:
        """The lines, with each heading before the first line under it."""
        heading = ""
        for line in self.lines:
            if line.heading != heading:
                heading = line.heading
                yield heading
            yield line


@dataclass(frozen=True)
class PrintedTable:
    name: str  # Safe as a file name and as a LaTeX label.
    title: str
    caption: str
    source: str  # The size of the data, and any options that are not the defaults.
    notes: tuple[str, ...]
    panels: tuple[Block, ...]  # Of any width, with the systems in the columns.
    part: Part = "main"
    number: str = ""
    reaches: str = ""  # How far the intervals that were left out extend.

    @property
    def cells(self) -> list[Cell]:
        return [cell for panel in self.panels for cell in panel.cells]

    def legend(self, blocks: Sequence[Block] = ()) -> str:
        """The notes under the table, when it is printed as these blocks."""
        has_gaps = any(cell.value == ABSENT for block in blocks for cell in block.cells)
        if any(cell.interval for cell in self.cells):
            intervals = "Brackets hold 95% intervals." + (self.reaches and f" The others are within {self.reaches}.")
        else:
            intervals = self.reaches and f"The 95% intervals are within {self.reaches}."
        return " ".join(filter(None, (intervals, f"{ABSENT} does not apply." if has_gaps else "", *self.notes)))

    def with_intervals_for(self, columns: Sequence[Column | None]) -> "PrintedTable":
        """The table without its other intervals. A note says how far they reach."""
        widest: dict[Column, float] = {}
        for cell in self.cells:
            if cell.interval and cell.column and cell.column not in columns:
                units = cell.column.scale * 10**cell.column.digits  # A bound is rounded up.
                widest[cell.column] = max(widest.get(cell.column, 0), math.ceil(round(cell.reach * units, 6)) / units)
        is_mixed = len({cell.column for cell in self.cells if cell.column}) > 1
        bounds = ", ".join(
            f"{PLUS_MINUS}{column.show(reach)}" + (f" for {column.label}" if is_mixed else "")
            for column, reach in widest.items()
        )
        panels = (
            panel.with_cells(lambda cell: cell if cell.column in columns else replace(cell, interval=None))
            for panel in self.panels
        )
        return replace(self, panels=tuple(panels), reaches=bounds)
