"""A table's header row: which columns its titles assign to the two languages."""

import re
from collections.abc import Sequence

from levtprobe.corpus.pairs import Langs, closest_codes, warn_of_scripts, wrong_languages
from levtprobe.text.languages import closeness, is_major_language, language_named

Columns = tuple[int, int]  # The source's and the target's, counted from 0.

_ROLES = (("source", "src", "original"), ("target", "tgt", "trg", "reference", "ref", "translation"))
_TEXT_WORDS = ("text", "texte", "texto", "sentence", "segment", "string")
_LONGEST_TITLE = 80


def declared_langs(cells: Sequence[str]) -> Langs | None:
    """The two languages that a row names, if it names exactly two."""
    codes = _evident_languages(cells)
    return (codes[0], codes[1]) if len(codes) == 2 else None


def columns_by_language(cells: Sequence[str], langs: Langs, name: object) -> Columns | None:
    """The columns whose titles name the languages. Beside one that does, a title such as `Translation` is the other."""
    codes = list(map(_language, cells))
    without_id = ["" if _is_id(cell) else code for cell, code in zip(cells, codes, strict=True)]
    for candidates in (without_id, codes):
        source, target = closest_codes(candidates, langs)
        if source is not None and target is not None:
            warn_of_scripts((codes[source], codes[target]), langs, name)
            return source, target
    others = [index for index, cell in enumerate(cells) if any(_has_role(cell, role) for role in _ROLES)]
    if len(others) == 1 and source is not None:
        return source, others[0]
    if len(others) == 1 and target is not None:
        return others[0], target
    return None


def columns_by_role(cells: Sequence[str]) -> Columns | None:
    """The columns with titles such as `Source` and `Target text`."""
    sources, targets = ([index for index, cell in enumerate(cells) if _has_role(cell, role)] for role in _ROLES)
    return (sources[0], targets[0]) if sources and targets else None


def check_languages(cells: Sequence[str], langs: Langs, name: object) -> None:
    """Refuse a row that does not name both of `langs`, if it is a header that names other languages."""
    codes = _evident_languages(cells)
    names_one = any(closeness(code, lang) for code in codes for lang in langs)
    # Short words are often codes by chance: `my` and `mon` are Burmese and Mongolian.
    spelled_out = all(len(cell.strip()) > 3 for cell in cells if _language(cell) and not _is_id(cell))
    if len(codes) > 1 and (names_one or spelled_out):
        advice = "Check --langs. If its first row is a pair and not a header, give --columns, as in --columns 1,2."
        raise wrong_languages(codes, langs, name, advice)


def _evident_languages(cells: Sequence[str]) -> list[str]:
    """The different languages that a row names, leaving out cells that are more likely words, such as `As` or `En`."""
    titles = (cell for cell in cells if not re.fullmatch("[A-Z][a-z]{1,2}", cell.strip()))
    codes = (_language(title) for title in titles if len(cells) == 2 or not _is_id(title))
    return list(dict.fromkeys(filter(is_major_language, codes)))


def _language(title: str) -> str:
    """The language in a title such as `fra`, `text_fr` or `Source (French)`, or a blank."""
    if len(title) > _LONGEST_TITLE:
        return ""
    fillers = "|".join((*_ROLES[0], *_ROLES[1], *_TEXT_WORDS))
    rest = re.sub(rf"(?<![^\W_])({fillers})(?![^\W_])[.:]?", " ", title, flags=re.I)
    return language_named(rest.strip().removesuffix(":")) or ""


def _has_role(title: str, role: Sequence[str]) -> bool:
    return re.fullmatch(rf"({'|'.join(role)})[ _-]*({'|'.join(_TEXT_WORDS)})?", title.strip(), re.I) is not None


def _is_id(title: str) -> bool:
    """`id` is the code of Indonesian, but more often the title of a column of row numbers."""
    return re.fullmatch(r"(\w+[ _])?id", title.strip(), re.I) is not None
