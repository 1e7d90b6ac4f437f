"""Records: each value with its interval, and its tests against the baseline system and its own baseline condition."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from levtprobe.errors import InputError, suggestion
from levtprobe.results.measurements import Address, Keys
from levtprobe.results.result import Result, newest_layout, side_by_side
from levtprobe.results.significance import Estimate, compare


@dataclass(frozen=True)
class Record:
    """One value. Where there are too few sentences for an interval or a p-value, that field is None."""

    probe: str
    system: str
    condition: str
    domain: str
    metric: str
    value: float | None
    low: float | None
    high: float | None
    n: int
    baseline: str | None = None
    difference: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None
    p_value: float | None = None
    seeds: int = 1  # With several, the value is their mean.
    spread: float | None = None  # Their standard deviation.
    against: str | None = None  # The condition of the same system that the change is measured from.
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    change_p_value: float | None = None


def check_baseline(label: str | None, results: Iterable[Result]) -> None:
    labels = dict.fromkeys(result.system.label for result in results)
    if label is not None and label not in labels:
        raise InputError(f"There is no system {label!r} to be the baseline. {suggestion(label, labels, 'systems')}")


def baseline_of(results: Sequence[Result], label: str | None) -> Result:
    """The result with this label, or the first if the table has no such system."""
    return next((result for result in results if result.system.label == label), results[0])


def record(result: Result, address: Address, own: Estimate, other: Estimate | None, baseline: str) -> Record:
    difference = compare(own, other, result.seed) if other else None
    comparison = (baseline, *difference) if difference else ()
    found = Record(result.probe, result.system.label, *address, own.value, own.low, own.high, own.n, *comparison)
    spread = None if own.by_seed is None else float(own.by_seed.std(ddof=1))
    return found if own.seeds == 1 else replace(found, seeds=own.seeds, spread=spread)


def records(results: Sequence[Result], baseline: str | None = None, by_domain: Keys = None) -> Iterator[Record]:
    """The records of one table's results. Only the values in `by_domain` are also given for each domain."""
    base, layout = baseline_of(results, baseline), newest_layout(results)
    theirs, own_baselines = base.estimates(None, by_domain), layout.own_baselines()
    for result in results:
        estimates = theirs if result is base else result.estimates(None, by_domain)
        for address, own in estimates.items():
            against = own_baselines.get(address[0], layout.baseline)
            before = None if against == address[0] else estimates.get((against, *address[1:]))
            if layout.baseline:
                found = record(result, address, own, before, against)
            else:
                found = record(result, address, own, None if result is base else theirs.get(address), base.system.label)
            if before and (change := compare(own, before, result.seed)):
                found = replace(found, against=against, change=change.value, change_p_value=change.p_value)
                found = replace(found, change_low=change.low, change_high=change.high)
            yield found


def all_records(results: Iterable[Result], baseline: str | None = None) -> Iterator[Record]:
    return (found for table in side_by_side(results) for found in records(table, baseline))
