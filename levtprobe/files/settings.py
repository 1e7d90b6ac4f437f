"""Typed settings: TOML and JSON tables become frozen dataclasses, and every mistake is named."""

import dataclasses
import json
import math
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from levtprobe import limits
from levtprobe.errors import InputError, suggestion
from levtprobe.files.reading import iter_lines

_NOUNS = {"int": "a whole number", "float": "a number", "str": "a quoted string", "bool": "true or false"}
_NOUNS |= {"array": "a list", "object": "a table"}


def read_table(path: Path, encoding: str = "utf-8") -> dict[str, Any]:
    """Read a small JSON file (by its suffix) or TOML file. In TOML, `max-rounds` is the same as `max_rounds`."""
    text = ""
    for line in iter_lines(path, encoding):
        text += line + "\n"
        if len(text) > limits.SETTINGS_BYTES:
            raise InputError(f"{path} is over {limits.SETTINGS_BYTES:,} bytes, too large for a settings file.")
    language = "JSON" if path.suffix == ".json" else "TOML"
    try:
        table = json.loads(text) if language == "JSON" else _with_underscores(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid {language}: {error}.") from None
    if not isinstance(table, dict):
        raise InputError(f"{path} does not hold a table of settings.")
    return table


def _with_underscores(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.replace("-", "_"): _with_underscores(inner) for key, inner in value.items()}
    return list(map(_with_underscores, value)) if isinstance(value, list) else value


def check_format(table: Mapping[str, Any], supported: int, where: Path) -> None:
    """Refuse stored data whose `format` this release does not know."""
    found = table.get("format")
    if type(found) is not int or found < 1:
        raise InputError(f"{where} has no format version, so levtprobe did not write it.")
    if found > supported:
        raise InputError(f"{where} has format {found}, and this release reads up to {supported}. Upgrade levtprobe.")


def build[T](kind: type[T], table: Any, where: str, base: T | None = None) -> T:
    """Make a dataclass from a table. Keys that are left out come from `base`, else from the class's defaults."""
    try:
        built = msgspec.convert(table if base is None else _merged(msgspec.to_builtins(base), table), kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        problem = re.sub(r"`(\w+)( \| null)?`", lambda word: _NOUNS.get(word[1], word[1]), problem).removesuffix(".")
        raise InputError(f"{where}: {place.replace('`', ': ')}{problem}.") from None
    _check_names(table, built, where)
    return built


def _merged(base: Any, table: Any) -> Any:
    if isinstance(base, dict) and isinstance(table, dict):
        return base | {key: _merged(base.get(key), value) for key, value in table.items()}
    return table


def _check_names(given: Any, built: Any, where: str) -> None:
    """Refuse what msgspec lets through: a name that is no setting, and a number that is not finite."""
    if dataclasses.is_dataclass(built):
        names = [field.name for field in dataclasses.fields(built)]
        for key, value in given.items():
            if key not in names:
                raise InputError(f"{where}: there is no setting {key}. {suggestion(key, names, 'settings')}")
            _check_names(value, getattr(built, key), f"{where}: {key}")
    elif isinstance(built, tuple):
        for pair in zip(given, built, strict=True):
            _check_names(*pair, where)
    elif isinstance(built, float) and not math.isfinite(built):
        raise InputError(f"{where} should be a number, not {built}.")


def to_table(settings: Any) -> Any:
    """Settings as they are stored and hashed.

    A class may name a field as `optional_after`, or set that to None for all its fields. Later fields are left out
    while they have their defaults, so adding one changes no fingerprint, and files saved without it still load.
    """
    if not dataclasses.is_dataclass(settings):
        return settings
    table, is_optional = {}, getattr(settings, "optional_after", "") is None
    for field in dataclasses.fields(settings):
        if not is_optional or getattr(settings, field.name) != field.default:
            table[field.name] = to_table(getattr(settings, field.name))
        is_optional = is_optional or field.name == getattr(settings, "optional_after", None)
    return table
