"""Damaged references. Each depends on the seed, its kind, its rate and the line number, and on nothing else."""

import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from levtprobe.errors import InputError
from levtprobe.text.side import Side

RemovalKind = Literal["subword", "word", "random"]
PAIRED_RATE = 0.15


def _generator(seed: int, name: str, line: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode()), line])


@dataclass(frozen=True)
class Removal:
    """Remove a share of a sentence's tokens, all of one kind. With no rate, as many as the other kind would lose."""

    kind: RemovalKind
    rate: float | None

    def __str__(self) -> str:
        return f"{self.kind}-paired" if self.rate is None else f"{self.kind}-{100 * self.rate:g}"

    def apply(self, tokens: Sequence[str], side: Side, seed: int, line: int) -> list[str]:
        rng = _generator(seed, str(self), line)
        subword = side.is_subword(tokens)
        pool = [
            place for place, flag in enumerate(subword) if self.kind == "random" or flag == (self.kind == "subword")
        ]
        if self.rate is None:
            count = math.floor(PAIRED_RATE * len(tokens) + _generator(seed, "paired", line).random())
            count = min(count, len(pool), len(tokens) - len(pool))
        else:
            count = math.floor(self.rate * len(tokens) + rng.random())
        rng.shuffle(pool)
        gone = set(pool[:count])
        return [token for place, token in enumerate(tokens) if place not in gone]


Damage = Removal | Literal["no-accuracy", "no-fluency"]

NO_PERMUTATION = "over half of the references are the same text, so no permutation gives each line another's"


@dataclass(frozen=True, eq=False)
class Damaged:
    """Every kind of damage for one file of references. The probes and `perturb` both take theirs from here."""

    references: Sequence[Sequence[str]]
    side: Side
    seed: int

    def tokens(self, damage: Damage, line: int) -> Sequence[str]:
        tokens = self.references[line]
        if isinstance(damage, Removal):
            return damage.apply(tokens, self.side, self.seed, line)
        if damage == "no-accuracy":
            if self.donors is None:
                raise InputError(f"no-accuracy: {NO_PERMUTATION}.")
            return self.references[self.donors[line]]
        # A word moves with all its pieces, and with any punctuation that no space separates from it.
        spans = list(self.side.word_spans(tokens, split_punctuation=False))
        _generator(self.seed, damage, line).shuffle(spans)
        return [token for start, end in spans for token in tokens[start:end]]

    @cached_property
    def donors(self) -> list[int] | None:
        """A permutation that gives no line its own text, if there is one. Blank lines stay where they are."""
        same_text = defaultdict(list)
        for line, tokens in enumerate(self.references):
            if tokens:
                same_text[tuple(tokens)].append(line)
        groups = list(same_text.values())
        _generator(self.seed, "no-accuracy").shuffle(groups)
        ring = [line for group in groups for line in group]
        shift = max(map(len, groups), default=1)  # A shift this large moves each line out of its own group.
        if 2 * shift > len(ring):
            return None
        donors = list(range(len(self.references)))
        for place, line in enumerate(ring):
            donors[line] = ring[place - shift]
        return donors


def parse_rates(text: str, option: str = "--rates") -> tuple[float, ...]:
    """A whole number, a value above 1 or one with `%` is a percentage. Any other value is a fraction."""
    rates, units = [], set()
    for part in map(str.strip, text.split(",")):
        try:
            value = float(part.removesuffix("%"))
        except ValueError:
            value = math.nan
        is_percentage = part.endswith("%") or value > 1 or part.isdigit()
        units.add(is_percentage)
        rates.append(value / 100 if is_percentage else value)
    if len(units) > 1 or not all(0 < rate <= 1 for rate in rates):
        raise InputError(f"{option} {text}: give either fractions (0.25,0.5,1.0) or percentages (1,25,100).")
    return tuple(dict.fromkeys(round(rate, 8) for rate in rates))
