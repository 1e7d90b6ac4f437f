"""Parsing JSON, JSONL and delimited text into columns, with one record for each sentence."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from levtprobe.corpus.tsv import split_rows
from levtprobe.errors import InputError

Columns = dict[str, list[str | None]]  # By field name. None stands for a record without a value there.

_WHITESPACE = re.compile(r"\s*")


def parse_json(lines: Sequence[str], name: str, sentence_count: int) -> Columns:
    """Parse a sequence of JSON values, one array, or one object that holds arrays of `sentence_count` items."""
    text, decoder, records = "\n".join(lines).strip(), json.JSONDecoder(), []
    position = 0
    try:
        while position < len(text):
            record, end = decoder.raw_decode(text, position)
            records.append(record)
            position = _WHITESPACE.match(text, end).end()  # type: ignore[union-attr]
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{name} is not valid JSON or JSONL: {error}. Repair it, or rename it if it is plain text."
        ) from None
    if len(records) == 1 and sentence_count > 1:
        records = _unpack_document(records[0], name, sentence_count)
    columns: Columns = defaultdict(lambda: [None] * len(records))
    for index, record in enumerate(records):
        for path, value in _flatten(record, ()):
            columns[".".join(path) or "1"][index] = value
    return dict(columns)


def _unpack_document(document: Any, name: str, sentence_count: int) -> list[Any]:
    if isinstance(document, list):
        return document
    items = document.items() if isinstance(document, dict) else ()
    arrays = {key: value for key, value in items if isinstance(value, list) and len(value) == sentence_count}
    if not arrays:
        raise InputError(
            f"{name} is one JSON value with no array of {sentence_count:,} items. "
            "Give an array, or JSONL, with one record for each sentence."
        )
    return [dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)]


def _flatten(value: Any, path: tuple[str, ...], array_depth: int = 0) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the path and text of each string and integer. Nested arrays, such as a trace's tokens, are skipped."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(item, (*path, key), array_depth)
    elif isinstance(value, list) and not array_depth:
        for index, item in enumerate(value):
            yield from _flatten(item, (*path, str(index)), array_depth + 1)
    elif type(value) in (str, int):
        yield path, str(value)


def parse_table(lines: Sequence[str], name: str, sentence_count: int, delimiter: str) -> Columns:
    """Parse rows into columns named 1, 2 and so on, or by a header row. Of an n-best list, keep each id's first row."""
    if delimiter == "|||":
        rows = [[cell.strip() for cell in line.split(delimiter)] for line in lines]
    elif delimiter == "\t":
        rows = [cells for _, cells in split_rows(lambda: iter(lines))]
    else:
        try:
            rows = list(csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, strict=True))
        except csv.Error as error:
            raise InputError(f"{name} is not valid CSV: {error}. Rename it if it is plain text.") from None
    while len(rows) > sentence_count and not "".join(rows[-1]).strip():
        rows.pop()
    width = max(map(len, rows), default=0)
    # Only a tool that strips trailing whitespace makes a row shorter, and then only by the last cell.
    if sum(len(row) < width for row in rows) * 2 >= len(rows) or (delimiter in ",;" and {*map(len, rows)} - {0, width}):
        row_number = next((number for number, row in enumerate(rows, 1) if len(row) == width), 1)
        raise InputError(
            f"{name}, row {row_number}: {width} columns, and other rows have fewer. "
            f"Quote or remove each {delimiter!r} within a translation, or rename the file if it is plain text."
        )
    rows = [row + [""] * (width - len(row)) for row in rows]
    field_names = [str(number) for number in range(1, width + 1)]
    if len(rows) > sentence_count and all(row[0].isdecimal() for row in rows):
        rows = [next(n_best) for _, n_best in groupby(rows, key=lambda row: row[0])]
    elif len(rows) == sentence_count + 1 and _is_header(rows[0]):
        header = [cell.strip() or number for cell, number in zip(rows.pop(0), field_names, strict=True)]
        field_names = header if len(set(header)) == width else field_names
    return {field_name: [row[index] for row in rows] for index, field_name in enumerate(field_names)}


def _is_header(cells: Sequence[str]) -> bool:
    """Return whether every cell is blank or a short name. An extra row of data is a wrong line count instead."""
    return all(re.fullmatch(r"(?!\d)[\w#()/-]*([ .][\w()/-]+){0,2}", cell.strip()) for cell in cells)
