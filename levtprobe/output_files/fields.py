"""Choosing the field that holds the translations, and checking that the records follow the test set's order."""

import html
import re
from collections.abc import Sequence

from levtprobe.errors import InputError
from levtprobe.output_files.records import Columns
from levtprobe.text.normalization import single_spaced
from levtprobe.text.sampling import sample
from levtprobe.text.unspaced import is_unsegmented

_OUTPUT_NAME = re.compile(r"(.*\.)?(hyp|hypothesis|mt|output|pred|prediction|translation)s?", re.IGNORECASE)
_INDEX_NAME = re.compile(r"(.*[._ -])?(id|idx|index|line)|[0-9]+", re.IGNORECASE)
_SCORE_TOKEN = re.compile(r"\S+=|[-+0-9.e]*[0-9]")  # As in Moses' feature column, `LM0= -4.2 -1`.
_NOT_LETTERS = re.compile(r"<unk>|[\W_]")


def keep_letters(text: str) -> str:
    """Reduce `text` to what tokenising, escaping and subword splitting leave unchanged."""
    return _NOT_LETTERS.sub("", html.unescape(text)).casefold()


def select_field(columns: Columns, field: str | None, name: str, sources: Sequence[str]) -> list[str]:
    """Return the values of `field`, or of the only field that can hold translations if `field` is None."""
    present = {key: [value for value in values if value is not None] for key, values in columns.items()}
    present = {key: values for key, values in present.items() if 2 * len(values) > len(columns[key])}
    source_keys = list(map(keep_letters, sources))
    known_keys = set(source_keys) - {""}
    source_fields = [key for key, values in present.items() if _is_source_copy(sample(values, 200), known_keys)]
    if field is None:
        named = list(filter(_OUTPUT_NAME.fullmatch, present))
        # A blank field may hold empty translations, unless another field is named as the output.
        candidates = [
            key
            for key, values in present.items()
            if len(present) == 1
            or key in named
            or (key not in source_fields and (_is_text(values) or not (named or any(map(str.strip, values)))))
        ]
        if len(candidates) != 1:
            raise InputError(
                f"{name} has {len(candidates) or 'no'} fields or columns that may hold the translations. "
                f"Choose one with --hyp-field: {_describe_fields(present, candidates or list(present))}."
            )
        field = candidates[0]
    elif field not in columns:
        if not (field.isdecimal() and 1 <= int(field) <= len(columns)):
            raise InputError(
                f"{name} has no field or column {field!r}. "
                f"Choose one with --hyp-field: {_describe_fields(present, list(present))}."
            )
        field = list(columns)[int(field) - 1]
    if None in columns[field]:
        raise InputError(
            f"{name}, record {columns[field].index(None) + 1}: the field {field!r} is missing or is not a string. "
            'Write "" for an empty translation.'
        )
    for key in source_fields:
        for number, (value, expected) in enumerate(zip(columns[key], source_keys, strict=False), 1):
            if (actual := keep_letters(value or "")) != expected and actual in known_keys and key != field:
                raise InputError(
                    f"{name}, record {number}: the sources in field {key!r} are not in the test set's order. "
                    "Sort the records."
                )
    for key in filter(_INDEX_NAME.fullmatch, () if source_fields else present):
        check_index_order(present[key], f"{name}, field {key!r}")
    return [single_spaced(value or "") for value in columns[field]]


def check_index_order(values: Sequence[str], location: str) -> None:
    """Raise InputError if `values` number the sentences from 0 or 1, but not in ascending order."""
    indices = [int(value) for value in values if re.fullmatch(r"\s*[0-9]{1,12}\s*", value)]
    ascending = sorted(indices)
    if indices != ascending and ascending in (list(range(len(values))), list(range(1, len(values) + 1))):
        raise InputError(
            f"{location}: the sentence numbers are not in ascending order. Sort the records numerically by them, "
            "or remove the numbers if the test set has this order too."
        )


def _is_source_copy(values: Sequence[str], source_keys: set[str]) -> bool:
    return sum(keep_letters(value) in source_keys for value in values) >= 0.8 * len(values)


def _is_text(values: Sequence[str]) -> bool:
    """Return False for a field of ids, labels or scores."""
    values = sample(values, 200)
    phrases = [tokens for tokens in map(str.split, values) if len(tokens) > 1]
    has_words = not all(_SCORE_TOKEN.fullmatch(token) for tokens in phrases for token in tokens)
    return has_words or is_unsegmented(values)


def _describe_fields(columns: dict[str, list[str]], keys: Sequence[str]) -> str:
    return ", ".join(f"{key} ({columns[key][0][:30]!r})" for key in keys[:12]) or "it has no text field"
