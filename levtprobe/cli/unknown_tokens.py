"""The count of unknown tokens with which `translate` and `trace` end."""

from collections import Counter
from typing import TYPE_CHECKING

from levtprobe.cli.console import say
from levtprobe.text.ids import UNK

if TYPE_CHECKING:
    from levtprobe.decode.translator import Translation


class UnknownTokens:
    def __init__(self) -> None:
        self._counts = Counter[str]()

    def add(self, translation: "Translation", has_start: bool) -> None:
        self._counts["source tokens"] += len(translation.source)
        self._counts["source"] += translation.source.count(UNK)
        self._counts["lines"] += UNK in translation.source
        self._counts["start"] += translation.trace.start.count(UNK) if has_start else 0

    def report(self, start_name: object) -> None:
        counts = self._counts
        if counts["source"]:
            say(
                f"The input holds {counts['source']:,} unknown token(s) among {counts['source tokens']:,}, "
                f"on {counts['lines']:,} line(s). The model read each as <unk>.",
                "yellow",
            )
        if counts["start"]:
            say(
                f"{start_name} holds {counts['start']:,} unknown token(s), which the model deleted or wrote again.",
                "yellow",
            )
