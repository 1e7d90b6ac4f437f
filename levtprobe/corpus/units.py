"""Pairs from the translation units of TMX and XLIFF files, whose language codes may change from unit to unit."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import IO

from levtprobe.corpus import tmx, xliff
from levtprobe.corpus.markup import Unit, tag_of, unit_elements
from levtprobe.corpus.pairs import Langs, Pair, closest_codes, complete, warn_of_scripts, wrong_languages
from levtprobe.errors import counted
from levtprobe.files.reading import reading
from levtprobe.text.languages import Closeness, base_language, with_standard_script

log = logging.getLogger(__name__)

SUFFIXES = (".tmx", ".xlf", ".xliff", ".sdlxliff", ".mqxliff")

_SAME_SCRIPT = Closeness.OTHER_REGION  # The least closeness at which a unit's text is used.


def declared_langs(path: Path, encoding: str) -> Langs | None:
    return first_langs(_file_units(path, encoding, None))


def read(path: Path, langs: Langs, encoding: str) -> Iterator[Pair]:
    return pairs(lambda: _file_units(path, encoding, langs), langs, path)


def _file_units(path: Path, encoding: str, langs: Langs | None) -> Iterator[Unit]:
    with reading(path) as handle:
        yield from parse(handle, str(path), encoding, langs)


def parse(handle: IO[bytes], name: str, encoding: str, langs: Langs | None) -> Iterator[Unit]:
    """A document's units. An XLIFF language that is not stated is taken from `langs`, or else left blank."""
    for element, root in unit_elements(handle, name, encoding):
        if tag_of(root) == "tmx":
            yield tmx.read_unit(element, root)
        else:
            codes = xliff.languages(element, root)
            source_lang, target_lang = complete(*codes, langs) if langs else codes
            yield from ({source_lang: source, target_lang: target} for source, target in xliff.read_segments(element))


def first_langs(units: Iterable[Unit]) -> Langs | None:
    """The languages of the first unit that has several, if it has exactly two."""
    codes = next((list(map(with_standard_script, unit)) for unit in units if len(unit) > 1), [])
    return (codes[0], codes[1]) if len(codes) == 2 and all(codes) else None


def pairs(open_units: Callable[[], Iterable[Unit]], langs: Langs, name: object) -> Iterator[Pair]:
    """Each unit's text in the closest regional variants of `langs`. A side that the unit lacks is blank."""
    held = _langs_to_read(open_units(), langs, name)
    closest = cache(lambda codes: closest_codes(codes, held, _SAME_SCRIPT))
    left_out: Counter[str] = Counter()
    for unit in open_units():
        texts, found = list(unit.values()), closest(tuple(unit))
        source, target = ("" if index is None else texts[index] for index in found)
        yield source, target
        if None in found:
            missing = {base_language(lang) for lang, index in zip(held, found, strict=True) if index is None}
            left_out.update(code for at, code in enumerate(unit) if at not in found and base_language(code) in missing)
    for code, count in left_out.items():
        log.warning(
            f"{name}: {counted(count, 'unit')} in {code} left out, because its script is not that of "
            f"{' or '.join(held)}. To read that script instead, name it in --langs."
        )


def _langs_to_read(units: Iterable[Unit], langs: Langs, name: object) -> Langs:
    """`langs`, unless the file has a language only in another script: zh becomes zh-TW if there is no other Chinese.

    This usually looks at the first unit alone.
    """
    codes: list[str] = []
    for unit in units:
        if new := [code for code in unit if code not in codes]:
            codes += new
            if None not in closest_codes(codes, langs, _SAME_SCRIPT):
                return langs
    if not codes:
        return langs
    source, target = closest_codes(codes, langs)
    if source is None or target is None:
        raise wrong_languages(sorted(codes), langs, name)
    warn_of_scripts((codes[source], codes[target]), langs, name)
    return codes[source], codes[target]
