"""Any text as LaTeX that prints it. Only Computer Modern's own glyphs are used, so no font package is needed."""

import re
import unicodedata
from functools import cache
from itertools import batched

from levtprobe.text.printable import printable

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau upsilon phi "
    "chi psi omega"
)
_SYMBOLS = {
    **{character: "\\" + character for character in "&%#_"},
    **{character: f"{{{character}}}" for character in "[]*"},  # After \\ or \item they would be arguments.
    **{character: f"${character}$" for character in "<>|"},
    **{character: f"$\\{character}$" for character in "${}"},
    **{chr(code): f"$\\{name}$" for code, name in enumerate(_GREEK.split(), ord("α")) if name != "-"},
    **dict(zip("ßæÆœŒøØłŁı", (f"{{\\{name}}}" for name in "ss ae AE oe OE o O l L i".split()), strict=True)),  # noqa: SIM905
    "\\": r"$\backslash$",
    "~": r"$\sim$",
    "^": r"\^{}",
    "`": r"\`{}",
    '"': r"{\ttfamily\char34}",
    "–": "{--}",
    "—": "{---}",
    "‘": "{`}",
    "’": "{'}",
    "“": "{``}",
    "”": "{''}",
    "…": r"\ldots{}",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "−": "$-$",
    "Δ": r"$\Delta$",
    "²": "$^2$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "→": r"$\to$",
    "\u00a0": "~",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
LONGEST_WORD = 24


@cache
def _glyph(character: str) -> str | None:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return None


def spell_out(text: str) -> str:
    """The text, with the code point in place of each character that has no glyph."""
    text = unicodedata.normalize("NFC", printable(text))
    spelled = "".join(character if _glyph(character) else f"[U+{ord(character):04X}]" for character in text)
    return spelled.replace("][U+", " U+")


def escape(text: str, numbers: bool = False) -> str:
    """A line may break after | and anywhere in a long word, and dashes and quotes form no ligatures.

    With `numbers`, a negative number gets a minus sign, and a figure stays on one line with its interval.
    """
    if numbers:
        text = re.sub(r"(?<=[ \[])-(?=[0-9])", "−", text)
        text = re.sub(r"(?<=[0-9]) (\[[^ \]]+,) ", "\u00a0\\1\u00a0", text)

    def word(match: re.Match[str]) -> str:
        glyphs = [_glyph(character) or "" for character in match[0]]
        return (r"\allowbreak{}" if len(glyphs) > LONGEST_WORD else "").join(map("".join, batched(glyphs, 4)))

    words = re.sub("[^ |]+|[|]", word, spell_out(text)).replace("$|$", r"$|$\allowbreak{}")
    return re.sub(r"(?<!\{)([-'])(?=\1)", r"\1{}", words)
