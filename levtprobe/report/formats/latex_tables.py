"""A table as LaTeX floats that fit a page or a column. They need booktabs and graphicx."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from levtprobe.report.formats.latex_escape import escape, spell_out
from levtprobe.report.options import ReportOptions
from levtprobe.report.tables.arranging import arrange, height
from levtprobe.report.tables.table import (
    ABSENT,
    INCONCLUSIVE_MARK,
    PLUS_MINUS,
    ROW_MARK,
    SYSTEM_MARK,
    Block,
    Cell,
    Line,
    PrintedTable,
)

# \levttabular stretches a block to a share of the line's width, and scales it down if it is wider than the line.
MACROS = r"""\providecommand{\levtci}[2]{{\scriptsize\,[#1,\,#2]}}
\providecommand{\levtsig}{$^\dagger$}
\providecommand{\levtown}{$^\ddagger$}
\providecommand{\levtbest}[1]{{\fontseries{b}\selectfont#1}}
\providecommand{\levttabular}[3]{\sbox0{\begin{tabular}{#2}#3\end{tabular}}%
  \ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\ifdim\wd0>#1\linewidth\usebox0\else
  \begin{tabular*}{#1\linewidth}{#2}#3\end{tabular*}\fi\fi\par\smallskip}
"""
_MARKS = {SYSTEM_MARK: r"\levtsig", ROW_MARK: r"\levtown", INCONCLUSIVE_MARK: INCONCLUSIVE_MARK}
PAGE_ROWS = 58
# Widths in points, with 9-point type: a letter, a digit, a character of an interval, a mark, and two columns' gap.
LETTER, DIGIT, SMALL, MARK, GAP = 3.9, 4.2, 3.0, 3.6, 7


@dataclass(frozen=True)
class Frame:
    """The room that a table has."""

    environment: str
    points: float  # Its width, as in ACL's style.
    label: int  # The characters in one line of a row's label.
    least_share: float  # A narrower table is stretched to this share of the width.

    @property
    def prose(self) -> float:
        """The characters in one line of a caption."""
        return self.points / LETTER

    def fits(self, block: Block) -> bool:
        return _width(block, self) <= self.points


FRAMES = {"page": Frame("table*", 455, 30, 0.5), "column": Frame("table", 219, 26, 1)}
_FINDINGS_FRAME = Frame("table*", 640, 52, 0.5)  # It keeps ten systems in one block, which is scaled to the line.


def as_file(floats: str) -> str:
    r"""A table to \input."""
    return "% Needs \\usepackage{booktabs,graphicx}.\n" + MACROS + floats


def caption(title: str, text: str) -> str:
    return f"\\caption[{{{escape(title)}}}]{{\\textbf{{{escape(title)}.}} {escape(text)}}}"


def render_floats(table: PrintedTable, options: ReportOptions) -> str:
    """One float for each page that the table takes. Notes too long for a page follow as a paragraph."""
    frame = FRAMES[options.width]
    if table.part == "findings" and options.width == "page":
        frame = _FINDINGS_FRAME
    if options.intervals == "auto" and table.part == "main":
        table = _with_intervals_that_fit(table, frame)
    arranged = arrange(table, frame.fits)
    legend, text = table.legend(arranged), " ".join(filter(None, (table.caption, table.source)))
    inside = len(spell_out(legend)) < 18 * frame.prose
    prose = len(spell_out(table.title + text + (legend if inside else "")))
    notes = f"{{\\scriptsize\\raggedright {escape(legend)}\\par}}"
    notes_inside, notes_after = ([notes], []) if inside else ([], [notes])
    lines, room = [], max(12, PAGE_ROWS - round(prose / frame.prose))
    for page, blocks in enumerate(_pages(arranged, room, frame)):
        if page:
            title = r"\addtocounter{table}{-1}" + caption(f"{table.title} (continued)", table.source)
        else:
            title = caption(table.title, text) + f"\\label{{tab:{table.name}}}"
        placement = "[tp]" if frame.environment == "table*" else "[tbp]"
        lines += [f"\\begin{{{frame.environment}}}{placement}", r"\centering\footnotesize", title]
        lines.append(f"\\setlength{{\\tabcolsep}}{{{GAP / 2:g}pt}}\\renewcommand{{\\arraystretch}}{{1.05}}")
        share = min(1.0, max(frame.least_share, *(_width(block, frame) / frame.points for block in blocks)))
        lines += (line for block in blocks for line in _tabular(block, frame, share, block is blocks[0]))
        lines += [*notes_inside, f"\\end{{{frame.environment}}}"]
    return "\n".join([*lines, *notes_after, ""])


def _with_intervals_that_fit(table: PrintedTable, frame: Frame) -> PrintedTable:
    """All intervals, or the first metric's, if they split no block and do not make the table much longer."""
    bare, first = table.with_intervals_for(()), next((cell.column for cell in table.cells if cell.column), None)
    shortest = arrange(bare, frame.fits)
    for choice in (table, table.with_intervals_for([first])):
        blocks = arrange(choice, frame.fits)
        if len(blocks) <= len(shortest) and height(blocks) <= max(1.2 * height(shortest), 17):
            return choice
    return bare


def _column_widths(block: Block) -> list[float]:
    """What each column's cells need, or else the longest word of its header."""
    widths = []
    for place, column in enumerate(block.columns):
        cells = [line.cells[place] for line in block.lines]
        value = max(DIGIT * len(cell.value) for cell in cells)
        tail = max(MARK * len(cell.marks) + SMALL * len(cell.tail) for cell in cells) - MARK / 2
        words = _wrap(column.label or column.group, 1, 3)
        widths.append(max(value + max(tail, 0), LETTER * max(map(len, words), default=0)))
    return widths


def _width(block: Block, frame: Frame) -> float:
    labels = (block.corner, *(line.label for line in block.lines))
    stub = LETTER * max(len(part) for label in labels for part in _wrap(label, frame.label) or [""])
    indent = 9 if any(line.heading for line in block.lines) else 0
    return indent + stub + sum(width + GAP for width in _column_widths(block))


def _pages(blocks: Sequence[Block], room: int, frame: Frame) -> list[list[Block]]:
    """Break between runs of rows where that is possible, and within one only if it fills a page."""
    pages: list[list[Block]] = [[]]
    for block in blocks:
        runs: list[list[Line]] = []
        for row in block.lines:
            continues = runs and runs[-1][0].heading == row.heading
            if not continues or _rows([replace(block, lines=(*runs[-1], row))], frame) > room:
                runs.append([])
            runs[-1].append(row)
        whole = [tuple(run) for run in runs] if _rows([block], frame) > room else [block.lines]
        for place, rows in enumerate(whole):
            page, piece = pages[-1], replace(block, lines=rows)
            grown = [*page[:-1], replace(block, lines=page[-1].lines + rows)] if place else [*page, piece]
            if page and _rows(grown, frame) > room:
                pages.append([piece])
            else:
                pages[-1] = grown
    return pages


def _rows(blocks: Sequence[Block], frame: Frame) -> float:
    """The height of these blocks, in rows."""
    rows = 0.0
    for block in blocks:
        rows += 2.5 + max(len(_wrap(column.label, 1, 3)) for column in block.columns)
        rows += sum(
            1.3 if isinstance(own, str) else len(_wrap(own.label, frame.label)) for own in block.with_headings()
        )
    return rows


def _wrap(text: str, width: int, most: int = 6) -> list[str]:
    """Lines of about this width, and about `most` of them at most. Only a very long word is broken."""
    text = spell_out(text)
    width = max(width, math.ceil(len(text) / most))
    pieces = (piece for word in text.split() for piece in textwrap.wrap(word, max(width, 16)))
    return textwrap.wrap(" ".join(pieces), width, break_long_words=False, break_on_hyphens=False)


def _stack(lines: Sequence[str], placing: str, align: str) -> str:
    if len(lines) < 2:
        return "".join(map(escape, lines))
    return f"\\begin{{tabular}}[{placing}]{{@{{}}{align}@{{}}}}" + r"\\".join(map(escape, lines)) + r"\end{tabular}"


def _number(text: str) -> str:
    return "--" if text == ABSENT else text.replace("-", "$-$").replace(f" {PLUS_MINUS} ", r"$\pm$")


def _column(cells: Sequence[Cell]) -> tuple[str, list[str]]:
    """A column's specification and its cells. Differences and intervals get a second column, beside the values."""
    has_tails, size = any(cell.tail for cell in cells), max(len(cell.value) for cell in cells if cell.value != ABSENT)
    texts = []
    for cell in cells:
        value = f"\\levtbest{{{_number(cell.value)}}}" if cell.best else _number(cell.value)
        marks = "".join(map(_MARKS.__getitem__, cell.marks))
        tail = "\\levtci{{{}}}{{{}}}".format(*map(_number, cell.interval)) if cell.interval else ""
        if cell.difference:
            tail = f"{{\\scriptsize\\,({_number(cell.difference)}{tail})}}"
        padding = "0" * (size - len(cell.value)) if cell.value != ABSENT else ""
        alone = (padding and f"\\hphantom{{{padding}}}") + value + (marks and f"\\rlap{{{marks}}}")
        texts.append(f"{value} & {marks}{tail}" if has_tails else alone)
    room = r"\hspace{7pt}" if any(len(cell.marks) > 1 for cell in cells) else r"\hspace{4pt}"
    return (r"r@{\extracolsep{0pt}}l" if has_tails else "c") + f"@{{\\extracolsep{{\\fill}}{room}}}", texts


def _header(block: Block, frame: Frame, starts: Sequence[int]) -> Iterator[str]:
    """`starts` holds each column's first column in LaTeX, and then the end. Headers share the room that is free."""
    free = max(0.0, frame.points - _width(block, frame)) / len(block.columns)
    widths = [width + free for width in _column_widths(block)]

    def span(places: Sequence[int], text: str) -> str:
        lines = _wrap(text, int((sum(widths[place] + GAP for place in places) - GAP) / LETTER), 3)
        return f"\\multicolumn{{{starts[places[-1] + 1] - starts[places[0]]}}}{{c}}{{{_stack(lines, 'b', 'c')}}}"

    if any(column.group and column.label for column in block.columns):
        named = [(group if block.columns[places[0]].label else "", places) for group, places in block.groups()]
        yield " & " + " & ".join(span(places, group) for group, places in named) + r" \\"
        yield "".join(f"\\cmidrule(lr){{{starts[own[0]]}-{starts[own[-1] + 1] - 1}}}" for group, own in named if group)
    names = (span([place], column.label or column.group) for place, column in enumerate(block.columns))
    yield " & ".join([_stack(_wrap(block.corner, frame.label), "b", "l"), *names]) + r" \\"


def _tabular(block: Block, frame: Frame, share: float, is_first: bool) -> Iterator[str]:
    by_column = list(zip(*(line.cells for line in block.lines), strict=True))
    specifications, columns = zip(*map(_column, by_column), strict=True)
    starts = list(accumulate((1 + any(cell.tail for cell in own) for own in by_column), initial=2))
    yield f"\\levttabular{{{share:.2f}}}{{@{{\\extracolsep{{\\fill}}}}l{''.join(specifications)}}}{{%"
    yield from (r"\toprule" if is_first else "%", *_header(block, frame, starts), r"\midrule")
    rows = zip(*columns, strict=True)
    for number, line in enumerate(block.with_headings()):
        if isinstance(line, str):
            if number:
                yield r"\addlinespace[3pt]"
            if line:
                heading = _stack(_wrap(line, int(frame.prose) - 6), "b", "l")
                yield f"\\multicolumn{{{starts[-1] - 1}}}{{@{{}}l@{{}}}}{{\\itshape {heading}}} \\\\"
        else:
            label = (r"\quad " if line.heading else "") + _stack(_wrap(line.label, frame.label), "t", "l")
            yield " & ".join([label, *next(rows)]) + r" \\"
    yield r"\bottomrule}"
