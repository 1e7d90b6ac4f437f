"""The one exception that stands for a user's mistake."""

from collections.abc import Collection
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, the line and the remedy, and the command line prints it as it is."""


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, as in "1 line" and "2,000 lines"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def suggestion(name: str, choices: Collection[str], noun: str) -> str:
    """The end of a message about an unknown name: the likeliest one that was meant, or else all of them."""
    close = get_close_matches(name, choices, 1)
    return f"Did you mean {close[0]}?" if close else f"The {noun} are {', '.join(choices)}."
