"""Arranging a table's panels in blocks that fit a width and have few empty cells."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched, combinations

from levtprobe.report.tables.table import ABSENT, Block, Cell, Header, Line, PrintedTable

Fits = Callable[[Block], bool]

FULL_ENOUGH = 0.7  # The share of a block's cells that must have a value.
HEADER_LINES = 4  # What a block's header and rules cost. A row of groups above it costs one more.
MOST_TRANSPOSED = 40  # With more values for each system, the systems stay in the columns.


def arrange_for_screen(table: PrintedTable) -> list[Block]:
    """Return the blocks for Markdown and HTML. So many columns fit a sheet of A4. The findings have no intervals."""
    max_columns = 12 if table.part == "findings" else 8
    return arrange(table, lambda block: len(block.columns) <= max_columns)


def height(blocks: Iterable[Block]) -> int:
    return sum(HEADER_LINES + (len(own.groups()) > 1) + len(list(own.with_headings())) for own in blocks)


def arrange(table: PrintedTable, fits: Fits, may_transpose: bool = True) -> list[Block]:
    """The shortest arrangement. The systems become rows only if they do not fit side by side."""
    if table.part == "findings":
        return [piece for panel in table.panels for piece in _cut(panel, fits)]
    parts = [part for panel in table.panels for part in _full_parts(panel)]
    is_alone = len({column.label for panel in table.panels for column in panel.columns} - {""}) == 1
    stacked = [block for part in parts for block in _stacked(part)]
    beside = [block for part in parts for block in _side_by_side(part, fits, is_alone) or _stacked(part)]
    choices = [beside, stacked]
    if may_transpose and not all(map(fits, stacked)) and all(len(b.lines) <= MOST_TRANSPOSED for b in stacked):
        choices.append([block for part in parts for block in _transposed(part)])
    return min(([piece for block in _joined(own) for piece in _cut(block, fits)] for own in choices), key=height)


def _is_full(block: Block) -> bool:
    return sum(cell.value != ABSENT for cell in block.cells) >= FULL_ENOUGH * len(block.cells)


def _full_parts(panel: Block) -> Iterator[Block]:
    """Systems that have few values in common, such as decoders with other stages, get blocks of their own."""
    values: dict[str, set[tuple[str, int]]] = {}
    for place, column in enumerate(panel.columns):
        own = {(column.group, n) for n, line in enumerate(panel.lines) if line.cells[place].value != ABSENT}
        values.setdefault(column.label, set()).update(own)
    alike: dict[frozenset[tuple[str, int]], list[str]] = {}
    for system in filter(None, values):
        alike.setdefault(frozenset(values[system]), []).append(system)

    def fullness(systems: Sequence[str]) -> float:
        own = [values[system] for system in systems]
        return sum(map(len, own)) / len(own) / len(set.union(*own))

    clusters = list(alike.values()) or [[]]
    while len(clusters) > 1:
        first, second = max(combinations(clusters, 2), key=lambda pair: fullness(pair[0] + pair[1]))
        if fullness(first + second) < FULL_ENOUGH:
            break
        first += second
        clusters.remove(second)
    clusters[0].append("")  # The columns that all systems share.
    for systems in clusters:
        yield panel.select([place for place, column in enumerate(panel.columns) if column.label in systems])


def _side_by_side(part: Block, fits: Fits, is_alone: bool) -> list[Block]:
    """As many metrics in each block as fit. Nothing, if even one metric is too wide."""

    def block(places: Sequence[int]) -> Block:
        chosen = part.select(places)
        if is_alone and all(column.group for column in chosen.columns):
            system = max(column.label for column in part.columns)
            return Block(system, tuple(Header("", column.group) for column in chosen.columns), chosen.lines)
        return _titled(chosen)

    packed: list[list[int]] = []
    for _, places in part.groups():
        if packed and fits(wider := block(packed[-1] + places)) and _is_full(wider):
            packed[-1] += places
        else:
            packed.append(places)
    blocks = list(map(block, packed))
    return blocks if all(map(fits, blocks)) else []


def _titled(block: Block) -> Block:
    """If all columns are in one group, its name moves to the corner."""
    if len(block.groups()) > 1 or not block.columns[0].label or block.corner:
        return block
    return Block(block.columns[0].group, tuple(Header("", column.label) for column in block.columns), block.lines)


def _under(group: str, heading: str) -> str:
    return f"{group}, {heading[0].lower()}{heading[1:]}" if group and heading else group or heading


def _by_system(part: Block) -> tuple[list[str], list[tuple[str, Line]], list[Block]]:
    """The systems, each group's lines with a cell for each system, and a block of any columns that they share."""
    systems = list(dict.fromkeys(column.label for column in part.columns if column.label))
    shared = part.select([place for place, column in enumerate(part.columns) if not column.label])
    lines = []
    for group, places in part.groups():
        own = part.select([place for place in places if part.columns[place].label])
        for line in own.lines:
            cells = dict(zip((column.label for column in own.columns), line.cells, strict=True))
            lines.append((group, replace(line, cells=tuple(cells.get(system, Cell()) for system in systems))))
    return systems, lines, [shared] if shared.columns else []


def _stacked(part: Block) -> list[Block]:
    """One metric under another, with a column for each system."""
    systems, lines, shared = _by_system(part)
    headed = tuple(replace(line, heading=_under(group, line.heading)) for group, line in lines)
    return [Block("", tuple(Header("", system) for system in systems), headed), *shared] if systems else shared


def _transposed(part: Block) -> list[Block]:
    """A row for each system. The first part of a label such as "Round 1, fill" spans its neighbours."""
    systems, lines, shared = _by_system(part)
    corner = lines[0][0] if len({group for group, _ in lines}) == 1 else ""
    columns = []
    for group, line in lines:
        heading, _, label = (line.heading, "", line.label) if line.heading else line.label.rpartition(", ")
        columns.append(Header(heading if corner else _under(group, heading), label))
    rows = (Line("", system, tuple(line.cells[n] for _, line in lines)) for n, system in enumerate(systems))
    return [Block(corner, tuple(columns), tuple(rows)), *shared] if systems else shared


def _joined(blocks: Iterable[Block]) -> list[Block]:
    """Blocks with the same columns share one header."""
    joined: dict[object, Block] = {}
    for block in blocks:
        earlier = joined.get(key := (block.corner, block.columns))
        joined[key] = replace(block, lines=earlier.lines + block.lines) if earlier else block
    return list(joined.values())


def _cut(block: Block, fits: Fits) -> list[Block]:
    """The fewest pieces of about equal width that fit. A group of columns stays whole if it can."""
    for units in ([places for _, places in block.groups()], [[place] for place in range(len(block.columns))]):
        for size in sorted({math.ceil(len(units) / count) for count in range(1, len(units) + 1)}, reverse=True):
            pieces = [block.select([place for unit in run for place in unit]) for run in batched(units, size)]
            if all(map(fits, pieces)):
                return pieces
    return pieces
