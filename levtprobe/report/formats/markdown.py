"""Findings, tables and the report as Markdown."""

import re
from collections.abc import Iterable, Iterator

from tabulate import tabulate

from levtprobe.report.contents import BySection, Contents, Exhibit
from levtprobe.report.figures.charts import Chart
from levtprobe.report.findings.prose import Paragraph, Span
from levtprobe.report.findings.summary import Element
from levtprobe.report.tables.arranging import arrange_for_screen
from levtprobe.report.tables.table import Block, Cell, PrintedTable
from levtprobe.text.printable import printable

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&|$~#]", lambda match: _ENTITIES.get(match[0], "\\" + match[0]), printable(text))


def render_table(table: PrintedTable, numbered: bool = False) -> str:
    title = f"Table {table.number}: {table.title}" if numbered else table.title
    caption = " ".join(filter(None, (f"**{escape(title)}.**", escape(table.caption), escape(table.source))))
    blocks = arrange_for_screen(table)
    return "\n\n".join(filter(None, (caption, *map(_block, blocks), escape(table.legend(blocks))))) + "\n"


def _cell(cell: Cell) -> str:
    return f"{f'**{cell.value}**' if cell.best else cell.value}{cell.marks} {cell.tail}"


def _block(block: Block) -> str:
    headers = [block.corner, *(": ".join(filter(None, (column.group, column.label))) for column in block.columns)]
    rows = [
        [line and f"*{escape(line)}*", *[""] * len(block.columns)]
        if isinstance(line, str)
        else [escape(line.label), *map(_cell, line.cells)]
        for line in block.with_headings()
    ]
    return str(tabulate(rows, list(map(escape, headers)), "pipe", disable_numparse=True))


def _span(span: Span, linked: bool) -> str:
    # An interval's brackets can stay as they are, unless a parenthesis follows and would make them a link.
    text = re.sub(r"\\\[([-+0-9., ]+)\\\](?!\()", r"[\1]", escape(span.text))
    if span.style == "strong" and text.strip():
        return re.sub(r"\S(.*\S)?", lambda match: f"**{match[0]}**", text)
    if span.style == "code":
        return f"`{printable(span.text)}`"
    return f"[{text}](tables/{span.target}.md)" if span.style == "link" and linked else text


def render_findings(findings: BySection[Element], linked: bool = True) -> str:
    """Without `linked`, the text refers to no other file, and so has no figure."""
    lines = ["## Findings\n"]
    for title, elements in findings:
        lines += _subheading(title)
        for element, following in zip(elements, [*elements[1:], None], strict=True):
            if not isinstance(element, Paragraph):
                lines += _exhibits([element]) if linked or isinstance(element, PrintedTable) else ()
                continue
            text = "".join(_span(span, linked) for span in element.spans)
            continues_list = isinstance(following, Paragraph) and element.style == following.style == "item"
            lines.append(("- " if element.style == "item" else "") + text + ("" if continues_list else "\n"))
    return "\n".join(lines)


def _subheading(title: str) -> list[str]:
    return [f"### {escape(title)}\n"] if title else []


def _exhibits(exhibits: Iterable[Exhibit]) -> Iterator[str]:
    for own in exhibits:
        if isinstance(own, Chart):
            yield f"![{escape(own.title)}](figures/{own.name}.png)\n"
            yield f"**Figure {own.number}: {escape(own.title)}.** {escape(own.caption)}\n"
        else:
            yield render_table(own, numbered=True)


def render_report(contents: Contents) -> str:
    parts = [render_findings(contents.findings)]
    for chapter, sections in contents.get_chapters().items():
        parts.append(f"## {chapter}\n")
        for title, exhibits in sections:
            parts += [*_subheading(title), *_exhibits(exhibits)]
    if tables := contents.supplementary_tables:
        links = (f"- [Table {table.number}: {escape(table.title)}](tables/{table.name}.md)\n" for table in tables)
        parts += ["## Supplementary tables\n", "".join(links)]
    parts.append("## Provenance\n")
    for title, facts in contents.provenance:
        parts += [*_subheading(title), "".join(f"- **{escape(term)}:** {escape(text)}\n" for term, text in facts)]
    return "\n".join(parts)
