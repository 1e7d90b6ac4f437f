"""Tab-separated pairs, as corpora ship them (quotes are text) or as spreadsheets save them (quotes wrap a cell)."""

import csv
import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from levtprobe.corpus import header
from levtprobe.corpus.pairs import Langs, Pair, is_reversed
from levtprobe.errors import InputError, counted
from levtprobe.files.reading import iter_lines
from levtprobe.text.languages import pair_in

log = logging.getLogger(__name__)

Row = tuple[int, list[str]]  # Line number, cells.

_TITLE_LINES = 10


def declared_langs(path: Path, encoding: str) -> Langs | None:
    first = next((line for line in iter_lines(path, encoding) if "\t" in line.strip()), "")
    return pair_in(path.name) or header.declared_langs([cell.strip('" ') for cell in first.split("\t")])


def read(path: Path, langs: Langs, encoding: str, columns: tuple[int, int] | None = None) -> Iterator[Pair]:
    rows = (
        (number, cells) for number, cells in split_rows(lambda: iter_lines(path, encoding)) if "".join(cells).strip()
    )
    number, first = _first_row(rows, path)
    by_language, by_role = header.columns_by_language(first, langs, path), header.columns_by_role(first)
    has_header = bool(by_language or by_role)
    if not columns and not by_language:
        header.check_languages(first, langs, path)
    if columns and max(columns) > len(first):
        raise InputError(f"{path}, line {number}: there is no column {max(columns)}. Check --columns.")
    if columns:
        source, target = columns[0] - 1, columns[1] - 1
    elif by_language:
        source, target = by_language
    else:
        source, target = by_role or _text_columns(first, path, langs)
        if (named := pair_in(path.name)) and is_reversed(named, langs, path):
            source, target = target, source
    if not has_header:
        yield first[source], first[target]
    width = _width(first)
    for number, cells in rows:
        if len(cells) <= max(source, target) or (_width(cells) > width and not columns):
            raise InputError(
                f"{path}, line {number}: {counted(len(cells), 'column')}, and the first row has {width}. "
                "Look for a missing or stray tab, or choose two columns with --columns."
            )
        if not has_header or cells != first:  # Joined files repeat their header.
            yield cells[source], cells[target]


def split_rows(open_lines: Callable[[], Iterator[str]]) -> Iterator[Row]:
    """Split lines at tabs. `open_lines` is called twice, because a first pass detects the quoting."""
    if _is_quoted(open_lines()):
        reader = csv.reader((f"{line}\n" for line in open_lines()), csv.excel_tab, strict=True)
        return ((reader.line_num, cells) for cells in reader)
    return enumerate((line.split("\t") for line in open_lines()), 1)


def _is_quoted(file_lines: Iterator[str]) -> bool:
    """Whether the file's quotes are a spreadsheet's: around the cells that need them, or around all text."""
    consumed: list[str] = []
    needless = bare = False

    def lines() -> Iterator[str]:
        for line in file_lines:
            consumed.append(f"{line}\n")
            yield consumed[-1]

    try:
        for cells in csv.reader(lines(), csv.excel_tab, strict=True):
            record = "\t" + "".join(consumed).removesuffix("\n") + "\t"
            for cell in cells:
                wrapped = '\t"' + cell.replace('"', '""') + '"\t' in record
                needless |= wrapped and re.fullmatch('[^",;\t\n]+', cell) is not None
                bare |= not wrapped and any(map(str.isalpha, cell))
                # A cell with both a tab and a line break is a quotation that runs over several pairs.
                if ('"' in cell and not wrapped) or ("\n" in cell and "\t" in cell) or (needless and bare):
                    return False
            consumed.clear()
    except csv.Error:
        return False
    return True


def _width(cells: list[str]) -> int:
    return max(index for index, cell in enumerate(cells, 1) if cell.strip())


def _first_row(rows: Iterator[Row], path: Path) -> Row:
    """The first row with two filled cells. A few title lines may come before it."""
    for skipped, (number, cells) in zip(range(_TITLE_LINES), rows, strict=False):
        if sum(bool(cell.strip()) for cell in cells) > 1:
            if skipped:
                log.warning(f"{path}: the pairs start on line {number}. The lines above it are left out.")
            return number, cells
    raise InputError(
        f"{path} does not start with two tab-separated columns. Save it with tabs between the languages, or, "
        "if it is one side of a corpus, give the other with --ref."
    )


def _text_columns(cells: list[str], path: Path, langs: Langs) -> tuple[int, int]:
    """The only two columns of text. Numbers (ids, scores) and Tatoeba's licence notes are not text."""
    text = [i for i, cell in enumerate(cells) if cell.strip()]
    if len(text) > 2:
        text = [i for i in text if not re.fullmatch(r"[-+\d. ]+|CC-BY .*", cells[i])]
    if len(text) != 2:
        raise InputError(
            f"{path} has {len(cells)} columns, and no header that names {' and '.join(langs)}. "
            "Say which hold the source and the target, as in --columns 1,2."
        )
    return text[0], text[1]
