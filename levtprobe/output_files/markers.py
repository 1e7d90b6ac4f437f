"""Removing language tags, special tokens and the subword markers that no model of levtprobe's writes."""

import re
from collections.abc import Sequence

from levtprobe.errors import InputError
from levtprobe.output_files.structure import STRUCTURE_MARKERS, is_in_most_lines, remove_structure
from levtprobe.text.normalization import single_spaced
from levtprobe.text.subwords import WORD_START

_WORDPIECE, _OPENNMT_JOINER, _END_OF_WORD = "##", "￭", "</w>"

_TAG = (
    rf"{WORD_START}?(?:__[\w-]+__|>>[\w-]+<<|<2[\w-]+>|\[?\b[a-z]{{2,3}}_(?:[A-Z]{{2}}|[A-Z][a-z]{{3}})(?![a-z])\]?"
    r"|</?s>|<pad>|\[(?:CLS|SEP|PAD)\])"
)
_OUTER_TAGS = re.compile(rf"^\s*(?:{_TAG}\s*)+|(?:{_TAG}\s*)++$")
_WORDPIECE_WORD = re.compile(r"\b\w+(?: ##\w+)+")
_SPLIT_PUNCTUATION = re.compile(r"(?<=\w) (['’-]) (?=\w)")


def remove_markers(lines: Sequence[str], markers: Sequence[str], name: str) -> list[str]:
    """Remove each of `markers`, which is the name of a structure or a literal string."""
    for marker in markers:
        if not marker.strip() or marker == "Ġ":
            raise InputError(f"--hyp-marker cannot remove {marker!r}. Decode {name} with the system's own tokeniser.")
        lines = remove_structure(lines, marker, name) if marker in STRUCTURE_MARKERS else _remove_literal(lines, marker)
    return list(lines)


def detect_and_remove_markers(lines: Sequence[str], context: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return `lines` without the standard markers that `context` lacks, and a description of each one removed.

    `context` has the source and the references of each line.
    """
    removed = []
    if is_in_most_lines(_OUTER_TAGS, lines, context):
        removed.append("language tags or special tokens")
        lines = [_OUTER_TAGS.sub("", line).strip() for line in lines]
    has_joiner = any(_OPENNMT_JOINER in line for line in lines) and not any(_OPENNMT_JOINER in line for line in context)
    for marker, is_present in ((_OPENNMT_JOINER, has_joiner), (_WORDPIECE, _is_wordpiece(lines, context))):
        if is_present:
            removed.append(f"the subword marker {marker}")
            lines = _remove_literal(lines, marker)
    return list(lines), removed


def _is_wordpiece(lines: Sequence[str], context: Sequence[str]) -> bool:
    """A large vocabulary splits few words. Then the evidence is that the joined pieces are words of `context`."""
    words = [(word, text) for line, text in zip(lines, context, strict=True) for word in _WORDPIECE_WORD.findall(line)]
    known_count = sum(word.replace(" ##", "").casefold() in text.casefold() for word, text in words)
    return 10 * known_count > len(words) or is_in_most_lines(_WORDPIECE_WORD, lines, context)


def _remove_literal(lines: Sequence[str], marker: str) -> list[str]:
    """Delete a marker that stands alone. One that is attached to a piece joins it to the neighbour on that side."""
    if marker in (WORD_START, _END_OF_WORD):  # These replace the spaces of the text.
        return [single_spaced(line.replace(" ", "").replace(marker, " ")) for line in lines]
    literal = re.escape(marker)
    if marker == _WORDPIECE and not any(re.search(r"\w['’-]\w", line) for line in lines):
        lines = [_SPLIT_PUNCTUATION.sub(r"\1", line) for line in lines]  # BERT splits at every punctuation mark.
    if marker != _OPENNMT_JOINER:  # With --joiner_new, OpenNMT's joiner is a token of its own.
        lines = [re.sub(rf"(?<!\S)(?:{literal})+(?!\S)", "", line) for line in lines]
    return [single_spaced(re.sub(rf" ?{literal} ?", "", line)) for line in lines]
