"""Edit operations. Each returns the step that it makes."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from levtprobe.decode.trace import NEW, Step
from levtprobe.errors import InputError
from levtprobe.text.ids import PLACEHOLDER, UNK, Ids


def validate_deletions(tokens: Ids, flags: Sequence[bool]) -> None:
    if len(flags) != len(tokens) or not {*flags} <= {False, True}:
        raise InputError(f"A `delete` rule must give True or False for each of {len(tokens)} tokens, not {flags}.")


def validate_gaps(tokens: Ids, gaps: Sequence[int]) -> None:
    if len(gaps) != len(tokens) + 1 or min(gaps) < 0 or any(gap % 1 for gap in gaps):
        raise InputError(
            f"An `insert` rule must give a length from 0 up for each of {len(tokens) + 1} gaps, not {gaps}."
        )


def validate_words(tokens: Ids, words: Sequence[int]) -> None:
    slot_count = tokens.count(PLACEHOLDER) + tokens.count(UNK)
    if len(words) != slot_count:
        raise InputError(f"A `fill` rule must give a token id for each of {slot_count} slots, not {words}.")


def delete(tokens: Ids, flags: Sequence[int], scores: Any = None) -> Step:
    if not any(flags):
        return Step.unchanged("delete", tokens, scores)
    kept = [position for position, flag in enumerate(flags) if not flag]
    return Step("delete", tokens, tuple(map(tokens.__getitem__, kept)), kept, scores)


def truncate_gaps(gaps: Sequence[int], max_total: int) -> list[int]:
    """Shorten the last gaps until the lengths add up to `max_total` at most."""
    return [min(after, max_total) - min(before, max_total) for before, after in pairwise(accumulate(gaps, initial=0))]


def open_gaps(
    tokens: Ids, gaps: Sequence[int], scores: Any = None, stage: str = "placeholder", cut: bool = False
) -> Step:
    """Insert `gaps[i]` placeholders before token i. `cut` records that `gaps` was truncated."""
    if not any(gaps):
        return Step(stage, tokens, tokens, range(len(tokens)), scores, cut)
    result = list(tokens)
    origins = list(range(len(tokens)))
    for position in range(len(tokens), -1, -1):
        if gaps[position]:
            result[position:position] = [PLACEHOLDER] * gaps[position]
            origins[position:position] = [NEW] * gaps[position]
    return Step(stage, tokens, tuple(result), origins, scores, cut)


def open_gaps_within_limit(tokens: Ids, gaps: Sequence[int], max_length: int, scores: Any, stage: str) -> Step:
    """Validate a rule's `gaps`, and open them. If the result would exceed `max_length`, the last gaps are shortened."""
    validate_gaps(tokens, gaps)
    free_count = max_length - len(tokens)
    cut = sum(gaps) > free_count
    return open_gaps(tokens, truncate_gaps(gaps, free_count) if cut else gaps, scores, stage, cut)


def slots(tokens: Ids) -> list[int]:
    """The positions that a fill writes to. As in fairseq, an unknown word is written again."""
    return [place for place, token in enumerate(tokens) if token in (PLACEHOLDER, UNK)]


def fill(tokens: Ids, words: Sequence[int], scores: Any = None) -> Step:
    result = list(tokens)
    for place, word in zip(slots(tokens), words, strict=True):
        result[place] = word
    return Step("token", tokens, tuple(result), range(len(tokens)), scores)


def mask(tokens: Ids, places: Sequence[int], scores: Any = None) -> Step:
    """Put placeholders in the place of some tokens."""
    if any(isinstance(place, bool) or not 0 <= place < len(tokens) for place in places):
        raise InputError(f"A `mask` rule must give positions among {len(tokens)} tokens, counted from 0, not {places}.")
    result, origins = list(tokens), list(range(len(tokens)))
    for place in places:
        result[place], origins[place] = PLACEHOLDER, NEW
    return Step("mask", tokens, tuple(result), origins, scores)


def as_read(tokens: Ids) -> Ids:
    """The tokens as the network and fairseq see them."""
    return tuple(UNK if token == PLACEHOLDER else token for token in tokens)
