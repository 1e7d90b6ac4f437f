"""The plain text of a TMX or XLIFF segment, with tracked changes accepted and inline codes removed."""

import re
import sys
from collections.abc import Mapping

from levtprobe.corpus.markup import Element, tag_of

# These elements stand for the original document's markup. What they hold is not text.
_CODES = ("bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec")
_BREAK_TYPES = {"lb", "pb", "cb", "xlf:lb", "xlf:pb", "x-lb", "x-br", "x-html-br", "x-break", "x-tab"}
# The markup of a break or a space: the characters themselves, HTML, Word, memoQ, and the escapes of C and RTF.
_BREAK_MARKUP = re.compile(
    r"""\s+ | \s* (
        <(w:)?(br|tab)\b[^<>]*> | &nbsp; | <mq:ch\s+val="\s+"\s*/> | (\\[nrt])+ | \{?\\(line|par|tab)\s*\}?
    ) \s*""",
    re.VERBOSE | re.IGNORECASE,
)
_TRADOS_DELETIONS = ("x-sdl-deleted", "x-sdl-feedback-deleted")
_MEMOQ_CHANGE = "{MQXliff}tctype"


def text_of(element: Element | None, markup: Mapping[str, str]) -> str:
    """`markup` holds, by id, the original markup of the codes that keep it outside the segment."""
    if element is None or element.get("mtype") in _TRADOS_DELETIONS or element.get(_MEMOQ_CHANGE) == "del":
        return ""
    tag = tag_of(element)
    if tag in _CODES:
        return " " if _separates_words(element, markup) else ""
    if tag == "cp":
        return _character(element.get("hex", ""))
    return str(element.text or "") + "".join(text_of(child, markup) + (child.tail or "") for child in element)


def _separates_words(code: Element, markup: Mapping[str, str]) -> bool:
    if any(code.get(attribute, "").lower() in _BREAK_TYPES for attribute in ("type", "ctype", "subType")):
        return True
    stored = markup.get(code.get("id") if tag_of(code) == "x" else code.get("dataRef"))
    meanings = (code.get("equiv"), code.get("equiv-text"), stored, None if len(code) else code.text)
    return any(_BREAK_MARKUP.fullmatch(meaning) for meaning in meanings if meaning)


def _character(hexadecimal: str) -> str:
    """The character of an XLIFF 2 `<cp>`. A value that a text file cannot hold, such as NUL, is dropped."""
    point = int(hexadecimal, 16) if re.fullmatch("[0-9a-fA-F]+", hexadecimal) else 0
    return chr(point) if 0 < point <= sys.maxunicode and not 0xD800 <= point <= 0xDFFF else ""
