"""What a probe measured for each sentence. Every value, interval and test is computed from this when it is needed."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from levtprobe.errors import InputError
from levtprobe.files.writing import atomic_path
from levtprobe.metrics.formulas import Values
from levtprobe.results.layout import Key
from levtprobe.results.significance import Estimate, Sample, estimate
from levtprobe.results.statistics import STATISTICS, UNBOUNDED, OfTotals, Statistic, divide

ALL_DOMAINS = "all"

Address = tuple[str, str, str]  # A condition, a domain and a metric.
Keys = Collection[Key] | None  # None stands for all of them.
# A condition, a metric and its numbers for one sentence. Results name the condition by `str(condition)`.
Observation = tuple[Hashable, str, float | tuple[float, ...]]


@dataclass(frozen=True)
class Combination:
    """A value that is a weighted sum of one metric's values under several conditions, such as a Shapley value."""

    condition: str
    metric: str
    of: str  # The metric that is summed. It must have one row for each sentence under all those conditions.
    weights: dict[str, float]  # By condition.
    divided_by: dict[str, float] | None = None  # Another such sum, to make the value a share.


class Collector:
    """Gathers one probe's observations of one system."""

    def __init__(self) -> None:
        self._rows: dict[tuple[Hashable, str], tuple[int, array[float]]] = {}

    def add(self, line: int, observations: Iterable[Observation]) -> None:
        rows = self._rows
        for condition, metric, numbers in observations:
            row = (line, *numbers) if isinstance(numbers, tuple) else (line, numbers, 1)
            if (condition, metric) not in rows:
                rows[condition, metric] = len(row), array("d")
            width, values = rows[condition, metric]
            if len(row) != width:
                raise InputError(f"{metric} under {condition} was given {width - 1} numbers, then {len(row) - 1}.")
            values.extend(row)

    def rows(self) -> dict[Key, Values]:
        found = {(str(c), m): np.array(values).reshape(-1, width) for (c, m), (width, values) in self._rows.items()}
        if len(found) < len(self._rows):
            raise InputError("Two different conditions have the same name.")
        return found


@dataclass(frozen=True)
class Measurements:
    rows: dict[Key, Values]  # Each row holds a line number, counted from 0, and then that line's numbers.
    statistics: dict[str, str]  # For each metric, its name in `STATISTICS`.
    combinations: tuple[Combination, ...] = ()
    domains: list[str] | None = None  # By line.
    units: list[int] | None = None  # By line, from `assign_units`.
    is_census: bool = False  # Each row then holds a count and a total of sentences, and the shares are exact.

    def estimates(self, seed: int, keys: Keys = None, by_domain: Keys = None) -> dict[Address, Estimate]:
        """The values of `keys` on the whole set, and then those of `by_domain` on each domain."""
        names, codes = np.unique(np.array(self.domains or [], dtype=object), return_inverse=True)
        units = None if self.units is None else np.array(self.units)
        samples: dict[str, dict[Address, Sample]] = {domain: {} for domain in (ALL_DOMAINS, *names)}
        for (condition, metric), statistic, rows in self._with_combinations():
            if keys is None or (condition, metric) in keys:
                samples[ALL_DOMAINS][condition, ALL_DOMAINS, metric] = Sample(statistic, rows, units)
            if self.domains and (by_domain is None or (condition, metric) in by_domain):
                own = codes[rows[:, 0].astype(int)]
                for code in np.unique(own):
                    samples[names[code]][condition, names[code], metric] = Sample(statistic, rows[own == code], units)
        wanted = {address: sample for own in samples.values() for address, sample in own.items()}
        estimates = estimate(list(wanted.values()), seed)
        if self.is_census:
            estimates = [
                e._replace(low=e.value, high=e.value, n=int(e.samples[0].numbers[:, 1].sum())) for e in estimates
            ]
        return dict(zip(wanted, estimates, strict=True))

    @property
    def lines(self) -> set[int]:
        """The lines that anything was measured on."""
        return {line for rows in self.rows.values() for line in rows[:, 0].astype(int).tolist()}

    def on_lines(self, lines: Collection[int]) -> "Measurements":
        kept = {key: rows[np.isin(rows[:, 0], list(lines))] for key, rows in self.rows.items()}
        return replace(self, rows={key: rows for key, rows in kept.items() if len(rows)})

    def _with_combinations(self) -> Iterator[tuple[Key, Statistic, Values]]:
        for key, rows in self.rows.items():
            yield key, STATISTICS[self.statistics[key[1]]], rows
        for own in self.combinations:
            conditions = list(own.weights | (own.divided_by or {}))
            parts = [self.rows[condition, own.of] for condition in conditions]
            rows = np.hstack([parts[0][:, :1], *(part[:, 1:] for part in parts)])
            yield (own.condition, own.metric), _combined(own, conditions, STATISTICS[self.statistics[own.of]]), rows

    def save(self, path: Path) -> None:
        save_rows(path, self.rows, replace(self, rows={}))

    @classmethod
    def load(cls, path: Path) -> "Measurements":
        rows, (rest,) = load_rows([path])
        combinations = msgspec.convert(rest["combinations"], tuple[Combination, ...])
        return cls(
            rows, rest["statistics"], combinations, rest["domains"], rest.get("units"), rest.get("is_census", False)
        )


def _combined(combination: Combination, conditions: Sequence[str], statistic: Any) -> Statistic:
    def formula(totals: Values) -> Values:
        values = dict(zip(conditions, map(statistic.formula, np.split(totals, len(conditions), axis=1)), strict=True))
        total, divisor = (
            np.sum([weight * values[name] for name, weight in (weights or {}).items()], axis=0)
            for weights in (combination.weights, combination.divided_by)
        )
        return divide(total, divisor) if combination.divided_by else total

    if combination.divided_by or statistic.bounds is None:
        return OfTotals(formula, UNBOUNDED)
    extremes = np.sort([np.multiply(weight, statistic.bounds) for weight in combination.weights.values() if weight])
    return OfTotals(formula, tuple(extremes.sum(0).tolist()))


def save_rows(path: Path, rows: dict[Key, Values], extra: object) -> None:
    """Write a NumPy archive: a JSON `index` with each array's key and shape, and all the `numbers` by column."""
    numbers = np.concatenate([np.empty(0), *(own.T.ravel() for own in rows.values())])
    if (numbers.astype(np.float32) == numbers).all():  # Most are small counts, which take half the room like this.
        numbers = numbers.astype(np.float32)
    index = msgspec.json.encode({"arrays": [[*key, *own.shape] for key, own in rows.items()], "extra": extra})
    with atomic_path(path) as scratch, scratch.open("wb") as handle:
        np.savez_compressed(handle, index=np.frombuffer(index, np.uint8), numbers=numbers)


def load_rows(paths: Sequence[Path]) -> tuple[dict[Key, Values], list[Any]]:
    """The rows of several archives joined in order, and what else each archive holds."""
    parts, extras = defaultdict(list), []
    for path in paths:
        with np.load(path) as archive:
            index, numbers = msgspec.json.decode(archive["index"].tobytes()), archive["numbers"]
        extras.append(index["extra"])
        for condition, metric, count, width in index["arrays"]:
            parts[condition, metric].append(numbers[: count * width].reshape(width, count).T)
            numbers = numbers[count * width :]
    return {key: np.concatenate(own, dtype=np.float64) for key, own in parts.items()}, extras
