"""The check for structure that most output lines have, and that their sources and references lack."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from levtprobe.errors import InputError
from levtprobe.output_files.fields import check_index_order
from levtprobe.text.checks import OVERRIDE


class Structure(NamedTuple):
    marker: str  # The value of --hyp-marker that deletes the matches of `pattern`, if that removes the structure.
    description: str
    pattern: str
    remedy: str = ""  # For a structure without a `marker`.


_TAG = r"(?!<+unk>|<pld>|\[UNK\])(<[^<>]{1,200}>|\[[^][]{1,40}\])(?:\s*\1)*+"
_COLUMN_REMEDY = "Keep only the translations, or save the file as .tsv or .csv and choose a column with --hyp-field."
_DECODE_REMEDY = "Decode the file with the system's own tokeniser."
# The first one found is reported.
_STRUCTURES = (
    Structure("", "byte-level BPE", r" Ġ\w.* Ġ\w", _DECODE_REMEDY),
    Structure("", "a subword marker", r"\w(</w>|~~|\+\+|■|¬) | (~~|\+\+|■|¬|@@)\w", "Name it with --hyp-marker."),
    Structure("", "spaces between the letters", r"(\b([A-Za-zÀ-ӿ]) (?!\2 )(\S )?){6}", _DECODE_REMEDY),
    Structure("ansi", "terminal colour codes", r"\x1b\[[0-9;]*m"),
    Structure("tag", "a leading tag", rf"^\s*{_TAG}"),
    Structure("tag", "a trailing tag", rf"{_TAG}\s*$"),
    Structure("", "a column separator", r"\S *[\t|][\s|]*[\w-]", _COLUMN_REMEDY),
    Structure("", "the brackets of a record", r"^\s*([{\[(]|b['\"]).*[}\])'\"],?\s*$", "Save the file as valid JSONL."),
    Structure("quotes", "enclosing quotation marks", r"^\s*(\*\*|[\"'“«`])(?P<text>.*?)(\*\*|[\"'”»`]),?\s*$"),
    Structure("score", "a leading score", r"^\s*\(?[-+]?\d+\.\d+(e-?\d+)?[),;:]?"),
    Structure("score", "a trailing score", r"[\s,;]\(?-?\d+\.\d+(e-?\d+)?\)?\s*$"),
    Structure("number", "a number or an id", r"^\s*[(#]?([A-Za-z]{1,8}[-_]?)?(?P<index>\d+)(\s*[.):,;]|\s+-\s|\s)"),
    Structure("label", "a label", r"^\s*\w[\w()-]*( [\w()-]+){0,3}\s?(:\s|：|=>|->)"),
    Structure("bullet", "a bullet or a heading mark", r"^\s*([-*•>]|#+)\s"),
)
STRUCTURE_MARKERS = {structure.marker for structure in _STRUCTURES if structure.marker}


def is_in_most_lines(pattern: re.Pattern[str], lines: Sequence[str], context: Sequence[str]) -> bool:
    """Return whether most non-blank `lines` match `pattern` while no line of their entry in `context` does."""
    return 2 * len(_find_unexplained(pattern, lines, context)) > sum(bool(line.strip()) for line in lines)


def _find_unexplained(pattern: re.Pattern[str], lines: Sequence[str], context: Sequence[str]) -> list[int]:
    return [
        index
        for index, (line, texts) in enumerate(zip(lines, context, strict=True))
        if pattern.search(line) and not any(map(pattern.search, texts.split("\n")))
    ]


def check_structure(lines: Sequence[str], context: Sequence[str], name: str) -> None:
    """Raise InputError if most `lines` hold more than a translation.

    Each entry of `context` has the source and then the references, separated by line feeds. A line that recurs or
    that repeats a few words is degenerate output, and never counts as structure.
    """
    line_count = sum(bool(line.strip()) for line in lines)

    def check_indices(indices: Sequence[int], description: str, remedy: str) -> None:
        distinct_lines = {lines[index] for index in indices if not _is_repetitive(lines[index])}
        if len(distinct_lines) > max(line_count / 2, 2) or len(distinct_lines) == line_count == 2:
            raise InputError(
                f"{name}: {len(indices):,} of {line_count:,} lines have {description}, and the references do not. "
                f"Line {indices[0] + 1} is {lines[indices[0]][:100]!r}. {remedy} {OVERRIDE}"
            )

    sources = [texts.partition("\n")[0].strip() for texts in context]
    with_source = [
        index
        for index, (line, source) in enumerate(zip(lines, sources, strict=True))
        if " " in source or not source.isascii()
        if source in line and 2 * len(line) > 3 * len(source) and context[index].count(source) == 1
    ]
    check_indices(with_source, "their source beside the translation", _COLUMN_REMEDY)
    for marker, description, pattern, remedy in _STRUCTURES:
        indices = _find_unexplained(re.compile(pattern), lines, context)
        check_indices(indices, description, remedy or f"Remove it with --hyp-marker {marker}.")


def _is_repetitive(line: str) -> bool:
    words = line.split()
    return len(words) > 2 and 2 * len(set(words)) <= len(words) and len(set(words)) < 6


def remove_structure(lines: Sequence[str], marker: str, name: str) -> list[str]:
    """Delete each structure named `marker` that most non-blank `lines` have. In fewer lines, it is part of the text."""
    for pattern in (re.compile(structure.pattern) for structure in _STRUCTURES if structure.marker == marker):
        if is_in_most_lines(pattern, lines, [""] * len(lines)):
            check_index_order(
                [match.groupdict().get("index", "") for match in map(pattern.search, lines) if match], name
            )
            lines = [pattern.sub(lambda match: match.groupdict().get("text", ""), line).strip() for line in lines]
    return list(lines)
