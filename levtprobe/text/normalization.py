"""The steps that change a line's characters before it is split into words."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

from levtprobe.text.config import Role, TextConfig, applies
from levtprobe.text.languages import base_language, without_region

Step = Callable[[str], str]

CURLY_APOSTROPHE = "’"
CEDILLAS, COMMAS_BELOW, ROMANIAN_VOWELS = "şţŞŢ", "șțȘȚ", "ăâîĂÂÎ"

_TO_COMMAS_BELOW = str.maketrans(CEDILLAS, COMMAS_BELOW)
_WITHOUT_DIACRITICS = str.maketrans(CEDILLAS + COMMAS_BELOW + ROMANIAN_VOWELS, "stSTstSTaaiAAI")


def compose(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def straighten_apostrophes(text: str) -> str:
    return text.replace(CURLY_APOSTROPHE, "'")


def single_spaced(text: str) -> str:
    return " ".join(text.split())


def normalize(raw: str) -> str:
    """The form in which names and sentences are compared: composed accents, straight apostrophes, single spaces."""
    return single_spaced(straighten_apostrophes(compose(raw)))


def undo_decomposition(lines: Sequence[str]) -> list[str]:
    """Some programs save a whole file in Unicode NFD. Its accents are composed again; other files stay as typed."""
    return list(map(compose, lines) if all(unicodedata.is_normalized("NFD", line) for line in lines) else lines)


def steps_for(config: TextConfig, role: Role) -> dict[str, Step]:
    """The steps of one side in their order, each under the words that describe its result."""
    steps: dict[str, Step] = {}
    if applies(config.compose, role):
        steps["composed accents"] = compose
    if applies(config.normalize_punctuation, role):
        steps["Moses' normalised punctuation"] = _punctuation_normalizer(without_region(config.moses_lang(role)))
    if applies(config.straighten_apostrophes, role):
        steps["straight apostrophes"] = straighten_apostrophes
    if base_language(config.lang(role)) == "ro":
        if config.romanian == "comma-below":
            steps["commas below s and t"] = lambda text: text.translate(_TO_COMMAS_BELOW)
        elif config.romanian == "no-diacritics":
            steps["no Romanian diacritics"] = lambda text: text.translate(_WITHOUT_DIACRITICS)
    return steps


@cache
def _punctuation_normalizer(lang: str) -> Step:
    from sacremoses import MosesPunctNormalizer

    normalizer: Step = MosesPunctNormalizer(lang).normalize
    return normalizer
