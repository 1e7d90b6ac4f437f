"""The Moses tokeniser and detokeniser from sacremoses, cached for each word. The results are exactly the library's."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain, pairwise
from typing import Any

from levtprobe.limits import CACHED_WORDS
from levtprobe.text.languages import without_region

# A line that matches this skips the cache, because a word's tokens may depend on more than the next word's first
# character. That happens with control characters, which are dropped, and with two apostrophes around a space.
_NOT_CACHEABLE = re.compile(r"[\x00-\x08\x0e-\x1b]|'\s+'")
_OTHER_QUOTES = re.compile("['\"„“`]+")
_FIRST_CJK = "\u1100"


@cache
def _library_tokenizer(lang: str) -> Any:
    from sacremoses import MosesTokenizer

    tokenizer = MosesTokenizer(lang)
    # The library rebuilds these two sets of thousands of characters at every full stop.
    lower, letters = frozenset(tokenizer.IsLower), frozenset(tokenizer.IsAlpha)
    tokenizer.islower = lower.issuperset
    tokenizer.isanyalpha = lambda text: not letters.isdisjoint(text)
    return tokenizer


class Tokenizer:
    """Each space-separated chunk is tokenised once, with a one-letter dummy word in place of each neighbour."""

    def __init__(self, lang: str, escape: bool, split_hyphens: bool) -> None:
        self._library = _library_tokenizer(without_region(lang))
        self._options = {"escape": escape, "aggressive_dash_splits": split_hyphens}
        self._chunks = lru_cache(CACHED_WORDS)(self._split)

    def __call__(self, line: str) -> list[str]:
        if _NOT_CACHEABLE.search(line):
            return list(self._library.tokenize(line, **self._options))
        keys: list[Any] = line.split()
        last = len(keys) - 1
        for index, chunk in enumerate(keys):
            opens = index == 0 and chunk[0] in "',"
            if opens or chunk[-1] in ".',":
                keys[index] = (
                    "" if opens else "X",
                    chunk,
                    "" if index == last else self._dummy_word(keys[index + 1][0]),
                )
        return list(chain.from_iterable(map(self._chunks, keys)))

    def _dummy_word(self, character: str) -> str:
        """A full stop stays on its word before a lower-case letter, and sometimes before a digit."""
        return "x" if self._library.islower(character) else "0" if "0" <= character <= "9" else "X"

    def _split(self, key: str | tuple[str, str, str]) -> tuple[str, ...]:
        before, chunk, after = ("X", key, "X") if isinstance(key, str) else key
        if chunk.isascii() and chunk.isalnum() and "MULTI" not in chunk:  # DOTMULTI is the library's mark for "..".
            return (chunk,)
        tokens = self._library.tokenize(f"{before} {chunk} {after}", **self._options)
        return tuple(tokens[len(before) : len(tokens) - len(after)])


class Detokenizer:
    """Whether a space goes between two words depends only on their kinds, so it is cached for each pair of kinds."""

    def __init__(self, lang: str) -> None:
        from sacremoses import MosesDetokenizer

        self._library = MosesDetokenizer(without_region(lang))
        self._by_pairs = self._library.lang not in ("cs", "ja", "ko", "zh")
        self.unescape = lru_cache(CACHED_WORDS)(self._library.unescape_xml)
        self._kinds = lru_cache(CACHED_WORDS)(self._kind)
        self._spaces = lru_cache(CACHED_WORDS)(self._space)

    def __call__(self, words: Sequence[str]) -> str:
        text = f" {' '.join(words)} "
        if "@-@" in text:  # The library would leave the second of two in a row.
            text = text.replace(" @-@ ", "-").replace("@-@", "-")
        words = [self.unescape(word) if "&" in word else word for word in text.split()]
        kinds = list(map(self._kinds, words))
        if not words or "" in kinds or not self._by_pairs:
            return str(self._library.detokenize(words, unescape=False))
        if '"' in kinds:  # Double quotes are spaced like an opening and a closing bracket in turn.
            for turn, index in enumerate([index for index, kind in enumerate(kinds) if kind == '"']):
                kinds[index] = "()"[turn % 2]
        spaces = map(self._spaces, pairwise(kinds))
        return words[0] + "".join(map(str.__add__, spaces, words[1:]))

    def _kind(self, word: str) -> str:
        """A short word that is spaced like this one. It is blank for a quote whose spacing depends on the line."""
        if word != '"' and _OTHER_QUOTES.fullmatch(word):
            return ""
        if word[0].isalnum() and word[-1] != "'" and max(word) < _FIRST_CJK:
            return "a" if self._library.STARTS_WITH_ALPHA.search(word) else "0"
        return word

    def _space(self, kinds: tuple[str, str]) -> str:
        return " " if " " in self._library.detokenize(kinds, unescape=False) else ""
