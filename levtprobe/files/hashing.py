"""Short, stable hashes, which identify models, data and results."""

import hashlib
import json
import unicodedata
from collections.abc import Iterable
from typing import Any


def as_json(value: Any) -> Any:
    """The value as it comes back from a JSON file."""
    return json.loads(json.dumps(value))


def digest(value: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest_lines(lines: Iterable[str]) -> str:
    """A hash of text that does not depend on how its accents and spaces were typed."""
    hashed = hashlib.sha256()
    for line in lines:
        hashed.update(" ".join([*unicodedata.normalize("NFC", line).split(), "\n"]).encode())
    return hashed.hexdigest()[:16]
