"""Counting the defects in a system's outputs that make its other numbers meaningless."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class OutputCheck:
    line_count: int = 0
    defect_counts: dict[str, int] = field(default_factory=dict)  # A line counts under its first defect only.

    @classmethod
    def from_parts(cls, parts: Sequence["OutputCheck"]) -> "OutputCheck":
        counts = sum((Counter(part.defect_counts) for part in parts), Counter[str]())
        return cls(sum(part.line_count for part in parts), dict(counts))

    @property
    def defective_count(self) -> int:
        return sum(self.defect_counts.values())

    @property
    def is_degenerate(self) -> bool:
        """Whether most outputs have a defect."""
        return 2 * self.defective_count > self.line_count


class OutputChecker:
    """Checks the outputs of one system, one line at a time."""

    def __init__(self) -> None:
        self._defects: list[str | None] = []
        self._first_lines: dict[Sequence[Hashable], tuple[Hashable, Hashable]] = {}  # By output.

    def add_line(
        self, source: Hashable, reference: tuple[Hashable, ...], output: tuple[Hashable, ...], cut: bool
    ) -> None:
        if not source or not reference:
            return
        first_source, first_reference = self._first_lines.setdefault(output, (source, reference))
        defects = {
            "empty": not output,
            "cut": cut,
            "repetitive": _is_repetitive(output) and not _is_repetitive(reference),
            "short": 2 * len(output) < len(reference),
            "long": len(output) > 2 * len(reference),
            "constant": source != first_source and reference != first_reference,
        }
        self._defects.append(next((name for name, applies in defects.items() if applies), None))

    def get_check(self) -> OutputCheck:
        return OutputCheck(len(self._defects), dict(Counter(filter(None, self._defects))))


def _is_repetitive(tokens: Sequence[Hashable]) -> bool:
    return 2 * len(set(tokens)) < len(tokens)
