"""What the readers of every format share: matching a file's languages to the wanted pair, and lining files up."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest

from levtprobe.errors import InputError
from levtprobe.files.reading import check_parallel
from levtprobe.text.languages import Closeness, closeness

log = logging.getLogger(__name__)

Pair = tuple[str, str]  # Source text, target text.
Langs = tuple[str, str]


def closest_codes(codes: Sequence[str], langs: Langs, least: Closeness = Closeness.UNUSUAL_SCRIPT) -> list[int | None]:
    """For each language of the pair, the index of the first of its closest codes, or None if none is close enough.

    A code serves only the language that it is closer to, so pt-PT is never both sides of the pair pt_PT-pt_BR.
    """
    found: list[int | None] = []
    for lang, other in (langs, langs[::-1]):
        scores = [closeness(code, lang) if closeness(code, lang) > closeness(code, other) else 0 for code in codes]
        best = max(scores, default=0)
        found.append(scores.index(best) if best >= least else None)
    return found


def complete(source: str, target: str, langs: Langs) -> Langs:
    """A file's two languages. One that the file leaves blank is taken to be the remaining language of `langs`."""
    backwards = closeness(source, langs[1]) + closeness(target, langs[0])
    if backwards > closeness(source, langs[0]) + closeness(target, langs[1]):
        langs = langs[1], langs[0]
    return source or langs[0], target or langs[1]


def is_reversed(declared: Langs, langs: Langs, name: object) -> bool:
    """Whether a file in the `declared` languages must be read backwards. Other languages are refused."""
    source, target = closest_codes(declared, langs)
    if source is None or target is None:
        raise wrong_languages(declared, langs, name)
    warn_of_scripts((declared[source], declared[target]), langs, name)
    return source > target


def wrong_languages(held: Iterable[str], langs: Langs, name: object, advice: str = "Check --langs.") -> InputError:
    return InputError(f"{name} holds {', '.join(list(held)[:30])}, not {' and '.join(langs)}. {advice}")


def warn_of_scripts(chosen: Iterable[str], langs: Langs, name: object) -> None:
    """Say when zh-TW is read as zh, because another file of the same corpus may be in the usual script."""
    for code, lang in zip(chosen, langs, strict=True):
        if closeness(code, lang) == Closeness.UNUSUAL_SCRIPT:
            log.warning(f"{name}: {code} is read as {lang}, although the two codes usually mean different scripts.")


def aligned(files: Mapping[str, Iterable[str]]) -> Iterator[tuple[str, ...]]:
    """The named files' lines, side by side. Uneven files are refused once their lengths are known."""
    count, extra = 0, dict.fromkeys(files, 0)
    for row in zip_longest(*files.values()):
        if None in row:
            for name, line in zip(files, row, strict=True):
                extra[name] += line is not None
        else:
            count += 1
            yield row
    check_parallel({name: count + more for name, more in extra.items()})
