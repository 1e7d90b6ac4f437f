"""Words in scripts that put no spaces between them, such as Chinese, Japanese and Thai.

ICU finds them with its dictionaries. Text in any other script is left as it is.
"""

from collections.abc import Sequence

import regex

_SCRIPTS = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
_UNSPACED = regex.compile("[" + "".join(rf"\p{{{script}}}" for script in _SCRIPTS) + "]")


def has_unspaced_script(text: str) -> bool:
    return not text.isascii() and _UNSPACED.search(text) is not None


def word_parts(text: str) -> list[str]:
    """Text cut at every word boundary. The parts, spaces and punctuation among them, add up to the text."""
    from icu4py.breakers import WordBreaker

    return list(WordBreaker(text, "en"))  # ICU chooses the dictionary by the script, whatever the locale.


def split_unspaced(words: Sequence[str]) -> Sequence[str]:
    """Space-separated words, with each one that is really a run of several unspaced words split into them."""
    if not has_unspaced_script("".join(words)):
        return words
    return [part for word in words for part in (word_parts(word) if has_unspaced_script(word) else [word])]


def is_unsegmented(lines: Sequence[str]) -> bool:
    """Whether most of the words in these lines have no space before them."""
    spaced = [word for line in lines for word in line.split()]
    return len(split_unspaced(spaced)) > 2 * len(spaced)
