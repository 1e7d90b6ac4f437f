"""XLIFF 1.2 and 2 units, with the extensions of Trados and memoQ. An unfinished translation counts as empty."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from levtprobe.corpus.inline import text_of
from levtprobe.corpus.markup import XML_LANG, Element, tag_of
from levtprobe.corpus.pairs import Langs, Pair

_UNTRANSLATED_STATES = {"initial", "new", "needs-translation", "needs-l10n"}
_FINISHED_STATES = {"translated", "reviewed", "signed-off", "final"}
_TRADOS = "{http://sdl.com/FileTypes/SdlXliff/1.0}"
_TRADOS_UNFINISHED = {"Draft", "RejectedTranslation", "RejectedSignOff"}
_MEMOQ_STATUS = "{MQXliff}status"
_MEMOQ_UNFINISHED = {
    "NotStarted",
    "PreTranslated",
    "PartiallyEdited",
    "AssembledFromFragments",
    "MachineTranslated",
    "Rejected",
}


def languages(unit: Element, root: Element) -> Langs:
    """The unit's source and target languages. One that the file does not state is blank."""
    file = next(unit.iterancestors("{*}file"), root)
    source, target = (
        next((side.get(XML_LANG, "") for side in unit.iterchildren(tag)), "") for tag in ("{*}source", "{*}target")
    )
    return (
        root.get("srcLang") or file.get("source-language") or source,
        root.get("trgLang") or file.get("target-language") or target,
    )


def read_segments(unit: Element) -> Iterator[Pair]:
    translatable = _is_translatable(unit)
    for source, target in _version_2_segments(unit) if tag_of(unit) == "unit" else _version_1_segments(unit):
        if source.strip():  # Tools also write units that hold nothing but the document's structure.
            yield source, target if translatable else ""


def _is_translatable(unit: Element) -> bool:
    """A unit inherits `translate` from the nearest group or file that sets it."""
    values = (element.get("translate") for element in (unit, *unit.iterancestors()))
    return next(filter(None, values), "yes") != "no"


def _version_2_segments(unit: Element) -> Iterator[Pair]:
    markup = {data.get("id"): text_of(data, {}) for data in unit.iterfind("{*}originalData/{*}data")}
    for segment in unit.iterfind("{*}segment"):
        source, target = (text_of(segment.find(tag), markup) for tag in ("{*}source", "{*}target"))
        if state := segment.get("state"):
            yield source, "" if state in _UNTRANSLATED_STATES else target
        else:
            yield source, _unless_copied(source, target)


def _version_1_segments(unit: Element) -> Iterator[Pair]:
    file = next(unit.iterancestors("{*}file"), None)
    markup = {} if file is None else _trados_markup(file)
    whole_target = unit.find("{*}target")
    finished = whole_target is not None and _is_finished(unit, whole_target)
    sources, targets = _marked_segments(unit.find("{*}seg-source")), _marked_segments(whole_target)
    if not sources or (not targets and text_of(whole_target, markup).strip()):  # One side is not segmented.
        sources, targets = {"": unit.find("{*}source")}, {"": whole_target}
    levels = {seg.get("id"): seg.get("conf", "Unspecified") for seg in unit.iter(f"{_TRADOS}seg")}
    for key, element in sources.items():
        source, target = text_of(element, markup), text_of(targets.get(key), markup)
        level = levels.get(key.replace("_x0020_", " "))  # The halves of a split segment are "1 a" and "1 b".
        if not finished or level in _TRADOS_UNFINISHED:
            target = ""
        yield source, _unless_copied(source, target) if level == "Unspecified" else target


def _marked_segments(element: Element | None) -> dict[str, Element]:
    """The `<mrk mtype="seg">` elements by their `mid`, or by their position if they have none."""
    marks = [] if element is None else element.findall(".//{*}mrk[@mtype='seg']")
    return {mark.get("mid", f"#{position}"): mark for position, mark in enumerate(marks)}


def _is_finished(unit: Element, target: Element) -> bool:
    state, qualifier = target.get("state"), target.get("state-qualifier", "")
    if state in _UNTRANSLATED_STATES or unit.get(_MEMOQ_STATUS) in _MEMOQ_UNFINISHED:
        return False
    if target.get("equiv-trans") == "no":  # The target is not a translation of this source.
        return False
    doubtful = qualifier == "fuzzy-match" or qualifier.startswith("rejected-")
    return not doubtful or state in _FINISHED_STATES or unit.get("approved") == "yes"


def _unless_copied(source: str, target: str) -> str:
    """The target of a segment that states no progress.

    By default such a segment is untranslated. But many tools never write a state, so only a copy is dropped.
    """
    return "" if source.split() == target.split() else target


@lru_cache(maxsize=1)
def _trados_markup(file: Element) -> Mapping[str, str]:
    """The original markup of each `<x>` code, which Trados keeps in the file's header."""
    header = next(file.iterchildren("{*}header"), None)
    tags = [] if header is None else header.iter(f"{_TRADOS}tag")
    return {tag.get("id"): tag.findtext(f"{_TRADOS}ph", "") for tag in tags}
