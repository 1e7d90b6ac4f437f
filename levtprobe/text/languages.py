"""Language codes. The langcodes library resolves them, so that `zho`, `zh-CN` and `zh_cn` are all Chinese."""

import re
import unicodedata
from enum import IntEnum
from functools import cache
from typing import Any

from langcodes import Language, LanguageTagError

from levtprobe.errors import InputError

# Common parts of file names. Some are also the codes of real languages: `src` is a variety of Sardinian.
_NOT_LANGUAGES = {"src", "tgt", "trg", "ref", "hyp", "tok", "raw", "bpe", "dat", "csv", "tsv", "out", "in", "txt"}
# Ways to name a script that are not standard: gettext's modifiers, and the old Windows codes zh-CHS and zh-CHT.
_SCRIPT_SUFFIXES = {"@latin": "Latn", "@cyrillic": "Cyrl", "-chs": "Hans", "-cht": "Hant"}


class Closeness(IntEnum):
    """How well one language code can stand for another. Only the first value is false."""

    UNRELATED = 0  # Different languages, or different scripts as in zh-CN and zh-TW.
    UNUSUAL_SCRIPT = 1  # zh and zh-TW: one code is bare, and the other implies a script that is not the usual one.
    OTHER_REGION = 2  # fr-FR and fr-CA.
    ONE_REGION = 3  # fr and fr-CA.
    SAME = 4  # fr and fra.


@cache
def resolve(code: str) -> Language | None:
    """The language, script and region that a code names, or None for a name such as `src` or `target`."""
    code = code.strip().partition("@")[0]  # gettext writes variants as in sr@latin.
    if code.lower() in _NOT_LANGUAGES:
        return None
    try:
        language = Language.get(code).prefer_macrolanguage()
    except LanguageTagError:
        return None
    return language if language.language and Language.make(language.language).is_valid() else None


def base_language(code: str) -> str:
    """The standard code without a region: `fr` for `FR`, `fra` and `fr-CA`. Other names lose only their suffix."""
    language = resolve(code)
    return language.language if language and language.language else without_region(code)


def without_region(code: str) -> str:
    """The first part of a code as it is spelled: `fra` for `fra-CA`."""
    return re.split("[-_]", code.strip().lower())[0]


def script_of(code: str) -> str | None:
    """The ISO 15924 code of the script that a language is usually written in, such as `Latn` or `Hans`."""
    language = resolve(code)
    return language.maximize().script if language else None


def is_major_language(code: str) -> bool:
    """Whether the language has a two-letter code, as `fra` does.

    Only such a language is recognised without being asked for, because most three-letter words, such as `dev`, `new`
    and `the`, are also the code of some language.
    """
    return resolve(code) is not None and len(base_language(code)) == 2


def with_standard_script(code: str) -> str:
    """The code with a non-standard script suffix rewritten: `sr_Latn` for `sr@latin`. Other modifiers are dropped."""
    for suffix, script in _SCRIPT_SUFFIXES.items():
        if code.lower().replace("_", "-").endswith(suffix):
            return f"{without_region(code.partition('@')[0])}_{script}"
    return code.partition("@")[0]


@cache
def closeness(code: str, other: str) -> Closeness:
    """Compare two codes. A name that is no language, such as `src`, matches only itself."""
    a, b = (resolve(with_standard_script(text)) for text in (code, other))
    if a is None or b is None:
        return Closeness.SAME if code.lower() == other.lower() != "" else Closeness.UNRELATED
    if a.language != b.language:
        return Closeness.UNRELATED
    if a.maximize().script != b.maximize().script:
        both_are_specific = (a.script or a.territory) and (b.script or b.territory)
        return Closeness.UNRELATED if both_are_specific else Closeness.UNUSUAL_SCRIPT
    if a.territory == b.territory:
        return Closeness.SAME
    return Closeness.OTHER_REGION if a.territory and b.territory else Closeness.ONE_REGION


