"""gettext catalogues, parsed by polib. Fuzzy entries count as untranslated; obsolete ones are skipped."""

import codecs
import gettext
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from levtprobe import limits
from levtprobe.corpus.pairs import Langs, Pair, complete, is_reversed
from levtprobe.errors import InputError
from levtprobe.files.reading import iter_lines, reading
from levtprobe.text.languages import base_language, language_named, with_standard_script

_CHARSET = re.compile(rb'(?m)^"Content-Type:[^\n]*charset= ?([\w-]+)')
_STATEMENT = re.compile(r'(msg\w+(?:\[\d\])?|)\s*("(?:[^"\\]|\\.)*+")\s*(?:#.*)?')
_KDE_CONTEXT = re.compile(r"^_: .*\n")  # Catalogues from before msgctxt have this at the start of a msgid.
_ONE, _SEVERAL = 1, 3  # The counts that msgid and msgid_plural stand for. Two would select a dual form.


def declared_langs(path: Path, encoding: str) -> Langs | None:
    source, target = _languages(_parse(path, encoding))
    return (source or "en", target) if target else None  # Message ids are English by convention.


def read(path: Path, langs: Langs, encoding: str) -> Iterator[Pair]:
    catalogue = _parse(path, encoding)
    declared = complete(*_languages(catalogue), langs)
    backwards = is_reversed(declared, langs, path)
    entries = [entry for entry in catalogue if entry.msgid and not entry.obsolete]
    forms = _plural_forms(catalogue, declared[1], path) if any(entry.msgid_plural for entry in entries) else []
    for entry in entries:
        pairs = [(entry.msgid, entry.msgstr)]
        if entry.msgid_plural:
            targets = [entry.msgstr_plural.get(form, "") for form in forms]
            pairs = list(zip((entry.msgid, entry.msgid_plural), targets, strict=True))
        for message, translation in pairs:
            source = _KDE_CONTEXT.sub("", message)
            target = "" if entry.fuzzy else translation
            yield (target, source) if backwards else (source, target)


def _plural_forms(catalogue: Any, lang: str, path: Path) -> list[int]:
    """Which msgstr translates the singular, and which the plural."""
    from babel.messages.plurals import DEFAULT_PLURAL, PLURALS

    stated = re.search(r"plural\s*=\s*([^;]+)", catalogue.metadata.get("Plural-Forms", ""))
    if stated and stated[1].strip() != "EXPRESSION":  # That is a template's unfilled blank.
        formula = stated[1]
    else:  # The number of forms decides. With three or more, the language's usual rule must have that many.
        form_count = max(len(entry.msgstr_plural) for entry in catalogue)
        formulas = dict([PLURALS.get(base_language(lang), DEFAULT_PLURAL), (0, "0"), (1, "0"), DEFAULT_PLURAL])
        if form_count not in formulas:
            raise InputError(f"{path} has {form_count} plural forms and no Plural-Forms header. Add that header.")
        formula = formulas[form_count]
    try:
        return list(map(gettext.c2py(formula), (_ONE, _SEVERAL)))
    except (ValueError, SyntaxError, ZeroDivisionError):
        raise InputError(
            f"{path}: the Plural-Forms formula {formula[:200]!r} is not valid. Check it with msgfmt."
        ) from None


def _languages(catalogue: Any) -> Langs:
    """The source and target languages in the header. One that is not stated is blank."""
    source, target = (_code(catalogue.metadata.get(key, "")) for key in ("X-Source-Language", "Language"))
    return "" if source == "C" else source, target


def _code(locale: str) -> str:
    """The language code for a locale such as fr_FR.UTF-8 or sr@latin, or for a language's name."""
    code = with_standard_script(locale.strip()).partition(".")[0]
    return language_named(code) or code


def _parse(path: Path, encoding: str) -> Any:
    """polib reads a temporary copy, because it would split a string at form feeds and Unicode line separators."""
    import polib

    with TemporaryDirectory() as directory:
        copy_path = Path(directory, "copy.po")
        with copy_path.open("wb") as copy:
            lines = iter_lines(path, _declared_encoding(path) if encoding == "utf-8" else encoding)
            for number, line in enumerate(map(str.strip, lines), 1):
                copy.write(_normalize_line(line, number, path).encode() + b"\n")
                if copy.tell() > limits.DOCUMENT_BYTES:
                    raise InputError(
                        f"{path} is over {limits.DOCUMENT_BYTES:,} bytes, the limit for a PO file. Split it."
                    )
        try:
            return polib.pofile(str(copy_path), encoding="utf-8")
        except OSError as error:
            problem = str(error).rpartition("(")[2].replace(")", "")
            raise InputError(
                f"{path} is not a valid PO file: syntax error at {problem}. Check it with msgfmt."
            ) from None


def _normalize_line(line: str, number: int, path: Path) -> str:
    """polib refuses some spacing that gettext accepts, and drops the last character of an unclosed string."""
    if line.startswith("#,") and "fuzzy" in line:
        return "#, fuzzy"
    if line.startswith("#~") and (statement := _STATEMENT.fullmatch(line[2:].strip())):
        return f"#~ {statement[1]} {statement[2]}"
    if not line or line.startswith("#"):
        return ""
    if not (statement := _STATEMENT.fullmatch(line)):
        raise InputError(f"{path} is not a valid PO file: line {number} is {line[:60]!r}. Check it with msgfmt.")
    return f"{statement[1]} {statement[2]}"


def _declared_encoding(path: Path) -> str:
    with reading(path) as handle:
        head = handle.read(2**16)
    found = None if head.startswith(codecs.BOM_UTF8) else _CHARSET.search(head)
    if not found or found[1].upper() in (b"CHARSET", b"ASCII"):  # The first is a template's unfilled blank.
        return "utf-8"
    try:
        return codecs.lookup(found[1].decode()).name
    except LookupError:
        raise InputError(f"{path} declares the unknown charset {found[1].decode()}. Name it with --encoding.") from None
