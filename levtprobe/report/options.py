"""What a user can choose about a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Width = Literal["page", "column"]
Intervals = Literal["auto", "all", "none"]


@dataclass(frozen=True)
class ReportOptions:
    latex: bool = False
    html: bool = False
    baseline: str | None = None
    width: Width = "page"
    intervals: Intervals = "auto"  # With "auto", a main table in LaTeX has those that do not make it much longer.
    differences: bool = False
    probes: Sequence[str] = ()
    only: Sequence[str] = ()
    metrics: Sequence[str] = ()