def language_in(file_name: str) -> str | None:
    """The language code that a file name ends in: `en` for a.en and a.en.txt.gz, and `zho_CN` for a.zho-CN.txt."""
    stem = re.sub(r"(\.txt)?(\.(gz|xz|bz2))?$", "", file_name, flags=re.I)
    found = re.search(r"\.([a-z]{2,3}(?:[-_][a-z0-9]{2,4}){0,2})$", stem, re.I)
    if not found or not resolve(found[1]) or _as_pair(found[1]):
        return None
    return (found[1].lower() if found[1].isupper() else found[1]).replace("-", "_")


def pair_in(file_name: str) -> tuple[str, str] | None:
    """The language pair in a file name such as a.en-fr.tsv or a.eng-zho_CN.tmx."""
    return next(filter(None, map(_as_pair, file_name.split(".")[:-1])), None)


def _as_pair(text: str) -> tuple[str, str] | None:
    try:
        pair = parse_langs(text)
    except InputError:
        return None
    # In `fr-CA` the capitals show that CA is a region and not Catalan.
    return (
        pair if all(code[0].islower() and _is_registered(code) and is_major_language(code) for code in pair) else None
    )


def language_named(text: str) -> str | None:
    """The code for text that is a language's code, or its whole name in any language, such as `Anglais`.

    A region or a script may follow the name, as in `French (Canada)` and `Chinese, Traditional`.
    """
    text = unicodedata.normalize("NFKC", text).strip()  # Chinese and Japanese have brackets of their own.
    words = re.findall(r"[^\s_,()\[\]-]+", text)
    is_phrase = " " in text and text[1:].islower()  # "It is" is not Italian as spoken in Iceland.
    if not is_phrase and _is_registered(code := "_".join(words)) and len(words[0]) <= 3:
        return code.lower() if code.isupper() else code
    for cut in range(min(len(words), 6), 0, -1):  # No name has more than six words.
        if language := _code_of_name("language", " ".join(words[:cut])):
            if cut == len(words):
                return language
            if variety := _variety(language, words[cut:]):
                return variety
    name, bracket, _ = text.partition("(")  # Any other remark in brackets is ignored.
    return _code_of_name("language", name) if bracket else None


def _variety(language: str, words: list[str]) -> str | None:
    """The code of a language whose name is followed by these words, if they are a script, a region or its own code."""
    name, code = " ".join(words), "_".join(words)
    if _is_registered(code) and base_language(code) == base_language(language):
        return code
    script = _code_of_name("script", name) or _code_of_name("script", words[0])  # As in "Traditional, Taiwan".
    variety = f"{language}_{_code_of_name('territory', name) or script or code}"
    return variety if _is_registered(variety) else None


def _code_of_name(category: str, name: str) -> str | None:
    """Look a name up exactly. `langcodes.find` takes any text that starts with a name, such as "French fries"."""
    from language_data.names import get_trie_value, normalize_name

    names, key = _names(category), normalize_name(name)
    return str(get_trie_value(names, key)) if key in names else None


@cache
def _names(category: str) -> Any:
    """langcodes' table of the names, in all languages, of each `language`, `script` or `territory`."""
    from language_data.names import load_trie
    from language_data.util import data_filename

    return load_trie(data_filename(f"trie/und/name_to_{category}.marisa"))


def check_language(code: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,39}", code):  # It becomes part of file names.
        raise InputError(f"{code!r} is not a language code. Use codes such as en, fr or pt_BR, as in --langs en-fr.")


def parse_langs(langs: str) -> tuple[str, str]:
    """The two languages of `--langs`. A region is joined to its language by `_`, so `en-pt-BR` gives `pt_BR`."""
    parts = langs.split("-")
    pairs = [("_".join(parts[:cut]), "_".join(parts[cut:])) for cut in range(1, len(parts))]
    if len(pairs) > 1:  # `en-fr-CA` has two readings, and the capitals show that CA is a region and not Catalan.
        pairs = [pair for pair in pairs if all(code[:1].islower() and _is_registered(code) for code in pair)]
    if len(pairs) != 1 or not all(re.fullmatch(r"\w+", code) for code in pairs[0]):
        raise InputError(f"--langs {langs} is not a language pair. Write it as en-fr, or en-pt_BR with a region.")
    return pairs[0]


def _is_registered(code: str) -> bool:
    language = resolve(code)
    return language is not None and language.is_valid() and not language.extlangs
