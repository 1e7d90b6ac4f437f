"""Names for systems, data and options, as a reader sees them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from levtprobe.errors import counted
from levtprobe.files.hashing import digest
from levtprobe.results.result import DataInfo, Result
from levtprobe.text.printable import printable

LABEL_CHARACTERS = 40
_FOLDERS = re.compile(r"(?<![^\s\[('])(?:/|[A-Za-z]:\\)\S*[/\\]")


def shorten(text: str, most: int = LABEL_CHARACTERS) -> str:
    """Printable text of `most` characters at most. A cut text ends in a hash, so that two stay different."""
    text = printable(text)
    half = (most - 7) // 2
    return text if len(text) <= most else f"{text[:half]}…{text[-half:]} #{digest(text)[:4]}"


def join_words(words: Sequence[str]) -> str:
    """Return a list for a sentence, as in "a, b and c"."""
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def lower_first(label: str) -> str:
    """Return `label` for use inside a sentence. An abbreviation such as BLEU keeps its capital."""
    return label[:1].lower() + label[1:] if label[1:2].islower() else label


def slug(text: str) -> str:
    """A name that is safe for a file and for a LaTeX label, and that differs where the texts do."""
    plain = "-".join(re.findall("[a-z0-9]+", text.lower()))[:40]
    return text if plain == text and text else f"{plain or 'probe'}-{digest(text)[:6]}"


def describe_size(data: DataInfo) -> str:
    """The test set without its files' names, for a caption."""
    size = counted(data.lines, "model-written sentence" if data.sample else "sentence")
    if data.distinct_lines not in (None, data.lines):
        size += f" ({data.distinct_lines:,} distinct)"
    return f"{size}, given as subwords" if data.encoded else size


def describe_data(data: DataInfo) -> str:
    name = shorten(_FOLDERS.sub("", data.name), 160)
    return f"{name} ({describe_size(replace(data, sample=data.sample and 'model-written' not in name))})"


def describe_settings(settings: Mapping[str, Any]) -> str:
    def show(value: Any) -> str:
        if isinstance(value, list | tuple):
            return ", ".join(map(show, value))
        return "default" if value is None else _FOLDERS.sub("", str(value))

    return "; ".join(shorten(f"{name.replace('_', ' ')} {show(value)}", 200) for name, value in settings.items())


def tell_apart(results: Sequence[Result]) -> list[Result]:
    """The results, with whatever tells them apart added to the labels that stand for several systems."""
    seen: dict[tuple[str, ...], set[Any]] = {}

    def traits(result: Result) -> dict[tuple[str, ...], str]:
        system = result.system
        options = describe_settings(system.options) or "default options"
        return {
            (system.label, "model"): system.model[:6],
            (system.label, "matches", result.data.hash): system.matches and f"matches {system.matches[:6]}",
            (system.label, "options", result.data.hash, str(result.uses_decoding)): options,
            (system.label, "copy", result.table, replace(system, copy=0).identity): f"copy {system.copy + 1}",
        }

    for result in results:
        for key, value in traits(result).items():
            seen.setdefault(key, set()).update(filter(None, [value]))

    def renamed(result: Result) -> Result:
        marks = ", ".join(value for key, value in traits(result).items() if value and len(seen[key]) > 1)
        label = shorten(result.system.label) + (f" ({marks})" if marks else "")
        return replace(result, system=replace(result.system, label=label))

    return list(map(renamed, results))
