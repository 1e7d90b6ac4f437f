"""Text with a little structure, which every format can render."""

from typing import Literal, NamedTuple

from levtprobe.report.tables.table import PrintedTable


class Span(NamedTuple):
    text: str
    style: Literal["plain", "strong", "code", "link"] = "plain"
    target: str = ""  # For a link, the name of a table.


class Paragraph(NamedTuple):
    style: Literal["text", "item"]
    spans: tuple[Span, ...]

    @classmethod
    def of(cls, style: Literal["text", "item"], *parts: str | Span) -> "Paragraph":
        return cls(style, tuple(Span(part) if isinstance(part, str) else part for part in parts if part))

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


def marked_up(text: str, style: Literal["plain", "strong"] = "plain") -> list[Span]:
    """A probe's sentence, in which backquotes enclose code."""
    return [Span(part, "code" if place % 2 else style) for place, part in enumerate(text.split("`")) if part]


def cite_table(table: PrintedTable | None) -> list[str | Span]:
    return [" (", Span(f"Table {table.number}", "link", table.name), ")"] if table else []
