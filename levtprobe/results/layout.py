"""How a probe describes its tables, figures and claims. This is stored with each result, so `report` needs no probe.

A row or a column that the results lack is left out, so a description may list more than was measured.
"""

from dataclasses import dataclass
from typing import Any, Literal

Key = tuple[str, str]  # A condition and a metric.


@dataclass(frozen=True)
class Column:
    """How a metric is shown."""

    metric: str
    label: str
    digits: int = 1
    scale: int = 1
    of_data: bool = False  # It does not depend on the model, so it is shown once if all systems agree.
    best: Literal["highest", "lowest", "nearest-0", "nearest-1"] | None = None  # Which value is printed in bold.
    explanation: str = ""  # A sentence for the caption of a table that has this column.

    @classmethod
    def percent(cls, metric: str, label: str, digits: int = 1, of_data: bool = False, **more: Any) -> "Column":
        return cls(metric, f"{label} (%)", digits, 100, of_data, **more)

    def show(self, value: float, signed: bool = False) -> str:
        text = f"{value * self.scale:{'+' if signed else ''}.{self.digits}f}"
        return text.lstrip("+-") if float(text) == 0 and not (signed and value) else text

    def merit(self, value: float) -> float:
        """A number that is higher for a better value. Values that are printed alike have the same merit."""
        shown = float(self.show(value))
        if self.best in ("nearest-0", "nearest-1"):
            return -round(abs(shown - self.scale * (self.best == "nearest-1")), self.digits)
        return -shown if self.best == "lowest" else shown


@dataclass(frozen=True)
class Row:
    """How a condition is shown."""

    condition: str
    label: str = ""
    heading: str = ""  # Neighbouring rows with the same heading are grouped under it.
    counted: bool = False  # The label also gives the number of sentences.
    x: float | None = None  # Its place on a figure's horizontal axis. Without one, the rows are spaced evenly.
    against: str = ""  # Another condition of the same system, which this one is tested against.
    of_data: bool = False  # It does not depend on the model, so it moves to the caption if all systems agree.
    explanation: str = ""  # A sentence for the caption of a table that has this row.
    oracle: bool = False  # It uses the reference, so it does not compete with the other rows for the bold value.

    def __post_init__(self) -> None:
        for name in ("condition", "against"):  # A probe may give a condition's own key.
            object.__setattr__(self, name, str(getattr(self, name)))


@dataclass(frozen=True)
class Table:
    """Tables with the same `name` are printed as one, each below the one before.

    The arrangements are:
    - `grid`: one line for each row, with the columns side by side.
    - `list`: one line for each column of each row. It suits a single condition.
    - `stacked`: the rows are repeated under each column's label. It suits rows that have different metrics.
    - `domains`: one line for each domain. `domains-and-all` adds a line for the whole set.
    """

    rows: list[Row]
    columns: list[Column]
    arrangement: Literal["grid", "list", "stacked", "domains", "domains-and-all"] = "grid"
    name: str = ""  # It is added to the probe's name to make the file's name.
    subtitle: str = ""
    requires: str = ""  # Systems that lack this condition are left out.
    appendix: bool = False
    # With "rows", the bold value and the differences compare each system's rows with each other.
    compares: Literal["systems", "rows"] = "systems"
    baseline_name: str = ""  # What its rows are tested against, in words. By default, the labels of those rows.
    supplementary: bool = False  # It has its files and is on the HTML page, but is not in report.md or report.tex.


@dataclass(frozen=True)
class Plot:
    """One metric along some conditions, with a curve or a set of bars for each system."""

    rows: list[Row]
    column: Column
    x_label: str = ""
    title: str = ""
    bars: bool = False
    x_column: Column | None = None  # Another metric for the horizontal axis. A row's `x` then labels its points.
    level: str = ""  # A condition whose value is drawn as a dotted line.
    diagonal: bool = True  # Whether a plot with an `x_column` shows the line on which the two metrics are equal.
    heat_map: bool = False  # A grid for each system, with the rows' headings down its side and their labels across.


@dataclass(frozen=True)
class Figure:
    title: str
    plots: list[Plot]
    caption: str = ""
    appendix: bool = False


@dataclass(frozen=True)
class Claim:
    """A plugin's statement, which gets a verdict on each system. Its effect is a value minus `against`.

    With several rows, the claim holds if it holds for any of them.
    """

    statement: str
    rows: list[Row]
    column: Column
    against: str | float = 0.0  # Another condition of the same system, or a number.
    direction: Literal["above", "below"] = "above"
    margin: float = 0.0  # The smallest effect that matters, before the column's scale.
    effect: str = ""  # What its figures are, as in "the BLEU gained". Against a number, the value itself is shown.
    table: str = ""  # The name of the probe's table that shows the values.
    topic: str = "other"  # With "advice", the statement is shown only with the systems for which it holds.


@dataclass(frozen=True)
class Question:
    """A row of the findings' table: the value of `column` under `condition`, minus `against`, for each system."""

    text: str  # Neighbouring rows with the same text share it as their heading.
    condition: str
    column: Column  # Its label says what the row's figures are.
    against: str | float | None = None  # Another condition of the same system, a number, or None for no comparison.
    table: str = ""  # The name of the probe's table that shows the values.
    # The same comparison under other conditions, each a row with `against`. The findings report a reversed sign.
    variants: tuple[Row, ...] = ()


@dataclass(frozen=True)
class Layout:
    """Everything that a report needs to know about a probe. With no tables, it shows all values as they come."""

    tables: tuple[Table, ...] = ()
    figure: Figure | None = None
    trends: tuple[tuple[Row, Column], ...] = ()  # What is followed over a series of checkpoints.
    place: int | None = None  # A built-in probe's place in the report.
    explorer: bool = False
    baseline: str = ""  # A condition that all the others are tested against, in place of the baseline system.
    claims: tuple[Claim, ...] = ()
    questions: tuple[Question, ...] = ()
    scores: tuple[Column, ...] = ()  # The metrics of --metrics, if the probe reports them.
    headline: bool = False  # Whether the findings compare the systems by the first of `scores` under `default`.

    def own_baselines(self) -> dict[str, str]:
        """For each condition that has one, the condition of the same system that it is tested against."""
        pairs = ((row.condition, row.against or self.baseline) for table in self.tables for row in table.rows)
        return {condition: against for condition, against in pairs if against not in ("", condition)}


BLEU = Column("bleu", "BLEU", best="highest")
SCORES = Column("*", "")  # It stands for one column for each metric of `--metrics`.
