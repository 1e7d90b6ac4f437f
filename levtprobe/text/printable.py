"""Showing users' names and text safely, and in a sensible order."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that would move a cursor, end a line or reverse the text around them."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def as_unicode(name: str) -> str:
    """A name from the command line, as text that can be stored, whatever its bytes and the locale."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def natural_order(name: object) -> list[str | int]:
    """A sort key by which checkpoint9 comes before checkpoint10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", str(name)))]
