"""Results on standard output."""

import csv
import json
import sys
from collections.abc import Sequence
from dataclasses import fields

from levtprobe.report.formats.terminal import print_sections
from levtprobe.report.outline import outline
from levtprobe.results.records import Record, all_records
from levtprobe.results.result import Result
from levtprobe.text.printable import printable


def print_results(
    results: Sequence[Result], form: str, baseline: str | None = None, with_findings: bool = False
) -> None:
    """`form` is table, json or csv. The last two hold every record, with shares as fractions."""
    rows = map(vars, all_records(results, baseline))
    if form == "table":
        print_sections(outline(results, baseline), with_findings)
    elif form == "json":
        sys.stdout.write("[")
        sys.stdout.writelines(
            (",\n" if n else "\n") + json.dumps(row, ensure_ascii=False) for n, row in enumerate(rows)
        )
        sys.stdout.write("\n]\n")
    else:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(field.name for field in fields(Record))
        writer.writerows(
            [_as_text(value) if isinstance(value, str) else value for value in row.values()] for row in rows
        )


def _as_text(text: str) -> str:
    """A spreadsheet reads a cell that starts with one of these as a formula, unless an apostrophe comes first."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text
