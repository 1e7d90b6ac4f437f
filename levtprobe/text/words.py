"""Stop words, and words that do not exist."""

import html
import re
import unicodedata
from collections.abc import Iterable, Set
from functools import cache, lru_cache
from pathlib import Path

from levtprobe import limits
from levtprobe.errors import InputError
from levtprobe.files.reading import read_lines
from levtprobe.text.languages import base_language
from levtprobe.text.normalization import normalize

_STOP_WORDS_DIRECTORY = Path(__file__).with_name("stop_words")
_NOT_ONE_ENTRY = re.compile(r"\w[,;] ?\w+[,;]|\w/[A-Z]\S*$| \d+$|( \S+){5}")  # A list, Hunspell flags, a count, prose.


@lru_cache(2**16)
def fold(word: str) -> str:
    """The form in which words are compared."""
    return normalize(word).casefold()


def stop_words(lang: str, path: Path | None = None, encoding: str = "utf-8") -> frozenset[str] | None:
    """The words of the file if one is given, else the language's standard list, else None."""
    return _read_list(path, encoding) if path else _standard_stop_words(base_language(lang))


def lexicon(lang: str, path: Path | None = None, encoding: str = "utf-8") -> frozenset[str] | None:
    """The words of the file if one is given, else the language's inflected forms, else None."""
    return _read_list(path, encoding) if path else _standard_lexicon(base_language(lang))


def is_stop_word(word: str, stop_words: Set[str]) -> bool:
    """`word` is unescaped. A clitic counts with or without its apostrophe, since lists spell it both ways."""
    word = fold(word)
    return word in stop_words or word.strip("'") in stop_words


def is_word(word: str) -> bool:
    """Whether an unescaped Moses token is made of letters, apostrophes and hyphens."""
    letters = word.replace("'", "").replace("-", "")
    return letters.isalpha() or (bool(letters) and all(unicodedata.category(letter)[0] in "LM" for letter in letters))


def is_invalid(word: str, lexicon: Set[str], known: Set[str]) -> bool:
    """Whether an unescaped Moses token is a word that does not exist.

    `known` holds the words of the source and the reference, folded. Numbers and punctuation are never invalid.
    """
    if word in lexicon:
        return False

    def listed(part: str) -> bool:
        return part in lexicon or part in known or part.replace("œ", "oe") in lexicon

    def valid(part: str) -> bool:
        """A listed word, alone or with clitics: l', lorsqu', 's, 'll."""
        head, apostrophe, tail = part.partition("'")
        if listed(part) or not part:
            return True
        elided = len(head) <= 2 or any(listed(head + vowel) for vowel in ("", "a", "e", "o"))
        return bool(apostrophe) and elided and (len(tail) <= 2 or valid(tail))

    word = fold(word)
    if not is_word(word) or listed(word):
        return False
    parts = word.split("-")  # A single letter can stand in a compound: a-t-il, e-mail.
    return not all(valid(part) or (len(part) == 1 and len(parts) > 1) for part in parts)


def _folded(words: Iterable[str]) -> frozenset[str]:
    return frozenset(fold.__wrapped__("\0".join(words)).split("\0"))


def _read_list(path: Path, encoding: str) -> frozenset[str]:
    words = []
    for number, line in enumerate(read_lines(path, encoding, 10 * limits.DICTIONARY_ROWS), 1):
        entry = normalize(re.split("[#|]", html.unescape(line))[0])  # Snowball's files start a comment with a bar.
        if _NOT_ONE_ENTRY.search(entry):
            raise InputError(f"{path}, line {number}: {line[:60]!r} is not a word. Put one word on each line.")
        words += [entry] if entry else []
    if not words:
        raise InputError(f"{path} holds no words. Put one word on each line.")
    return _folded(words)


@cache
def _standard_stop_words(lang: str) -> frozenset[str] | None:
    paths = {path.stem: path for path in _STOP_WORDS_DIRECTORY.glob("*.txt")}
    path = paths.get("no" if lang == "nb" else lang)
    return _folded(path.read_text(encoding="utf-8").splitlines()) if path else None


@cache
def _standard_lexicon(lang: str) -> frozenset[str] | None:
    from spellchecker import SpellChecker

    if lang not in SpellChecker.languages():
        return None
    return _folded(SpellChecker(lang).word_frequency.dictionary)
